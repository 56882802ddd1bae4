"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import sys
from typing import Annotated

import typer

from imbalmed_core.cli import data, models, scans, scoring, study
from imbalmed_core.errors import BadCellsError, InputError
from imbalmed_core.files import dashboard_folder
from imbalmed_core.phrases import RESEARCH_USE

app = typer.Typer(
    help=f"Explained risk of dementia at 12 to 48 months. {RESEARCH_USE}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so patients' data.
)


def serve(port: Annotated[int, typer.Option(min=1, max=65535)] = 8501) -> None:
    """Open the dashboard, on this machine only."""
    from streamlit.web import cli

    cli.main(["run", str(dashboard_folder() / "app.py"), f"--server.port={port}"])


for command in (
    *(serve, data.inspect, data.import_, data.simulate, models.train, models.convert),
    *(scoring.predict, scoring.explain, scoring.report, scans.scan, study.study),
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    try:
        app()
    except InputError as error:
        hint = " Or leave such cells out with --skip-bad-cells." * isinstance(error, BadCellsError)
        print(f"Error: {error}{hint}", file=sys.stderr)
        sys.exit(2)
