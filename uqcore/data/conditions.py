"""One `--where` condition: how it is written, and which cells meet it."""

import csv
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from uqcore.data.spelling import alphanumeric_key, class_key, natural_order
from uqcore.data.tables.finding_lists import split_lists
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_FORM = re.compile(r"(?s)(?P<column>.*?[^\s<>!=])\s*(?P<sign>!=|==?)(?P<values>.*)")


def where_error(code: str, summary: str, remedy: str, examples: Iterable[str] = ()) -> UserError:
    names = tuple(examples)
    return UserError(Notice(code, summary, remedy, names[:20], len(names[20:]), option="where"))


def value_key(value: str) -> str:
    """A value as it is compared: without case or spaces, and with -1.0 as -1."""
    key = class_key(value).replace(" ", "")
    return key.rstrip("0").removesuffix(".") if re.fullmatch(r"-?\d+\.\d+", key) else key


def _keys(cell: str) -> set[str]:
    """The values that a cell has: itself and, if it is a list of findings, each of them."""
    entries = split_lists([cell])[0] if cell.startswith("[") else re.split("[|;]", cell)
    return {value_key(cell), *filter(None, map(value_key, entries))}


@dataclass(frozen=True)
class Condition:
    """COLUMN=A,B or COLUMN!=A,B. An empty value stands for an empty cell."""

    text: str
    column: str
    negated: bool
    values: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (match := _FORM.fullmatch(text.strip())):
            raise where_error(
                "bad-condition",
                f"--where cannot read '{text}'",
                "Write COLUMN=VALUE or COLUMN!=VALUE, with commas between several values, as in "
                "view=PA,AP. It has no < or >.",
            )
        return cls(text.strip(), match["column"], match["sign"] == "!=", match["values"].strip())

    def column_among(self, headings: Collection[str]) -> str | None:
        """The heading that it names, whatever its case or punctuation."""
        for key in (str, class_key, alphanumeric_key):
            matches = [name for name in headings if key(name) == key(self.column)]
            if len(matches) > 1:
                summary = f"More than one column may be '{self.column}': {listing(matches)}"
                raise where_error("ambiguous-column", summary, "Spell it as the table does.")
            if matches:
                return matches[0]
        return None

    def met_by(self, cells: "pd.Series[str]") -> "pd.Series[bool]":
        """Which cells meet it. A value that none of them has is taken for a slip."""
        cells = cells.fillna("").astype(str)
        keys = {cell: _keys(cell) for cell in cells.unique()}
        known = set().union(*keys.values())
        values = self._listed(known)
        if absent := [value for value in values if value_key(value) not in known]:
            lacking = listing(
                f"'{value.strip()}'" if value else "an empty cell" for value in absent
            )
            raise where_error(
                "unknown-value",
                f"No row has {lacking} in '{cells.name}'. Its values are:",
                f"Mend or drop --where '{self.text}'.",
                (f"'{cell}'" for cell in sorted(keys, key=natural_order)),
            )
        wanted = set(map(value_key, values))
        return cells.isin([cell for cell in keys if keys[cell] & wanted]) != self.negated

    def _listed(self, known: set[str]) -> list[str]:
        """The values, split at each comma that is neither in quotes nor part of a known value."""
        if value_key(self.values) in known and "," not in self.values:
            return [self.values]
        if '"' in self.values:
            return next(csv.reader([" ".join(self.values.split())], skipinitialspace=True))
        parts, values = self.values.split(","), []
        while parts:
            runs = range(len(parts), 1, -1)
            length = next((n for n in runs if value_key(",".join(parts[:n])) in known), 1)
            run, parts = parts[:length], parts[length:]
            if length > 1 and known.issuperset(map(value_key, run)):
                apart = ",".join(f'"{part.strip()}"' for part in run)
                raise where_error(
                    "ambiguous-value",
                    f"In --where '{self.text}', '{','.join(run)}' may be one value or {length}",
                    f'Put each value in double quotes: "{",".join(run)}" for one, or {apart}.',
                )
            values.append(",".join(run))
        return values
