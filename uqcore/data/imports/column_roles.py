"""Which columns of an imported table describe its cases, and which are its numbers."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.readers.labels_table import read_splits
from uqcore.data.source import alphanumeric_key
from uqcore.data.tables.columns import ColumnFlags, named_like, which_column
from uqcore.errors import listing

_ROW_COUNTER = re.compile(r"column 1|Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0|index|row")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|ids|uid|uuid|idx|index|identifier))|.*[a-z](Id|ID)")
_EXPORTED = ("probability:", "p_value:")


def is_id(name: str) -> bool:
    named = _ID_NAME.fullmatch(name) or named_like(name, "image", "patient", "split")
    return bool(named or _ROW_COUNTER.fullmatch(name))


def fractional_columns(table: NumberTable) -> set[str]:
    """The columns that hold fractions. Whatever its name, a 'lesion' of 0.73 is no patient."""
    numbers = table.head_numbers
    values = numbers.to_numpy()
    return set(numbers.columns[(np.isfinite(values) & (values != values.round())).any(axis=0)])


def number_columns(table: NumberTable, flags: ColumnFlags) -> list[str]:
    """Every numeric column that is not the label, the image, the patient, the split or an id."""
    if table.matrix:
        return list(table.matrix)
    flagged = flags.plain_names
    fractional = fractional_columns(table)
    label = flags.find("label", _metadata_columns(table, flags))
    return [
        name
        for name in table.head_numbers.columns
        if name != label
        and alphanumeric_key(name) not in flagged
        and (name in fractional or not is_id(name))
    ]


def _metadata_columns(table: NumberTable, flags: ColumnFlags) -> pd.DataFrame:
    """The first rows of the columns that may be the image, label, patient or split."""
    flagged = flags.plain_names
    numbers = fractional_columns(table) | set(table.matrix)
    numbers |= {name for name in table.headings if name.startswith(_EXPORTED)}
    return table.head[
        [n for n in table.headings if n not in numbers or alphanumeric_key(n) in flagged]
    ]


@dataclass(frozen=True)
class DescribedRows:
    """What an imported table says about its cases, apart from their numbers."""

    rows: pd.DataFrame
    """`image`, `label`, `patient` and `split` as text, by row number. Any may be empty."""
    columns: pd.DataFrame
    """Every column that is not among the numbers."""
    column_of: dict[str, str | None]
    """The heading of the image, label, patient and split column, where there is one."""
    numbers: list[str]
    """The headings of the features or outputs."""

    @property
    def names(self) -> "pd.Series[str]":
        """Each case's image, else an id that it shares with no other, else its row's number."""
        if self.column_of["image"]:
            return self.rows["image"]
        for name, ids in self.columns.items():
            counts_rows = _ROW_COUNTER.fullmatch(str(name)) and ids.str.isdigit().all()
            if is_id(str(name)) and not counts_rows and ids.is_unique and (ids != "").all():
                return ids
        return pd.Series([f"row {row:07d}" for row in self.rows.index], self.rows.index)


def describe_rows(table: NumberTable, flags: ColumnFlags, joins: bool) -> DescribedRows:
    """Reads all but the numbers. A table that `joins` a data set needs no labels or patients."""
    numbers = number_columns(table, flags)
    taken = set(numbers)
    kept = [n for n in table.headings if n not in taken and not n.startswith(_EXPORTED)]
    head = _metadata_columns(table, flags)
    head = head[[name for name in head.columns if name not in taken]]
    column_of = {kind: flags.find(kind, head) for kind in ("image", "label", "split")}
    if not kept or not (column_of["label"] or joins):
        choices = listing(_metadata_columns(table, flags).columns) or listing(table.headings)
        raise which_column("label", table.title, choices)
    columns = table.texts(kept)
    candidates = [
        name for name in head.columns if not _ROW_COUNTER.fullmatch(name) or flags.patient
    ]
    column_of["patient"] = (
        None if joins else flags.find_patient(columns[candidates], set(column_of.values()))
    )
    rows = pd.DataFrame(
        {kind: _unescaped(columns[name]) if name else "" for kind, name in column_of.items()},
        index=columns.index,
    )
    if column_of["split"]:
        rows["split"] = read_splits(rows["split"], table.title, column_of["split"])
    if table.class_names:
        names = {str(code): name for code, name in enumerate(table.class_names)}
        if rows["label"].isin(list(names)).all():
            rows["label"] = rows["label"].map(names)
    return DescribedRows(rows, columns.loc[:, (columns != "").any()], column_of, numbers)


def _unescaped(cells: "pd.Series[str]") -> "pd.Series[str]":
    """The cells without the apostrophe that `uqcore export` puts before a formula.

    Parquet's NaN becomes empty.
    """
    return cells.str.replace(r"^'([=+\-@])", r"\1", regex=True).replace("nan", "")
