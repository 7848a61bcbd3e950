"""The `uqcore` command. A new command is a function in `commands/`, and an entry in `COMMANDS`."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pkgutil import resolve_name

import typer

from uqcore.cli.text.encodings import tolerate_narrow_encodings
from uqcore.errors import UserError, for_terminal

COMMANDS = {
    "demo": ("serve:demo", "Build a few studies, and show them in the dashboard as they finish."),
    "run": (
        "run:run",
        "Embed labelled images, or import features or outputs. Fit the heads and store a study.",
    ),
    "report": (
        "report:report",
        "Print coverage, set sizes and metrics, with their ranges, or write them as files.",
    ),
    "decide": (
        "decide:decide",
        "Say how many are missed, and how many sent for nothing, at a wanted sensitivity.",
    ),
    "audit": (
        "audit:audit",
        "Look for what makes a good score unreal: shortcuts, duplicates, wrong labels and shift.",
    ),
    "predict": (
        "predict:predict",
        "Give each image its set, with --positive a yes-or-no call too, unless it is unfamiliar.",
    ),
    "validate": (
        "validate:validate",
        "Apply a study, unchanged, at another site, and show what recalibrating there restores.",
    ),
    "export": ("report:export", "Write each case's role, probabilities and p-values."),
    "pack": (
        "pack:pack",
        "Write one file to predict with elsewhere. It has no patient id, file name or picture.",
    ),
    "benchmark": (
        "benchmark:benchmark",
        "Run a grid of backbones and data sets on what is available, and write its tables.",
    ),
    "plan": ("plan:plan", "Say how many calibration patients a wanted precision needs."),
    "serve": ("serve:serve", "Open the dashboard on the stored studies."),
    "list": ("stored:list_studies", "List the stored studies."),
    "remove": (
        "stored:remove",
        "Remove a data set's studies. Its embeddings and thumbnails go with the last one.",
    ),
    "backbones": ("backbones:backbones", "List the backbones that `run --backbone` takes."),
    "datasets": ("datasets:datasets", "List the published data sets that `run` knows by name."),
    "doctor": ("doctor:doctor", "Check that the GPU and the decoders work, and how fast a run is."),
}
"""Each command's function and its help. Only a command that is named is imported."""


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
    words = sys.argv[1:] if arguments is None else arguments
    named = next((word for word in words if word in COMMANDS), None)
    with _collector_paused() if arguments is None else nullcontext():
        for name, (function, summary) in COMMANDS.items():
            path = f"uqcore.cli.commands.{function}"
            app.command(name, help=summary)(resolve_name(path) if name == named else lambda: None)
    try:
        app(arguments, prog_name="uqcore")
    except UserError as error:
        typer.echo(f"Error: {for_terminal(error)}", err=True)
        raise SystemExit(1) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """What imports make lives until the program ends, so looking for garbage in it is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
