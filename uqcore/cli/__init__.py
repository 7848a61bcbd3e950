"""The `uqcore` command. A new command is a function in a module here, and a line in `COMMANDS`."""

from collections.abc import Callable, Sequence

import typer

from uqcore.cli import (
    backbones,
    benchmarking,
    catalogues,
    planning,
    predicting,
    results,
    running,
    serving,
    stored,
    validating,
)
from uqcore.cli.text.output import tolerate_narrow_encodings
from uqcore.errors import UserError, for_terminal

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": serving.demo,
    "run": running.run,
    "report": results.report,
    "predict": predicting.predict,
    "validate": validating.validate,
    "export": results.export,
    "benchmark": benchmarking.benchmark,
    "plan": planning.plan,
    "serve": serving.serve,
    "list": stored.list_studies,
    "remove": stored.remove,
    "backbones": backbones.backbones,
    "datasets": catalogues.datasets,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Always ends by raising `SystemExit`."""
    tolerate_narrow_encodings()
    app = typer.Typer(
        help="Calibration and conformal prediction sets for medical image models. "
        "A research tool, not a medical device.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name, command in COMMANDS.items():
        app.command(name)(command)
    try:
        app(arguments, prog_name="uqcore")
    except UserError as error:
        typer.echo(f"Error: {for_terminal(error)}", err=True)
        raise SystemExit(1) from None
