"""The model file: a zip of one JSON document. It holds no code and no patient's row."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from imbalmed_core.cohort.cohort import DIAGNOSES, HORIZONS
from imbalmed_core.cohort.spec import Spec
from imbalmed_core.errors import InputError
from imbalmed_core.files import MEGABYTE, File, dashboard_folder
from imbalmed_core.risk.arrays import Part
from imbalmed_core.risk.ensemble import Ensemble
from imbalmed_core.risk.facts import Facts
from imbalmed_core.risk.norms import Norm

FORMAT = 1
MAX_BYTES = 200 * MEGABYTE
SUFFIX = ".imbalmed"
_MEMBER = "model.json"


class Trained(Part):
    """Everything that a fitted `RiskModel` knows."""

    format: Literal[1] = 1
    software: str
    trained_on: str  # the date
    title: str
    origin: str = ""  # of a recalibrated model: what it was first trained on
    simulated: bool
    deaths_known: bool
    setting: str  # empty: the patients of the site that trained it
    spec: Spec
    sources: dict[str, str]  # the input behind each of the spec's columns
    horizons: list[int]  # those with enough events and follow-up
    contexts: tuple[str, ...]
    diagnoses: tuple[str, ...]
    ensemble: Ensemble
    norms: dict[str, Norm]
    facts: Facts | None

    @model_validator(mode="after")
    def _has_what_it_promises(self) -> Self:
        years = min((predictor.years for predictor in self.ensemble.risks), default=0)
        if (
            not set(self.horizons) <= set(HORIZONS[:years])
            or not {*self.contexts, *self.diagnoses} <= set(DIAGNOSES)
            or len(self.ensemble.stages) != len(self.diagnoses[1:])
            or set(self.sources.values()) != set(self.ensemble.inputs)
            or not {each.name for each in self.ensemble.conversions} <= set(self.ensemble.inputs)
            or not set(self.sources) <= set(self.spec.columns)
        ):
            raise ValueError("the parts do not fit together")
        return self


def bundled_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(dashboard_folder().glob(f"models/*{SUFFIX}"))}


def pack(trained: Trained) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # A ZipInfo has a fixed date, so equal models give equal files.
        document = trained.model_dump_json()
        archive.writestr(zipfile.ZipInfo(_MEMBER), document, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack(file: File) -> Trained:
    damaged = InputError(
        f"{file.name} is damaged, or is not an IMBALMED model file. Copy it again, or retrain."
    )
    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive, archive.open(_MEMBER) as member:
            document = json.loads(member.read(MAX_BYTES))
        if document["format"] <= FORMAT:
            return Trained.model_validate(document)
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(KeyError, TypeError, ValueError),
    ) as error:
        raise damaged from error
    raise InputError(f"{file.name} was written by a newer IMBALMED. Upgrade to open it.")
