"""A trained staging model: its file, which holds no pickle and nobody's scan, and its answers."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage

from imbalmed_core.errors import InputError
from imbalmed_core.files import MEGABYTE, File
from imbalmed_core.imaging.volume import Volume
from imbalmed_core.risk.arrays import Array, Part
from imbalmed_core.staging import maps, require_extra
from imbalmed_core.staging.forest import Forest
from imbalmed_core.staging.maps import Modality

SUFFIX, MAX_BYTES = ".staging", 300 * MEGABYTE
_ABOUT = "about.json"


class About(Part):
    format: Literal[1] = 1
    title: str
    simulated: bool
    stages: tuple[str, ...]
    modalities: tuple[Modality, ...]
    typical: dict[str, dict[str, float]]  # per non-image modality, each column's mean
    resnet: str
    resnet_fingerprint: str
    accuracy: float  # on people it had not seen
    mean_features: dict[str, Array]
    forests: dict[str, Forest]


@dataclass(frozen=True)
class Staged:
    chances: dict[str, float]
    absent: list[str]  # the modalities for which the training mean stood in
    evidence: Volume  # above 0 where the maps speak for a later stage
    regions: dict[str, float]  # its mean in each, the largest first

    @property
    def score(self) -> float:
        return stage_score(np.array(list(self.chances.values()))).item()


def stage_score(chances: np.ndarray) -> np.ndarray:
    """The expected stage, from 0 for the mildest to 1."""
    return chances @ np.linspace(0, 1, chances.shape[-1])


def pack(about: About, arrays: Mapping[str, np.ndarray]) -> bytes:
    """`arrays` are the scaling's and the network's."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(_ABOUT), about.model_dump_json(), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            np.save(own := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), own.getvalue(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


class StagingModel:
    def __init__(self, file: File) -> None:
        require_extra()
        from imbalmed_core.staging.cnn import Network
        from imbalmed_core.staging.fusion import Fusion, Scaling

        self.file = file
        try:
            with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                    raise ValueError("too large")
                self.about = About.model_validate_json(archive.read(_ABOUT))
                names = set(archive.namelist()) - {_ABOUT}
                arrays = {
                    n[:-4]: np.load(io.BytesIO(archive.read(n)), allow_pickle=False) for n in names
                }
            scaling = Scaling(arrays.pop("mean"), arrays.pop("gain"))
            network = Network(
                np.broadcast(scaling.mean, scaling.gain).shape, len(self.about.stages)
            ).holding(arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            ValueError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{file.name} is damaged, or is not a staging model. Copy it again."
            ) from error
        self._fusion = Fusion(network, scaling, self.about.forests)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.file.data).hexdigest()[:12]

    @property
    def column(self) -> str:
        """The name of its score. It holds the model's, since two models' scores differ in scale."""
        return f"stage_score_{self.id[:6]}"

    def stage(
        self,
        given: Mapping[Modality, Volume],
        values: Mapping[str, float],
        resnet: str | None = None,
    ) -> Staged:
        """`given` has the ratios of `maps.MAP_NAMES`. `resnet` may name where the ResNet now is."""
        from imbalmed_core.staging.resnet import resnet_named

        about, fusion = self.about, self._fusion
        fine = {name: maps.fine(given[name]) for name in about.modalities if name in given}
        if not fine:
            raise InputError(f"This model needs a measured scan: {' or '.join(about.modalities)}.")
        network = resnet_named(resnet or about.resnet)
        if network.fingerprint != about.resnet_fingerprint:
            raise InputError(f"This model was trained with another ResNet: {about.resnet}.")
        means = dict(
            zip(
                about.modalities,
                np.split(fusion.scaling.mean, len(about.modalities), 2),
                strict=True,
            )
        )
        joined = np.concatenate(
            [maps.pooled(fine[n], 2) if n in fine else means[n] for n in means], 2
        )
        features: dict[str, np.ndarray] = {
            n: network.features(fine[n]) if n in fine else about.mean_features[n] for n in means
        }
        for name, typical in about.typical.items():
            features[name] = np.array(
                [values.get(column, mean) for column, mean in typical.items()]
            )
        members = fusion.chances([joined], {name: own[None] for name, own in features.items()})
        summed = sum(np.split(fusion.network.evidence(fusion.scaling(joined)), len(means), 2))
        evidence = maps.coarse_volume(ndimage.gaussian_filter(summed, 1))
        by_region = maps.regions().means(1e3 * evidence.on(next(iter(given.values()))).voxels)
        return Staged(
            dict(
                zip(
                    about.stages, np.mean(list(members.values()), axis=(0, 1)).tolist(), strict=True
                )
            ),
            [name for name in means if name not in fine]
            + [n for n, own in about.typical.items() if not own.keys() & values.keys()],
            evidence,
            dict(sorted(by_region.items(), key=lambda each: -abs(each[1]))),
        )
