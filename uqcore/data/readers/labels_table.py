"""A folder of images with a labels table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from uqcore.data.images.mask_pairs import named_masks
from uqcore.data.images.masks import LOOKS_LIKE_A_MASK, are_masks, is_mask
from uqcore.data.matching.rows import MatchedRows, match_rows
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.class_folders import could_be_classes
from uqcore.data.readers.split_names import split_named
from uqcore.data.readers.table_folders import (
    folder_labels,
    folder_warnings,
    split_folders,
)
from uqcore.data.selection import rows_chosen, too_few_left
from uqcore.data.source import Files, Source
from uqcore.data.spelling import unify_spelling
from uqcore.data.steps import Step
from uqcore.data.tables.columns import (
    NO_COLUMN,
    ColumnFlags,
    columns_note,
    names_a_person,
)
from uqcore.data.tables.faults import refuse_corrupted_cells
from uqcore.data.tables.file_index import FileIndex
from uqcore.data.tables.labels.label_columns import LabelColumns, classes_in, find_label_columns
from uqcore.data.tables.labels.readings import read_readings, reader_column
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.tasks import CLASSES_TASK

_MIN_GROUPS = 10
"""Fewer folders than this, each with a label, are more likely batches than patients."""


def read_labels_table(
    root: Path,
    images: list[str],
    table: pd.DataFrame,
    title: str,
    options: ReadOptions,
    before_folders: Callable[[], None] = lambda: None,
) -> Source:
    """The images that the table lists. Folders supply the label or split where it has none.

    `before_folders` is called, and may refuse, before the folders are taken for the classes.
    """
    asked = options.masks or NO_COLUMN
    masks = set() if asked.casefold() == NO_COLUMN else named_masks(images, asked)
    files = FileIndex(root, [image for image in images if image not in masks])
    flags = options.flags
    distinct = table if table.iloc[:, 0].is_unique else table.drop_duplicates()
    matched = match_rows(distinct, title, flags, files)
    table, steps = rows_chosen(matched.table, options.where, title)
    steps = _with_files_counted(steps, matched, title)
    unwanted = matched.files_of(matched.table.index.drop(table.index))
    present, skipped = matched.rows_with_files(table.index, title, files)
    table = table.reindex(present)
    columns = find_label_columns(
        table,
        matched.columns,
        title,
        options,
        lambda: could_be_classes(sorted(matched.files_of(present))),
    )
    rows, split = _labels_and_splits(table, columns, title, options)
    rows["image"] = matched.cases_of(rows, title)
    if not matched.by_group:
        rows = rows[~_masks_matched_by_accident(rows["image"], matched.written)]
    table = table.reindex(rows.index)
    facts = table.drop(columns=list(matched.columns))
    readings = read_readings(facts, rows["image"], rows["label"], columns, title, options)
    taken = [*columns.names, *readings.spent, split, reader_column(facts, rows["image"])]
    rows["patient"], patient = _patients(table, rows["image"], matched, taken, title, flags)
    rows = matched.each_image(rows.assign(label=readings.labels))
    if not split and flags.split is None and all(splits := split_folders(rows["image"])):
        rows["split"] = splits
    label = ",".join(columns.names)
    note = columns_note(
        title, {"image": matched.heading, "label": label, "patient": patient, "split": split}
    )
    if not label:
        rows["label"] = folder_labels(rows, table, title, flags, before_folders)
        note += " The labels are the folders' names. If a column holds them, give --label-column."
    listed = set(rows["image"].tolist())
    for unlisted in [image for image in images if image not in listed and image not in unwanted]:
        skipped[unlisted] = (
            LOOKS_LIKE_A_MASK
            if unlisted in masks or is_mask(unlisted)
            else f"not listed in {title}"
        )
    labelled = one_row_per_image(rows[rows["label"] != ""], title)
    if labelled.empty:
        raise UserError(
            f"The column '{label}' of {title} is empty. Give another with --label-column "
            "or, if it holds formulas, open the file in Excel and save it."
        )
    if len(labelled) < len(listed):
        unlabelled = listed.difference(labelled["image"].tolist())
        skipped |= dict.fromkeys(sorted(unlabelled), f"has no label in {title}")
    steps += readings.steps
    if (
        any(step.count for step in steps)
        and not readings.findings
        and labelled["label"].nunique() < 2
    ):
        raise too_few_left(steps, [labelled["label"].iloc[0]], CLASSES_TASK)
    source = readings.source(root.name, labelled, Files(root), table)
    notes = (note, *matched.notes(title), *readings.notes)
    source = replace(source, skipped=skipped, notes=notes).with_steps(steps)
    return source.warn(*folder_warnings(labelled, columns, source, title, flags))


def _with_files_counted(steps: list[Step], matched: MatchedRows, title: str) -> list[Step]:
    """The `--where` steps, each with the number of files whose last row it left out."""
    rules = [step.rule for step in steps]
    tables = (rows_chosen(matched.table, rules[:k], title)[0] for k in range(len(rules) + 1))
    left = [len(matched.files_of(table.index)) for table in tables] if steps else []
    return [replace(step, images=left[k] - left[k + 1]) for k, step in enumerate(steps)]


def _labels_and_splits(
    table: pd.DataFrame, columns: LabelColumns, title: str, options: ReadOptions
) -> tuple[pd.DataFrame, str | None]:
    """Each row's class and split, if it has them, and the split's column."""
    split = options.flags.find("split", table.drop(columns=list(columns.names)))
    splits = read_splits(table[split], title, split) if split else ""
    labels = classes_in(table, columns, title, options.uncertain)
    return pd.DataFrame({"label": labels, "split": splits}), split


def _patients(
    table: pd.DataFrame,
    cases: "pd.Series[str]",
    matched: MatchedRows,
    taken: list[str | None],
    title: str,
    flags: ColumnFlags,
) -> "tuple[pd.Series[str] | str, str | None]":
    """Each row's patient, and their column. Images that share a row are one patient's."""
    owners = None if matched.owners is None else matched.owners.loc[table.index]
    if matched.by_group:
        flags = replace(flags, image=None)  # The patient may be what names the images.
    else:
        taken = [*taken, *matched.columns]
    # An id that repeats only because an image has several rows is no sign of a patient.
    first_rows = table[~(cases if owners is None else owners).duplicated()]
    column = flags.find_patient(first_rows, set(taken))
    may_be_study = column is None or (column in matched.columns and not names_a_person(column))
    if matched.by_group and may_be_study and not flags.patient and matched.in_patient_folders():
        return "", None  # A later step takes them from the folders.
    if column:
        refuse_corrupted_cells(table[column], title)
        return table[column], column
    if owners is None or flags.patient or (matched.by_group and len(first_rows) < _MIN_GROUPS):
        return "", None
    return owners, matched.heading if matched.by_group else None


def _masks_matched_by_accident(
    images: "pd.Series[str]", written: "pd.Series[str]"
) -> "pd.Series[bool]":
    """Which rows lack their image, and so fell back on the mask of the same name."""
    masks = are_masks(images)
    if masks.all():
        return ~masks
    meant = written[images.index[masks]].str.replace("\\", "/").map(is_mask).astype(bool)
    return masks & ~meant.reindex(images.index, fill_value=False)


def read_splits(cells: "pd.Series[str]", title: str, column: str) -> "pd.Series[str]":
    """Each cell of a split column as train, val or test."""
    if (cells == "").all():
        return cells
    names = {cell: split_named(cell) for cell in set(cells)}
    for row, cell in cells[cells.map(names).isna()].items():
        summary = f"Row {row} of {title} has '{cell}' in the split column '{column}'"
        remedy = (
            f"Write train, val or test there, or ignore the column with --split-column {NO_COLUMN}."
        )
        raise UserError(Notice("bad-split", summary, remedy, option="split_column"))
    return cells.map(names)


def one_row_per_image(rows: pd.DataFrame, title: str) -> pd.DataFrame:
    """The rows without their repeats. Repeats that disagree are refused."""
    rows = rows.assign(label=unify_spelling(rows["label"]), patient=unify_spelling(rows["patient"]))
    if rows["image"].is_unique:
        return rows
    rows = rows.drop_duplicates()
    clashes = rows[rows.duplicated("image", keep=False)]
    if not clashes.empty:
        image = clashes["image"].iloc[0]
        clash = clashes[clashes["image"] == image]
        kind = next(name for name in clash.columns if clash[name].nunique() > 1)
        findings = " If an image may have several findings, give --findings."
        raise UserError(
            f"Rows {listing(clash.index)} of {title} give {image} more than one {kind} "
            f"({listing(clash[kind])}). Keep the right one.{findings if kind == 'label' else ''}"
        )
    return rows
