"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imbalmed_core.cli import console
from imbalmed_core.errors import BadCellsError, InputError
from imbalmed_core.files import dashboard_folder, write_file
from imbalmed_core.phrases import RESEARCH_USE, count, tally_text

if TYPE_CHECKING:
    from imbalmed_core.cohort.cohort import Cohort
    from imbalmed_core.risk.model import RiskModel

app = typer.Typer(
    help=f"Explained risk of dementia at 12 to 48 months. {RESEARCH_USE}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so patients' data.
)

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


@app.command()
def serve(port: Annotated[int, typer.Option(min=1, max=65535)] = 8501) -> None:
    """Open the dashboard, on this machine only."""
    from streamlit.web import cli

    cli.main(["run", str(dashboard_folder() / "app.py"), f"--server.port={port}"])


@app.command()
def inspect(
    files: Files,
    spec: SpecFile = None,
    out: Annotated[Path | None, typer.Option(help="Write a CSV row for each baseline.")] = None,
    log: Log = None,
    save_spec: Annotated[Path | None, typer.Option(help="Write the spec that was used.")] = None,
) -> None:
    """Print what was read, converted and left out. With no spec, propose one if need be."""
    from imbalmed_core.services import exports, intake

    _protect([*files, spec], out, log, save_spec)
    cohort, proposal = intake.read_or_propose(files, spec)
    if proposal:
        console.show("No layout or spec fits, so this one is proposed. Check it.\n")
        console.show("\n".join(proposal.to_toml().splitlines()[:120]), "")
    console.show_cohort(cohort, log)
    if save_spec:
        write_file(save_spec, intake.spec_to_save(cohort, proposal).to_toml().encode())
    if out:
        write_file(out, exports.csv_bytes(exports.baseline_table(cohort)))


@app.command("import")
def import_(
    files: Files,
    spec: SpecFile = None,
    collection: Annotated[
        str | None, typer.Option(help="In one collection, the same ID is the same person.")
    ] = None,
    setting: Setting = None,
    skip_bad_cells: SkipBadCells = False,
    log: Log = None,
) -> None:
    """Add patients to the workspace: all of them or, if anything is wrong, none."""
    from imbalmed_core.services.intake import suggested_collection
    from imbalmed_core.services.workspace import Workspace

    _protect([*files, spec], log)
    cohort = _read_cohort(files, spec, setting, skip_bad_cells)
    collection = collection or suggested_collection(cohort)
    tally = Workspace().add_patients(cohort, collection)
    console.show_cohort(cohort, log)
    console.show(f"Collection {collection!r}: {tally_text(tally)}.")


@app.command()
def simulate(
    out: Out,
    patients: int = 1340,
    seed: Seed = 0,
    truth: Annotated[Path | None, typer.Option(help="Also write each true risk here.")] = None,
) -> None:
    """Write a simulated cohort in ADNIMERGE's layout."""
    from imbalmed_core.cohort import simulation

    _protect([out], truth)
    simulated = simulation.simulate(patients, seed)
    write_file(out, simulated.to_csv())
    if truth:
        write_file(truth, simulated.truth.to_csv(index=False).encode())
    console.show(f"Wrote {count(patients, 'simulated patient')} to {out}.")


@app.command()
def train(
    files: Files,
    out: Out,
    spec: SpecFile = None,
    title: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    setting: Setting = None,
    card: Annotated[Path | None, typer.Option(help="Also write a model card (Markdown).")] = None,
    skip_bad_cells: SkipBadCells = False,
    seed: Seed = 0,
) -> None:
    """Train a model, and print its cross-validated facts."""
    from imbalmed_core.report.card import model_card
    from imbalmed_core.services.training import train_model

    _protect([*files, spec], out, card)
    cohort = _read_cohort(files, spec, setting, skip_bad_cells)
    cohort = cohort.baselines().on_commonest_scales()
    with console.progress_bar() as progress:
        model = train_model(cohort, title=title, seed=seed, progress=progress)
    model.save(out)
    if card:
        write_file(card, model_card(model).encode())
    console.show(*console.note_lines(cohort.notes))
    console.show_model(model)
    console.show(f"Wrote {out}.")


@app.command()
def predict(
    model: Model, files: Files, out: Out, spec: SpecFile = None, setting: Setting = None
) -> None:
    """Write each patient's risks, for their latest visit."""
    from imbalmed_core.services.exports import csv_bytes

    fitted, cohort = _read(model, files, spec, setting, out)
    predictions = fitted.predict(cohort)
    write_file(out, csv_bytes(predictions))
    scored = predictions.filter(regex="^risk_").notna().any(axis=1).sum()
    rest = " The notes column says why the others have none." * bool(scored < len(predictions))
    console.show(f"Wrote {out}: {scored:,} of {len(predictions):,} have a risk.{rest}")


@app.command()
def explain(
    model: Model, files: Files, out: Out, spec: SpecFile = None, setting: Setting = None
) -> None:
    """Write what each input adds to each patient's risk."""
    from imbalmed_core.services import exports

    fitted, cohort = _read(model, files, spec, setting, out)
    with console.progress_bar() as progress:
        write_file(out, exports.csv_bytes(exports.explanation_table(fitted, cohort, progress)))
    console.show(f"Wrote {out}.")


@app.command()
def report(
    model: Model,
    files: Files,
    out: Annotated[Path, typer.Option(help="A .pdf file for one patient, or a folder.")],
    patient: Annotated[str | None, typer.Option(help="One patient's ID.")] = None,
    spec: SpecFile = None,
    setting: Setting = None,
) -> None:
    """Write a PDF report for one patient, or for each."""
    from imbalmed_core.services import exports

    fitted, cohort = _read(model, files, spec, setting, out)
    latest = cohort.latest() if patient is None else cohort.latest().of_patient(patient)
    is_file = out.suffix.lower() == ".pdf" or (patient is not None and not out.is_dir())
    if is_file and len(latest) > 1:
        raise InputError(
            f"{cohort.source} has {len(latest):,} patients. Choose one with --patient, or give "
            "--out a folder."
        )
    with console.progress_bar() as progress:
        for file in exports.reports(fitted, latest, progress):
            write_file(out if is_file else out / file.name, file.data)
    console.show(f"Wrote {count(len(latest), 'report')} to {out}.")


def _read_cohort(
    files: list[Path], spec: Path | None, setting: str | None, skip_bad_cells: bool
) -> "Cohort":
    from imbalmed_core.cohort.reading import read_cohort

    cohort = read_cohort(files, spec).in_setting(setting)
    return cohort.without_bad_cells() if skip_bad_cells else cohort


def _read(
    model: Path, files: list[Path], spec: Path | None, setting: str | None, out: Path
) -> "tuple[RiskModel, Cohort]":
    from imbalmed_core.risk.model import RiskModel

    _protect([model, *files, spec], out)
    fitted = RiskModel.load(model)
    cohort = _read_cohort(files, spec, setting, False) if spec else fitted.read(files, setting)
    console.show(*console.note_lines(cohort.notes))
    return fitted, cohort


def _protect(inputs: list[Path | None], *outputs: Path | None) -> None:
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(
                f"{path} is named twice and would be overwritten. Choose another name."
            )
        taken.append(path.resolve())


def main() -> None:
    try:
        app()
    except InputError as error:
        hint = " Or leave such cells out with --skip-bad-cells." * isinstance(error, BadCellsError)
        print(f"Error: {error}{hint}", file=sys.stderr)
        sys.exit(2)
