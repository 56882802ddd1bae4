"""Commands that make or check a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imbalmed_core.cli import console
from imbalmed_core.cli.options import (
    Files,
    Model,
    Out,
    Seed,
    Setting,
    SkipBadCells,
    SpecFile,
    protect,
    read_files,
)
from imbalmed_core.errors import InputError
from imbalmed_core.files import write_file

if TYPE_CHECKING:
    from imbalmed_core.risk.model import RiskModel

Card = Annotated[Path | None, typer.Option(help="Also write a model card (Markdown).")]


def train(
    files: Files,
    out: Out,
    spec: SpecFile = None,
    title: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    setting: Setting = None,
    card: Card = None,
    skip_bad_cells: SkipBadCells = False,
    expert: Annotated[
        list[str] | None, typer.Option(help="A study's learner as an expert, such as imaging=XGB.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Train a model, and print its cross-validated facts."""
    from imbalmed_core.services.training import train_model

    protect([*files, spec], out, card)
    cohort = read_files(files, spec, setting, skip_bad_cells)
    cohort = cohort.baselines().on_commonest_scales()
    experts = dict(each.partition("=")[::2] for each in expert or ())
    with console.progress_bar() as progress:
        model = train_model(cohort, title=title, seed=seed, experts=experts, progress=progress)
    console.show(*console.note_lines(cohort.notes))
    console.show_model(model)
    _save(model, out, card)


def convert(
    model: Model,
    other: Annotated[Path, typer.Argument(help="Values by another method, such as volumes.csv.")],
    own: Annotated[list[Path], typer.Argument(help="The same scans by the model's method.")],
    out: Out,
    card: Card = None,
) -> None:
    """Teach a model another method's scale, from scans or samples measured both ways."""
    from imbalmed_core.risk.conversion import LEAST_CORRELATION, fit_conversions
    from imbalmed_core.risk.model import RiskModel

    protect([model, other, *own], out, card)
    fitted = RiskModel.load(model)
    cohorts = fitted.read(other), fitted.read(own)
    for cohort in cohorts:
        cohort.check_cells()
    found = fit_conversions(fitted.trained.ensemble.inputs, *cohorts)
    for each in found:
        line = (
            f"{each.intercept:.4g} + {each.slope:.4g} × {each.method}"
            if each.is_good
            else "left out"
        )
        console.show(f"{each.name}: r = {each.correlation:.2f} in {each.pairs} pairs; {line}")
    if not (good := [each for each in found if each.is_good]):
        raise InputError(
            f"{other.name} agrees too little with the model's method (r under "
            f"{LEAST_CORRELATION}). Check that the same names are the same scans."
        )
    _save(fitted.with_conversions(good), out, card)


def _save(model: "RiskModel", out: Path, card: Path | None) -> None:
    from imbalmed_core.report.card import model_card

    model.save(out)
    if card:
        write_file(card, model_card(model).encode())
    console.show(f"Wrote {out}.")
