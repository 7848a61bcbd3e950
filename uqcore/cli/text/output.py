"""Results on stdout and remarks on stderr, as plain text that no terminal width cuts short."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from uqcore.errors import for_terminal

if TYPE_CHECKING:
    from uqcore.study.results.records import Figure


def note(text: str) -> None:
    typer.echo(for_terminal(text), err=True)


def warn(text: str) -> None:
    colour = None if os.environ.get("NO_COLOR") else "yellow"
    typer.secho(f"Warning: {for_terminal(text)}", fg=colour, err=True)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def printable(value: object) -> str:
    """The value as one line without control characters, which could break a table's row."""
    return for_terminal(value).replace("\n", " ")


def with_range(value: float | None, span: Sequence[float | None], digits: int = 3) -> str:
    if value is None:
        return "-"
    low, high = ("?" if end is None else f"{end:z.{digits}f}" for end in span)
    return f"{value:z.{digits}f} ({low} to {high})"


def figure_text(figure: "Figure | None", digits: int = 3) -> str:
    return with_range(figure["value"], figure["range"], digits) if figure else "-"
