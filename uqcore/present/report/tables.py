"""Data frames as CSV, LaTeX or Markdown. Whatever their cells hold stays text."""

import re
from collections.abc import Callable

import pandas as pd

from uqcore.present.blocks import Bars
from uqcore.present.chart import Chart
from uqcore.present.wording import NOTHING
from uqcore.study.results.spreadsheet import as_csv

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        # Our own signs, most of which pdfLaTeX has no glyph for.
        "α": r"$\alpha$",
        "κ": r"$\kappa$",
        "λ": r"$\lambda$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "∞": r"$\infty$",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "–": "--",
        "…": r"\dots{}",
    }
)
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#!@:]|(?<=www)\.")


def marked_if_synthetic(table: pd.DataFrame, synthetic: bool) -> pd.DataFrame:
    return table.assign(data="synthetic") if synthetic else table


def numbers_file(block: Chart | Bars, synthetic: bool = False) -> bytes:
    """The numbers behind a drawing, as CSV. Excel needs the byte-order mark to read α."""
    return as_csv(marked_if_synthetic(block.table(), synthetic)).encode("utf-8-sig")


def one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def as_latex(table: pd.DataFrame, note: str = "") -> str:
    """A `tabular` that needs no package. The note goes above it, as a comment."""
    rows = _cells(table, lambda text: _MINUS.sub("−", text).translate(_LATEX))
    headings, *body = (" & ".join(row) + r" \\" for row in rows)
    columns = "".join("r" if right else "l" for right in _numeric(table))
    lines = [f"% {one_line(note)}"] if note else []
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", headings, r"\hline", *body]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def as_markdown(table: pd.DataFrame, note: str = "") -> str:
    """A pipe table, with the note below it."""
    headings, *body = _cells(table, _markdown_text)
    rule = ["---:" if right else "---" for right in _numeric(table)]
    lines = [f"| {' | '.join(row)} |" for row in (headings, rule, *body)]
    if note:
        lines += ["", _markdown_text(one_line(note))]
    return "\n".join([*lines, ""])


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", text)


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def _cells(table: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    rows = [tuple(table.columns), *table.itertuples(index=False, name=None)]
    return [[escape(one_line(_written(cell))) for cell in row] for row in rows]


def _written(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return NOTHING
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)
