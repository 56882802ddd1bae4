"""The command that reruns a paper's comparison."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from imbalmed_core.cli import console
from imbalmed_core.cli.options import (
    Files,
    Scheduler,
    Seed,
    SkipBadCells,
    SpecFile,
    WorkerCount,
    read_files,
)
from imbalmed_core.phrases import duration


def study(
    files: Files,
    preset: Annotated[
        Literal["imbalmed", "rvfl", "omics-svm", "xgboost-shap", "early-late-fusion"],
        typer.Option(),
    ],
    out: Annotated[Path, typer.Option(help="The folder for scores.csv, tables and figures.")],
    spec: SpecFile = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A smaller protocol of about a minute.")
    ] = False,
    task: Annotated[
        list[str] | None, typer.Option(help="Only this task, such as '24 months'.")
    ] = None,
    label: Annotated[
        Literal["converted", "visit"],
        typer.Option(help="At a horizon: dementia by then, or the diagnosis at that visit."),
    ] = "converted",
    second: Annotated[
        list[Path] | None, typer.Option(help="A second cohort to validate on.")
    ] = None,
    second_spec: SpecFile = None,
    skip_bad_cells: SkipBadCells = False,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Rerun a paper's protocol on a cohort, beside the clinical model. A rerun resumes."""
    cohort = read_files(files, spec, None, skip_bad_cells)
    other = read_files(second, second_spec, None, skip_bad_cells) if second else None

    import joblib

    from imbalmed_core.jobs.parallel import Workers
    from imbalmed_core.services.studies import run_study
    from imbalmed_core.study.record import Settings
    from imbalmed_core.study.runner import Study

    settings = Settings(preset=preset, quick=quick, seed=seed, label=label, only=tuple(task or ()))
    planned = Study(cohort, settings, other)
    console.show(
        f"This takes about {duration(planned.expected_seconds(workers or joblib.cpu_count()))}."
    )
    with console.progress_bar() as progress:
        document = run_study(planned, out, Workers(workers, scheduler), progress)
    console.show_document(document, ("Overview", "Skipped tasks", "Failures"))
    console.show(f"Wrote {out}.")
