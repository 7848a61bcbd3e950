"""Which columns of a labels table hold the labels, and in what form."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from uqcore.data.limits import MAX_CLASSES
from uqcore.data.read_options import ReadOptions
from uqcore.data.spelling import alphanumeric_key, class_key
from uqcore.data.tables.columns import NO_COLUMN, named_like
from uqcore.data.tables.faults import refuse_corrupted_cells
from uqcore.data.tables.finding_lists import holds_lists, most_joined
from uqcore.data.tables.finding_names import (
    describes_the_case,
    means_no_finding,
    names_a_finding,
)
from uqcore.data.tables.findings import findings_in_columns
from uqcore.data.tables.marks import ABSENT, NOT_A_MARK, PRESENT, UNCERTAIN, read_marks
from uqcore.data.tables.one_hot import labels_from_one_hot, one_hot_columns
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_LIST_HEADING = re.compile(
    ".*(findings|labels)|diagnoses|classes|tags|patholog(y|ies)|(condition|disease)s?"
    "|abnormalit(y|ies)|findingname"
)
_MAX_SHARE_OF_STRAYS, _ROWS_TO_INSPECT = 0.1, 200
_MAX_SLIPS, _MAX_SHARE_OF_SLIPS = 2, 0.02
"""A one-hot table with more faulty rows than both of these is a table of findings."""


@dataclass(frozen=True)
class LabelColumns:
    """The columns with the labels. There are none where the folders are the classes."""

    form: Literal["folders", "class", "one-hot", "lists", "marks", "one-finding"]
    """`marks` is a column for each finding. `one-finding` is one of them, as the classes 0, 1."""
    names: tuple[str, ...] = ()


def find_label_columns(
    table: pd.DataFrame,
    image_columns: Sequence[str],
    title: str,
    options: ReadOptions,
    folders_fit: Callable[[], bool],
) -> LabelColumns:
    """The labels' columns. `folders_fit` says whether the folders could be the classes."""
    flags = options.flags
    if flags.label is not None:
        if several := one_hot_columns(table, flags):
            return _classes_or_findings(table[several], options)
        label = flags.find("label", table)
        return _one_column(table, label, title, options) if label else LabelColumns("folders")
    table = table.drop(columns=list(image_columns))
    marked = finding_columns(table.drop(columns=_flagged(table, options)))
    one_hot = one_hot_columns(table, flags)
    if len(marked) > 1 and not set(one_hot) & set(marked):
        one_hot = []  # Such as Frontal and Lateral, beside the findings.
    if one_hot and (columns := _classes_or_findings(table[one_hot], options)).form == "one-hot":
        return columns
    marked = [name for name in table.columns if name in marked or name in one_hot]
    # Effusion_label and Nodule_label are two findings, and no rivals for the label.
    rivals = [name for name in marked if named_like(name, "label")]
    label = flags.find("label", table.drop(columns=rivals if one_hot or rivals[1:] else []))
    if label and not (options.findings and marked[1:] and holds_lists(table[label]) == "no"):
        return _one_column(table, label, title, options)
    if not marked[1:] and (listed := _column_of_lists(table, options, folders_fit)):
        return _one_column(table, listed, title, options)
    if len(marked) < (1 if options.findings else 2):
        return LabelColumns("folders")
    if not (options.findings or _plainly_findings(table[marked], options)) and folders_fit():
        question = f"Are the labels the folders, or the columns {listing(marked)} of {title}?"
        remedy = f"For the columns, give --findings. For the folders, --label-column {NO_COLUMN}."
        raise UserError(Notice("may-be-findings", question, remedy, option="findings"))
    return LabelColumns("marks", tuple(marked))


def _column_of_lists(
    table: pd.DataFrame, options: ReadOptions, folders_fit: Callable[[], bool]
) -> str | None:
    """A column such as `Finding Labels` or, under any heading, the only one that holds lists."""
    named = [name for name in table.columns if _LIST_HEADING.fullmatch(alphanumeric_key(name))]
    lists = [
        name
        for name in named or table.columns
        if (named or table[name].nunique() <= MAX_CLASSES) and holds_lists(table[name]) == "yes"
    ]
    if len(choices := lists or named) != 1:
        return None
    return choices[0] if options.findings or (lists and named) or not folders_fit() else None


def classes_in(
    table: pd.DataFrame, columns: LabelColumns, title: str, uncertain: str | None
) -> "pd.Series[str]":
    """Each row's class. It is empty where the row has none, or the labels are not classes."""
    cells = table[list(columns.names)]
    if columns.form == "one-hot":
        return labels_from_one_hot(cells, title)
    if columns.form == "one-finding":
        marks = findings_in_columns(cells, title, uncertain).marks.iloc[:, 0]
        return marks.map({PRESENT: "1", ABSENT: "0", UNCERTAIN: ""})
    if columns.form != "class":
        return pd.Series("", table.index)
    refuse_corrupted_cells(cells.iloc[:, 0], title)
    return cells.iloc[:, 0]


