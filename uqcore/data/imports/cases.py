"""The cases of an imported table: on their own, or matched to those of a stored data set."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pandas as pd

from uqcore.data.images.discovery import find_images, is_hidden
from uqcore.data.imports.column_roles import DescribedRows
from uqcore.data.imports.finding_labels import holds_vectors, read_labels
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.matching.image_columns import find_image_column
from uqcore.data.patients.assignment import with_patients_by_name
from uqcore.data.readers.labels_table import one_row_per_image
from uqcore.data.selection import renamed_labels
from uqcore.data.source import Files, Source, labelled_source
from uqcore.data.spelling import unify_spelling
from uqcore.data.tables.columns import ColumnFlags, columns_note
from uqcore.data.tables.file_index import FileIndex
from uqcore.data.tables.findings import Findings
from uqcore.errors import UserError, listing


def standalone_source(table: NumberTable, described: DescribedRows) -> Source:
    """The table as a data set, indexed by row number. It has pixels if images lie beside it.

    Its classes are as written: `selected` is still to come.
    """
    title, root = table.title, table.path.parent.resolve()
    rows = described.rows.assign(image=described.names)
    unnamed = rows.index[rows["image"] == ""]
    rows.loc[unnamed, "image"] = [f"row {row:07d}" for row in unnamed]
    files = (
        _files_named(rows["image"], root, described.options.confined)
        if described.column_of["image"]
        else {}
    )
    rows.loc[list(files), "image"] = list(files.values())
    pixels, columns, marked = (
        Files(root) if files else None,
        described.columns,
        described.finding_columns,
    )
    labels = read_labels(table, rows["label"], columns, marked, described.options)
    if holds_vectors(rows["label"]):
        columns = columns.drop(columns=[described.column_of["label"]])
    if isinstance(labels, Findings):
        rows["label"] = _in_words(labels).reindex(rows.index, fill_value="")
    else:
        rows["label"] = labels
    skipped = dict.fromkeys(rows["image"][rows["label"] == ""], f"has no label in {title}")
    rows = rows[rows["label"] != ""]
    one_row_per_image(rows[rows.duplicated("image", keep=False)], title)
    if isinstance(labels, Findings):
        source = labels.source(table.stem, rows, pixels, columns)
    else:
        stated = table.class_names or list(marked.values())
        classes = stated if rows["label"].isin(stated).all() else None
        source = labelled_source(table.stem, rows, pixels, classes=classes, columns=columns)
    used = described.column_of | ({"label": ",".join(marked)} if marked else {})
    notes = [columns_note(title, used)]
    if described.column_of["image"] and not files:
        notes.append(f"The images that {title} names are not beside it, so none is shown.")
    source = replace(source, skipped=skipped, notes=tuple(notes)).with_steps(described.steps)
    if described.column_of["image"] or described.options.patient_pattern:
        return with_patients_by_name(source, described.options)
    return source


def _in_words(findings: Findings) -> "pd.Series[str]":
    """Each row's findings as one label, so that repeated rows can be compared."""
    names = findings.names
    words = [
        "|".join([*(names[k] for k in present), *(f"{names[k]}?" for k in ignored)]) or "none"
        for present, ignored in zip(findings.labels, findings.ignored, strict=True)
    ]
    return pd.Series(words, findings.marks.index)


def _files_named(written: "pd.Series[str]", root: Path, confined: bool) -> dict[int, str]:
    paths = map(PureWindowsPath, written)  # It knows both slashes, and drives.
    # `..` is hidden too, and a hidden link is never checked for where it leads.
    barred = confined and any(path.anchor or any(map(is_hidden, path.parts)) for path in paths)
    with suppress(OSError):
        if not barred and all((root / name).is_file() for name in written):
            return dict(zip(written.index, written, strict=True))
    with suppress(UserError):
        if images := find_images(root):
            files = FileIndex(root, images)
            matches = zip(written.index, map(files.matches, written), strict=True)
            return {row: paths[0] for row, paths in matches if len(paths) == 1}
    return {}


def matched_rows(table: NumberTable, described: DescribedRows, stored: Source) -> "pd.Series[int]":
    """The rows that name a stored case, indexed by that case. A case may be named twice."""
    cases = dict(zip(stored.cases["image"], stored.cases.index, strict=True))
    written = described.names
    if not written.isin(list(cases)).all():
        files = FileIndex(Path(), list(cases))
        if not described.column_of["image"]:
            column = find_image_column(described.columns, ColumnFlags(), files)
            written = described.columns[column] if column else written
        matches = [[name] if name in cases else files.matches(name) for name in written]
        for row, paths in zip(written.index, matches, strict=True):
            if len(paths) > 1:
                raise UserError(
                    f"Row {row} of {table.title}: '{written[row]}' may be any of "
                    f"{listing(paths, 3)}. Write more of its path."
                )
        written = pd.Series(
            [paths[0] if paths else None for paths in matches], written.index
        ).dropna()
    if written.empty:
        raise UserError(
            f"'{stored.name}' is already in the cache, and no row of {table.title} names one of "
            f"its cases ({listing(cases, 3)}). To join it, give --image-column. To keep the "
            "table apart, choose another --name."
        )
    rows = pd.Series(written.index, index=written.map(cases).to_numpy())
    is_plain = described.column_of["label"] and not holds_vectors(described.rows["label"])
    if is_plain and not stored.task.multi_label:
        labels, _ = renamed_labels(described.rows["label"], described.options.rename)
        _check_labels(labels.loc[written.index], rows, stored, table.title)
    return rows


def _check_labels(
    labels: "pd.Series[str]", rows: "pd.Series[int]", stored: Source, title: str
) -> None:
    """Refuses labels that differ from the stored ones. Each is a class's name or its index."""
    spelt = [label.casefold() for label in unify_spelling(labels)]
    codes = {name.casefold(): code for code, name in enumerate(stored.classes)}
    if codes.keys().isdisjoint(spelt):
        codes = {str(code): code for code in range(len(stored.classes))}
    cases = stored.cases.loc[rows.index]
    clashes = [
        f"{image} (row {row}: '{label}', not '{stored.classes[code]}')"
        for row, image, (code,), label, key in zip(
            rows, cases["image"], cases["labels"], labels, spelt, strict=True
        )
        if label and codes.get(key) != code
    ]
    if clashes:
        raise UserError(
            f"{title} and '{stored.name}' differ on the labels of {len(clashes)} cases: "
            f"{listing(clashes, 3)}. Mend them, or choose another --name."
        )
