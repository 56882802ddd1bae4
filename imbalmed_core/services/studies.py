"""Running a study into a folder, and reading it back."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from imbalmed_core.document import Document, Exhibit
from imbalmed_core.files import write_file
from imbalmed_core.jobs.background import Job
from imbalmed_core.jobs.parallel import Workers
from imbalmed_core.jobs.progress import Progress
from imbalmed_core.services import exports
from imbalmed_core.study.record import PRESET_TITLES, RECORD, Record, Results, Settings

if TYPE_CHECKING:
    from imbalmed_core.staging.table import ScanTable
    from imbalmed_core.study.runner import Study

SCORES, REPORT = "scores.csv", "report.pdf"


def document_of(results: Results) -> Document:
    from imbalmed_core.services.exhibits import balancing, common, features, networks, staging

    record, settings = results.record, results.record.settings
    exhibits: dict[str, Callable[[Results], Iterator[Exhibit]]] = {
        "imbalmed": balancing.exhibits,
        "rvfl": networks.exhibits,
        "omics-svm": features.omics_exhibits,
        "xgboost-shap": features.xgboost_exhibits,
        "early-late-fusion": staging.exhibits,
    }
    label = {"converted": "dementia by the horizon", "visit": "the diagnosis at that visit"}
    about = {
        "Data": f"{record.source}; fingerprint {record.fingerprint}",
        "Protocol": f"{settings.preset}, {'quick' if settings.quick else 'full'}: "
        f"{record.repeats} × {record.folds} folds split by person; seed {settings.seed}",
        "Label": label[settings.label] * any("months" in task for task in record.tasks),
        "Run": f"{record.started}, with " + ", ".join(map(" ".join, record.versions.items())),
    }
    has_scores = (results.scores["method"] != common.CLINICAL).any()
    own = exhibits[settings.preset](results) if has_scores else ()
    return Document(
        PRESET_TITLES[settings.preset],
        {name: text for name, text in about.items() if text},
        record.simulated,
        [*common.overview(results), *own, *common.failures(results)],
    )


def run_study(study: "Study", folder: Path, workers: Workers, progress: Progress) -> Document:
    return write_results(study.run(folder, workers, progress), folder, progress)


def write_results(results: Results, folder: Path, progress: Progress) -> Document:
    progress(1, "Drawing the figures")
    write_file(folder / SCORES, exports.csv_bytes(results.scores))
    document = document_of(results)
    exports.write_document(document, folder, REPORT)
    return document


class Studies:
    """Those of a workspace. The same data and settings lead to the same folder, and so resume."""

    def __init__(self, home: Path) -> None:
        self._home = home / "studies"

    def records(self) -> dict[Path, Record]:
        folders = sorted(self._home.glob("*"), key=lambda path: -path.stat().st_mtime)
        return {folder: record for folder in folders if (record := Record.of(folder))}

    @staticmethod
    def job(folder: Path) -> Job:
        return Job(folder / "job.json")

    def start(self, study: "Study") -> Path:
        folder = self._folder_for(study.record.model_dump_json(exclude={"started", "source"}))
        study.claim(folder)
        self.job(folder).start(partial(run_study, study, folder, Workers()))
        return folder

    def start_staging(self, table: "ScanTable", settings: Settings) -> Path:
        """Its record only holds the place until the scans are measured."""
        from imbalmed_core.services.staging import run_staging

        folder = self._folder_for(table.paths.to_csv() + table.stages.to_csv() + repr(settings))
        if not Record.of(folder):
            record = Record(settings=settings, source=table.source, simulated=table.is_simulated)
            write_file(folder / RECORD, record.model_dump_json().encode())
        self.job(folder).start(partial(run_staging, table, settings, folder, Workers()))
        return folder

    def _folder_for(self, identity: str) -> Path:
        return self._home / hashlib.sha256(identity.encode()).hexdigest()[:16]

    def delete(self, folder: Path) -> None:
        self.job(folder).cancel()
        shutil.rmtree(folder, ignore_errors=True)
