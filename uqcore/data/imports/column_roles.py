"""Which columns of an imported table describe its cases, and which are its numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from uqcore.data.conditions import Condition
from uqcore.data.imports.class_columns import class_in
from uqcore.data.imports.finding_labels import finding_columns, holds_vectors
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.labels_table import read_splits
from uqcore.data.selection import rows_chosen
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.steps import Step
from uqcore.data.tables.columns import ColumnFlags, flagged_column, named_like, which_column
from uqcore.errors import UserError, listing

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


def number_columns(table: NumberTable, options: ReadOptions) -> list[str]:
    """The outputs that the user named, or else each numeric column with no other role."""
    if options.output_columns:
        return _flagged_outputs(table, options.output_columns)
    if table.matrix:
        return list(table.matrix)
    flags, fractional = options.flags, fractional_columns(table)
    labels = _finding_columns(table, options) or [
        flags.find("label", _metadata_columns(table, flags))
    ]
    choosing = [Condition.parse(text).column_among(table.headings) for text in options.where]
    taken, flagged = {*labels, *choosing}, flags.plain_names
    return [
        name
        for name in table.head_numbers.columns
        if name not in taken
        and alphanumeric_key(name) not in flagged
        and (name in fractional or not is_id(name))
    ]


def _flagged_outputs(table: NumberTable, flagged: Sequence[str]) -> list[str]:
    """The headings that `--output-column` names. A column of lists stands for all its parts."""
    if (whole := ",".join(flagged)) in table.headings:
        return [whole]
    columns = []
    for flag in filter(None, map(str.strip, flagged)):
        parts = [name for name in table.headings if name.startswith(f"{flag}[")]
        columns += parts or [flagged_column("output", flag, table.head) or ""]
    if not columns or "" in columns or len(set(columns)) < len(columns):
        choices = listing(table.head_numbers.columns)
        raise UserError(f"--output-column names each output's column once. Choose from: {choices}.")
    return columns


def _finding_columns(table: NumberTable, options: ReadOptions) -> dict[str, str]:
    flagged = options.flags.plain_names | set(map(alphanumeric_key, options.output_columns))
    choosing = [Condition.parse(text).column_among(table.headings) for text in options.where]
    free = [
        name
        for name in _metadata_columns(table, options.flags).columns
        if not is_id(name)
        and alphanumeric_key(name) not in flagged
        # A condition may be on a finding, as in Effusion!=-1, but then it has an output.
        and (name not in choosing or not options.findings or _has_namesake(name, table))
    ]
    return finding_columns(table, options, free)


def _has_namesake(column: str, table: NumberTable) -> bool:
    return any(class_in(name, [column]) for name in table.headings if name != column)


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
    finding_columns: dict[str, str]
    """The columns that each mark one label, with that label's name."""
    options: ReadOptions
    steps: list[Step]
    """The conditions that the rows have met."""
    unchosen_labels: frozenset[str]
    """The labels of the rows that did not. The model may have outputs for them."""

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


def describe_rows(table: NumberTable, options: ReadOptions, joins: bool) -> DescribedRows:
    """Reads all but the numbers. A table that `joins` a data set needs no labels or patients."""
    flags, numbers = options.flags, number_columns(table, options)
    taken, findings = set(numbers), _finding_columns(table, options)
    kept = [n for n in table.headings if n not in taken and not n.startswith(_EXPORTED)]
    head = _metadata_columns(table, flags)
    head = head[[name for name in head.columns if name not in taken and name not in findings]]
    column_of = {
        "image": flags.find("image", head),
        "label": None if findings else flags.find("label", head),
        "split": flags.find("split", head),
    }
    if not kept or not (column_of["label"] or findings or joins):
        choices = listing(_metadata_columns(table, flags).columns) or listing(table.headings)
        notice = which_column("label", table.title, choices).notice
        raise UserError(replace(notice, detail="For a column for each finding, list them: A,B,C."))
    whole = table.texts(kept)
    labels = _labels(table, whole, column_of["label"])
    columns, steps = _chosen(table, whole, labels, column_of["label"], options)
    candidates = [
        name for name in head.columns if not _ROW_COUNTER.fullmatch(name) or flags.patient
    ]
    column_of["patient"] = (
        None if joins else flags.find_patient(columns[candidates], set(column_of.values()))
    )
    rows = pd.DataFrame(
        {kind: _unescaped(columns[name]) if name else "" for kind, name in column_of.items()},
        index=columns.index,
    ).assign(label=labels)
    if column_of["split"]:
        rows["split"] = read_splits(rows["split"], table.title, column_of["split"])
    unchosen = frozenset(labels.drop(columns.index)) - {""}
    columns = columns.loc[:, (columns != "").any()]
    return DescribedRows(rows, columns, column_of, numbers, findings, options, steps, unchosen)


def _labels(table: NumberTable, columns: pd.DataFrame, column: str | None) -> "pd.Series[str]":
    """The label column's cells, with the file's own names for codes."""
    labels = _unescaped(columns[column]) if column else pd.Series("", columns.index)
    names = {str(code): name for code, name in enumerate(table.class_names)}
    return labels.map(names) if names and labels.isin(list(names)).all() else labels


def _chosen(
    table: NumberTable,
    columns: pd.DataFrame,
    labels: "pd.Series[str]",
    label_column: str | None,
    options: ReadOptions,
) -> tuple[pd.DataFrame, list[Step]]:
    """The rows that meet `--where`, which sees the labels by their names."""
    if not options.where:
        return columns, []
    shown = columns.assign(**{label_column: labels}) if label_column else columns
    if holds_vectors(labels):  # A condition on findings waits until they are read.
        shown = shown.drop(columns=[label_column])
    elif label_column and "label" not in map(alphanumeric_key, shown.columns):
        shown = shown.assign(label=labels)
    chosen, steps = rows_chosen(shown, options.where, table.title)
    return columns.loc[chosen.index], steps


def _unescaped(cells: "pd.Series[str]") -> "pd.Series[str]":
    """The cells without the apostrophe that `uqcore export` puts before a formula.

    Parquet's NaN becomes empty.
    """
    return cells.str.replace(r"^'([=+\-@])", r"\1", regex=True).replace("nan", "")
