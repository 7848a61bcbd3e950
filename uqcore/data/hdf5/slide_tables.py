"""The label tables that go with feature files: CLAM's one, and STAMP's two."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from uqcore.data.images.discovery import visible_entries
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.labels_table import read_labels_table
from uqcore.data.source import Source
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import ColumnFlags, names_a_person
from uqcore.data.tables.file_index import FileIndex
from uqcore.data.tables.sheets import SHEET_SUFFIXES, Sheet, suffix_of
from uqcore.errors import UserError, listing

_SLIDE_HEADINGS = ("filename", "slideid", "slide", "wsi")
_MAX_TABLES, _ROWS_TO_INSPECT = 20, 200


def read_slide_tables(
    files: FileIndex, labels: Sheet | None, options: ReadOptions
) -> Source | None:
    """The files as CLAM's or STAMP's tables label them, or None for any other arrangement."""
    flags = options.flags
    tables = {labels.path: labels.cells} if labels else _tables_in([files.root], flags)
    if labels:
        column = _slide_column(labels.cells, files, flags)
        if column is None or _only_links(labels.cells, column, flags):
            folders = [files.root] if options.confined else [labels.path.parent, files.root]
            tables |= _tables_in(folders, flags)
    columns = {path: _slide_column(cells, files, flags) for path, cells in tables.items()}
    slides = {path: column for path, column in columns.items() if column}
    pairs = [
        (slide, clinical, key)
        for slide in slides
        for clinical in tables
        if clinical not in slides
        and (not labels or labels.path in (slide, clinical))
        and (key := _patient_key(tables[slide], tables[clinical], flags))
    ]
    # A table of slides that has labels of its own is joined only to one that the user named.
    pairs = [p for p in pairs if labels or _only_links(tables[p[0]], slides[p[0]], flags)]
    if len(pairs) > 1:
        choices = listing(f"{clinical.name} with {slide.name}" for slide, clinical, _ in pairs)
        raise UserError(
            f"Several pairs of tables may label these files: {choices}. Put the right two in a "
            "folder of their own, and give the patients' table with --labels."
        )
    if pairs:
        [(slide, clinical, key)] = pairs
        table = _joined(tables[slide], tables[clinical], key, clinical.name)
        title = f"{slide.name} and {clinical.name}"
        flags = replace(flags, patient=flags.patient or key)
    elif (slide := labels.path if labels else next(iter(tables), files.root)) in slides and (
        labels or len(tables) == 1
    ):
        table, title = tables[slide], slide.name
    else:
        return None
    options = replace(options, flags=replace(flags, image=slides[slide]))
    source = read_labels_table(files.root, files.images, table, title, options)
    if pairs and not table[key].is_unique:
        note = f"The labels are the patients'. For one answer each, give --answer-per '{key}'."
        source = replace(source, notes=(*source.notes, note))
    return source


def _tables_in(folders: list[Path], flags: ColumnFlags) -> dict[Path, pd.DataFrame]:
    paths = {
        path.resolve(): path
        for folder in folders
        for path in visible_entries(folder)
        if suffix_of(path) in SHEET_SUFFIXES and path.is_file()
    }
    tables = {}
    for path in list(paths.values())[:_MAX_TABLES]:
        with suppress(UserError):
            tables[path] = Sheet(path, flags.is_heading).cells
    return tables


def _slide_column(table: pd.DataFrame, files: FileIndex, flags: ColumnFlags) -> str | None:
    """The flagged or usual column of slides, if it names some of the files."""
    headings = {alphanumeric_key(name): name for name in table.columns}
    for key in [alphanumeric_key(flags.image)] if flags.image else _SLIDE_HEADINGS:
        if key in headings and any(map(files.matches, table[headings[key]][:_ROWS_TO_INSPECT])):
            return str(headings[key])
    return None


def _only_links(table: pd.DataFrame, column: str, flags: ColumnFlags) -> bool:
    """Whether the table says whose each slide is, and not its label."""
    if flags.label:
        return alphanumeric_key(flags.label) not in map(alphanumeric_key, table.columns)
    return len(table.columns.drop(column)) == 1 and any(
        _is_patient(name, flags) for name in table.columns
    )


def _is_patient(heading: str, flags: ColumnFlags) -> bool:
    key = alphanumeric_key(heading)
    return names_a_person(heading) or key in ("caseid", alphanumeric_key(flags.patient or "caseid"))


def _patient_key(slides: pd.DataFrame, clinical: pd.DataFrame, flags: ColumnFlags) -> str:
    """The column of patients that both tables have, or empty."""
    shared = (name for name in slides.columns if name in clinical and _is_patient(name, flags))
    return next((name for name in shared if slides[name].isin(clinical[name]).any()), "")


def _joined(slides: pd.DataFrame, clinical: pd.DataFrame, key: str, title: str) -> pd.DataFrame:
    """Each slide's row with its patient's. A patient who has none leaves the slide unlabelled."""
    clinical = clinical[clinical[key] != ""].drop_duplicates()
    if not (repeated := clinical[clinical[key].duplicated(keep=False)]).empty:
        raise UserError(
            f"Rows {listing(repeated.index, 4)} of {title} repeat a patient and disagree. Keep "
            "one row for each patient."
        )
    own = slides[[key, *(name for name in slides.columns if name not in clinical)]]
    return own.join(clinical.set_index(key), on=key).fillna("")
