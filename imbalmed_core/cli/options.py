"""The arguments that commands share, and reading what they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imbalmed_core.cli import console
from imbalmed_core.errors import InputError

if TYPE_CHECKING:
    from imbalmed_core.cohort.cohort import Cohort
    from imbalmed_core.risk.model import RiskModel

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Tables, folders or zips.")]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, or demo, paquid or mci.")
]
Out = Annotated[Path, typer.Option(help="Where to write the result.")]
Log = Annotated[Path | None, typer.Option(help="Write each row and cell left out, as CSV.")]
SkipBadCells = Annotated[
    bool, typer.Option("--skip-bad-cells", help="Leave impossible values out, and go on.")
]
SpecFile = Annotated[Path | None, typer.Option(help="A TOML description of the columns.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Setting = Annotated[
    str | None,
    typer.Option(help="Where the people were seen (clinic, community), if the file does not say."),
]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, help="Processes to use; by default one a core.")
]
Scheduler = Annotated[str | None, typer.Option(help="Run on Dask, as tcp://HOST:PORT.")]


def read_files(
    files: list[Path], spec: Path | None, setting: str | None, skip_bad_cells: bool
) -> "Cohort":
    from imbalmed_core.cohort.reading import read_cohort

    cohort = read_cohort(files, spec).in_setting(setting)
    return cohort.without_bad_cells() if skip_bad_cells else cohort


def read_for_model(
    model: Path, files: list[Path], spec: Path | None, setting: str | None, out: Path
) -> "tuple[RiskModel, Cohort]":
    from imbalmed_core.risk.model import RiskModel

    protect([model, *files, spec], out)
    fitted = RiskModel.load(model)
    cohort = read_files(files, spec, setting, False) if spec else fitted.read(files, setting)
    console.show(*console.note_lines(cohort.notes))
    return fitted, cohort


def protect(inputs: list[Path | None], *outputs: Path | None) -> None:
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(
                f"{path} is named twice and would be overwritten. Choose another name."
            )
        taken.append(path.resolve())
