"""Labels written as a column for each class, with a 1 in the right one."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import (
    NO_COLUMN,
    AmbiguousColumn,
    ColumnFlags,
    flagged_column,
    named_like,
)
from uqcore.data.tables.marks import NO, YES
from uqcore.errors import UserError, listing

_MIN_SHARE_ONE_HOT, _ROWS_TO_INSPECT = 0.8, 200
# Complementary columns that describe the case, and do not label it.
_NOT_A_CLASS = re.compile(
    r"(is|sex|gender)?(fe)?male|(sex|gender)[fm]?|[fm]|left|right|ap|pa|train|val|test|labels?|target"
    r"|(site|hospital|scanner|fold).*"
)


def one_hot_columns(table: pd.DataFrame, flags: ColumnFlags) -> list[str]:
    """The columns that `--label-column A,B,C` names, or neighbours that mark each row once."""
    if flags.label is not None:
        if "," not in flags.label or alphanumeric_key(flags.label) in map(
            alphanumeric_key, table.columns
        ):
            return []
        named = (flagged_column("label", name.strip(), table) for name in flags.label.split(","))
        return list(dict.fromkeys(filter(None, named)))
    flagged = flags.plain_names
    table = table[[name for name in table.columns if alphanumeric_key(name) not in flagged]]
    sets = [names for run in _runs_of_marks(table) for names in _one_hot_within(table[run])]
    if not sets:
        # Were one row's slip to hide the set, "High grade" alone would pass for the label.
        sets = [
            run for run in _runs_of_marks(table, _MIN_SHARE_ONE_HOT) if _nearly_one_hot(table[run])
        ]
    marked = {name for names in sets for name in names}
    if any(named_like(name, "label") for name in table.columns if name not in marked):
        return []
    if len(sets) > 1:
        choices = " or ".join(",".join(names) for names in sets)
        raise AmbiguousColumn.among("set of columns", "label", choices)
    return sets[0] if sets else []


def labels_from_one_hot(cells: pd.DataFrame, title: str) -> "pd.Series[str]":
    """The heading of each row's marked column. A row that is blank throughout has no label."""
    for name in cells.columns:
        for row, cell in cells[name][~_fits(cells[name], f"{YES}|{NO}")].items():
            raise UserError(
                f"Row {row} of {title} has '{cell}' in '{name}'. Write 1 or 0 there, or "
                f"give --findings if it is an uncertain finding."
            )
    marks, blank = _marks(cells), (cells == "").all(axis=1)
    for row in cells.index[(marks.sum(axis=1) != 1) & ~blank]:
        marked = cells.columns[marks.loc[row].to_numpy()]
        fault = f"marks {listing(marked)} at once" if len(marked) else "marks none"
        raise UserError(
            f"Row {row} of {title} {fault}, and each row must mark one of "
            f"{listing(cells.columns)}. Mend the row, or give --findings if an image may have "
            f"several or none, or --label-column with one column, or {NO_COLUMN} to take the "
            "folders' names."
        )
    names = pd.Series(cells.columns[marks.to_numpy().argmax(axis=1)], cells.index)
    return names.where(~blank, "")


def refuse_near_misses(table: pd.DataFrame, title: str) -> None:
    """Where columns of marks are the only labels in sight, names the row that spoils them."""
    if runs := list(_runs_of_marks(table, 0.5)):
        labels_from_one_hot(table[max(runs, key=len)], title)


def _nearly_one_hot(cells: pd.DataFrame) -> bool:
    marks = _marks(cells)
    return bool((marks.sum(axis=1) == 1).mean() >= _MIN_SHARE_ONE_HOT and marks.any().sum() > 1)


def _runs_of_marks(table: pd.DataFrame, share: float = 1) -> Iterator[list[str]]:
    """Neighbouring columns in which at least `share` of the cells are a yes or a no."""

    def holds_marks(name: str) -> bool:
        if _NOT_A_CLASS.fullmatch(alphanumeric_key(name)) or (table[name] == "").all():
            return False
        # The first rows are enough to rule out most columns of a long table.
        fit = _fits(table[name].head(_ROWS_TO_INSPECT), f"{YES}|{NO}")
        return bool(
            (fit.all() if share == 1 else fit.any())
            and _share_fitting(table[name], f"{YES}|{NO}") >= share
        )

    for marked, names in groupby(table.columns, holds_marks):
        if marked and len(run := list(names)) > 1:
            yield run


def _one_hot_within(cells: pd.DataFrame) -> Iterator[list[str]]:
    """The one-hot stretches of a run. A column such as `smoker` may stand next to the classes."""
    marks = _marks(cells).to_numpy()
    blank, start = (cells == "").all(axis=1).to_numpy(), 0
    while start < marks.shape[1]:
        taken, end = marks[:, start].copy(), start + 1
        while end < marks.shape[1] and not (taken & marks[:, end]).any():
            taken, end = taken | marks[:, end], end + 1
        whole = (taken | blank).all() and taken.mean() > 0.5
        if whole and np.count_nonzero(marks[:, start:end].any(axis=0)) > 1:
            yield list(cells.columns[start:end])
            start = end
        else:
            start += 1


def _fits(cells: "pd.Series[str]", pattern: str) -> "pd.Series[bool]":
    return cells.isin([text for text in cells.unique() if re.fullmatch(pattern, text, re.I)])


def _share_fitting(cells: "pd.Series[str]", pattern: str) -> float:
    counts = cells.value_counts()
    return float(counts[_fits(counts.index.to_series(), pattern)].sum() / len(cells))


def _marks(cells: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: _fits(cells[name], YES) for name in cells.columns})