def may_hold_labels(table: pd.DataFrame) -> bool:
    """Whether some column has a label's heading, or holds marks."""
    return any(
        named_like(name, "label") or _LIST_HEADING.fullmatch(alphanumeric_key(name))
        for name in table.columns
    ) or bool(finding_columns(table))


def finding_columns(table: pd.DataFrame) -> list[str]:
    """The columns of yes and no, less those such as `Smoker` that describe the case."""
    names = [
        name
        for name in table.columns
        if not describes_the_case(name) and _holds_marks(table[name].head(_ROWS_TO_INSPECT), 0.5)
    ]
    marks = {name: read_marks(table[name]) for name in names}
    # A column that is named after a finding is kept with more strays, so that they are reported.
    names = [
        name
        for name in names
        if (marks[name] == NOT_A_MARK).sum()
        <= (0.5 if names_a_finding(name) else _MAX_SHARE_OF_STRAYS) * (table[name] != "").sum()
    ]
    varied = [name for name in names if _varies(marks[name])]
    if not varied:
        return []
    # A finding that nobody has is told from an unused column by its name or by its neighbours.
    between = names[names.index(varied[0]) : names.index(varied[-1]) + 1]
    return [name for name in names if name in between or _is_known(name)]


def _holds_marks(cells: "pd.Series[str]", share: float) -> bool:
    marks = read_marks(cells)[(cells != "").to_numpy()]
    return bool((marks != NOT_A_MARK).sum() >= share * len(marks))


def _varies(marks: np.ndarray) -> bool:
    return bool((marks == PRESENT).any() and (marks != PRESENT).any())


def _is_known(name: str) -> bool:
    return names_a_finding(name) or means_no_finding(name)


def _flagged(table: pd.DataFrame, options: ReadOptions) -> list[str]:
    return [name for name in table.columns if alphanumeric_key(name) in options.flags.plain_names]


def _plainly_findings(cells: pd.DataFrame, options: ReadOptions) -> bool:
    return bool(options.uncertain) or 2 * sum(map(_is_known, cells.columns)) >= cells.shape[1]


def _classes_or_findings(cells: pd.DataFrame, options: ReadOptions) -> LabelColumns:
    """One-hot, unless too many rows have several marks, or none, for those to be slips."""
    marks = np.stack([read_marks(cells[name]) for name in cells.columns], axis=1)
    filled = (cells != "").any(axis=1).to_numpy()
    counts = (marks == PRESENT).sum(axis=1)
    unsure = (marks == UNCERTAIN).any(axis=1)
    # In a table of classes a blank row has no label, but few rows are blank.
    faulty = ((counts != 1) | unsure) & (filled | (filled.mean() <= 0.5))
    plain = faulty.sum() > max(_MAX_SLIPS, _MAX_SHARE_OF_SLIPS * len(cells))
    findings = options.findings or plain or (options.uncertain and unsure.any())
    return LabelColumns("marks" if findings else "one-hot", tuple(cells.columns))


def _one_column(table: pd.DataFrame, name: str, title: str, options: ReadOptions) -> LabelColumns:
    cells = table[name]
    if _holds_marks(cells, 1) and _varies(marks := read_marks(cells)):
        if options.findings and not named_like(name, "label"):
            return LabelColumns("marks", (name,))
        three_way = (marks == UNCERTAIN).any() and (marks == ABSENT).any()
        if (
            three_way
            and (options.uncertain or names_a_finding(name))
            and not (options.order or means_no_finding(name))
        ):
            return LabelColumns("one-finding", (name,))
    if options.findings:
        return LabelColumns("lists", (name,))
    texts = set(cells.unique())
    # A cell that --rename names whole is a class, whatever signs it holds.
    renamed = {class_key(old) for old in options.rename if not old.replace(" ", "").isalnum()}
    verdict = holds_lists(text for text in texts if class_key(text) not in renamed)
    # Under a heading such as `label`, doubtful cells stay classes, with a warning.
    if verdict == "maybe" and not (
        options.flags.label or options.order or named_like(name, "label")
    ):
        example = most_joined(texts)
        question = (
            f"Is '{example}' in the column '{name}' of {title} one class, or several findings?"
        )
        remedy = f"For findings, give --findings. For classes, give --label-column '{name}'."
        raise UserError(Notice("may-be-findings", question, remedy, option="findings"))
    return LabelColumns("lists" if verdict == "yes" and not options.order else "class", (name,))
