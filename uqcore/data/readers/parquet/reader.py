"""From Parquet files of images to their cases, by the rules of any labels table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.labels_table import read_splits
from uqcore.data.readers.parquet.files import parquet_contents
from uqcore.data.readers.parquet.shards import Shard, one_data_set, parquet_files
from uqcore.data.readers.parquet.table import ParquetListing, list_rows
from uqcore.data.selection import rows_chosen
from uqcore.data.source import Source
from uqcore.data.spelling import unify_spelling
from uqcore.data.tables.columns import columns_note, named_like, which_column
from uqcore.data.tables.labels.label_columns import LabelColumns, classes_in, find_label_columns
from uqcore.data.tables.labels.readings import read_readings
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_MAX_FIGURES = 20
"""A data set's card may have a few pictures. More than this are the data."""


def image_shards(path: Path, pictures: Sequence[str] = ()) -> list[str]:
    """The Parquet files to read: `path`, or those with images in a folder of few `pictures`."""
    if not path.is_dir():
        return [path.name] if path.suffix.lower() == ".parquet" else []
    files = parquet_files(path) if len(pictures) <= _MAX_FIGURES else []
    # Shards of one series are alike, and telling may cost a page of images.
    firsts = {Shard.at(file).series: file for file in reversed(files)}
    with_images = {series for series, file in firsts.items() if parquet_contents(path / file)[0]}
    return [file for file in files if Shard.at(file).series in with_images]


def unread_shards(folder: Path) -> list[Notice]:
    """A warning if a folder that was read for its image files has Parquet images too."""
    for file in sorted([*folder.glob("*.parquet"), *folder.glob("data/*.parquet")])[:1]:
        with suppress(UserError):
            if parquet_contents(file)[0]:
                summary = f"The image files were read, and not the images in {file.name}"
                remedy = "For those, give a folder that holds only the Parquet files."
                return [Notice("unused-parquet", summary, remedy)]
    return []


def read_parquet(
    path: Path, files: list[str], options: ReadOptions, *, labelled: bool = True
) -> Source:
    """The cases in the `image_shards` of `path`. Unless `labelled`, they have no classes."""
    if options.labels and not options.ignores_tables:
        raise UserError(f"The Parquet data in {path.name} holds its own labels. Drop --labels.")
    root, title, flags = path if path.is_dir() else path.parent, path.name, options.flags
    name = path.stem if path.is_file() else (path.parent if title == "data" else path).name
    shards, warnings = one_data_set(root, files)
    listed = list_rows(root, shards, title, flags, options.confined)
    table, steps = rows_chosen(listed.cells, options.where, title)
    rows = listed.cases.loc[table.index].assign(patient="")
    columns = _label_columns(table, listed, title, options) if labelled else LabelColumns("folders")
    rest, split = table.drop(columns=list(columns.names)), None
    if flags.split or listed.cases["split"].nunique() < 2:
        split = flags.find("split", rest)
    if split or flags.split:
        rows["split"] = read_splits(table[split], title, split) if split else ""
    if patient := flags.find_patient(table, {*columns.names, split}):
        rows["patient"] = unify_spelling(table[patient])
    if labelled:
        source = _with_labels(name, rows, table, columns, listed, title, options)
    else:
        cases = rows.assign(labels=pd.Series([()] * len(rows), rows.index)).sort_values("image")
        source = Source(name, (), cases, table, listed.pixels)
    used = {"image": listed.pixels.column, "label": ",".join(columns.names)}
    note = columns_note(title, used | {"patient": patient, "split": split})
    return replace(source, notes=(note, *source.notes)).with_steps(steps).warn(*warnings)


def _label_columns(
    table: pd.DataFrame, listed: ParquetListing, title: str, options: ReadOptions
) -> LabelColumns:
    """The labels' columns: by their headings, or else the only ClassLabel."""
    flags = options.flags
    columns = find_label_columns(table, (), title, options, lambda: False)
    declared = [
        name
        for name in listed.names
        if name in table and not (named_like(name, "split", "patient") or name in flags.plain_names)
    ]
    if not columns.names and flags.label is None and len(declared) == 1:
        options = replace(options, flags=replace(flags, label=declared[0]))
        columns = find_label_columns(table, (), title, options, lambda: False)
    if table.columns.empty:
        summary = f"{title} holds images and no labels"
        remedy = "To measure how they differ from a study's, use `uqcore validate --unlabelled`."
        raise UserError(Notice("no-labels", summary, remedy))
    if not columns.names:
        raise which_column("label", title, listing(table.columns, 40))
    if not columns.names[1:] and columns.names[0] in listed.names and not options.findings:
        # A list of ClassLabel is findings, even if no row has two.
        cells, names = table[columns.names[0]], listed.names[columns.names[0]]
        if cells.str.startswith("[").any() and not cells.isin(names).any():
            return LabelColumns("lists", columns.names)
    return columns


def _with_labels(
    name: str,
    rows: pd.DataFrame,
    table: pd.DataFrame,
    columns: LabelColumns,
    listed: ParquetListing,
    title: str,
    options: ReadOptions,
) -> Source:
    images = rows["image"]
    if columns.form in ("class", "lists"):
        cells = table[columns.names[0]]
        table = table[(cells != "") & ((cells != "-1") | _is_a_class(cells, rows["split"]))]
    if table.empty:
        summary = f"No row of {title} has a label in '{columns.names[0]}'"
        remedy = "Name a column of classes or of findings with --label-column."
        raise UserError(Notice("no-labels", summary, remedy, option="label_column"))
    classes = classes_in(table, columns, title, options.uncertain)
    readings = read_readings(table, images[table.index], classes, columns, title, options)
    rows = rows.loc[table.index].assign(label=readings.labels).query("label != ''")
    source = readings.source(name, rows, listed.pixels, table)
    declared = listed.names.get(columns.names[0], ())
    if set(source.classes) <= set(declared):
        order = [name for name in dict.fromkeys(declared) if name in source.classes]
        source = source.relabelled(order, {name: name for name in order})
    skipped = dict.fromkeys(images.drop(rows.index), f"has no label in {title}")
    return replace(source, skipped=skipped, notes=tuple(readings.notes))


def _is_a_class(cells: "pd.Series[str]", splits: "pd.Series[str]") -> bool:
    """Whether an unnamed -1 is a class, as beside 1 alone, and not the mark of no label."""
    return "0" not in set(cells) and bool((cells[splits != "test"] == "-1").any())
