"""The rows of a set of Parquet files, listed without reading their images."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uqcore.data.limits import check_parquet
from uqcore.data.readers.parquet.cells import text_cells, text_columns
from uqcore.data.readers.parquet.class_names import ClassNames, class_names
from uqcore.data.readers.parquet.files import bytes_leaf, chunks_of, image_columns, open_parquet
from uqcore.data.readers.parquet.pixels import ParquetRows, image_name
from uqcore.data.readers.parquet.shards import Shard
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import AmbiguousColumn, ColumnFlags, flagged_column, which_column
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_DRAWING = re.compile(r"(?i)mask|seg|label|annotation|thumb")


@dataclass(frozen=True)
class ParquetListing:
    """Every row, counted from 1 through all the files."""

    cases: pd.DataFrame
    """Each row's `image`, and the `split` of its file."""
    cells: pd.DataFrame
    names: ClassNames
    pixels: ParquetRows


def list_rows(
    root: Path, shards: list[Shard], title: str, flags: ColumnFlags, confined: bool
) -> ParquetListing:
    """The rows of the shards. Their footers are checked against the limits first."""
    column = _image_column(root / shards[0].file, title, flags)
    wanted, counts, size = {}, {}, 0
    for shard in shards:
        with open_parquet(root / shard.file) as file:
            wanted[shard] = _columns_to_read(file, shard, column, flags)
            counts[shard] = file.metadata.num_rows
            size += sum(chunk.total_uncompressed_size for chunk in chunks_of(file, *wanted[shard]))
    rows = sum(counts.values())
    check_parquet(title, rows, size, rows * max(map(len, wanted.values())))
    if not rows:
        raise UserError(f"{title} has no rows.")

    frames, cases, starts, all_names, before = [], [], [], ClassNames(), Counter[str]()
    filled = (shard for shard in shards if counts[shard])
    for split, parts in groupby(sorted(filled, key=_split_order), key=lambda shard: shard.split):
        for shard in parts:
            cells, names = _cells(root, root / shard.file, wanted[shard], counts[shard], confined)
            paths = cells.pop(f"{column}.path") if f"{column}.path" in cells else [""] * len(cells)
            starts.append((image_name(split, before[split], ""), shard.file))
            cases += [(image_name(split, k, p), split) for k, p in enumerate(paths, before[split])]
            before[split] += len(cells)
            frames.append(cells)
            all_names = names | all_names
    index = pd.RangeIndex(1, rows + 1)
    return ParquetListing(
        pd.DataFrame(cases, index, ["image", "split"]),
        pd.concat(frames).fillna("").set_axis(index),
        all_names,
        ParquetRows(root, column, tuple(sorted(starts))),
    )


def _split_order(shard: Shard) -> int:
    return ("", "train", "val", "test").index(shard.split)


def _image_column(path: Path, title: str, flags: ColumnFlags) -> str:
    with open_parquet(path) as file:
        schema, columns = file.schema_arrow, [] if flags.image else image_columns(file)
    if flags.image:
        column = flagged_column("image", flags.image, pd.DataFrame(columns=schema.names))
        if column is None or not bytes_leaf(schema.field(column)):
            choices = listing(field.name for field in schema if bytes_leaf(field))
            raise which_column("image", title, choices)
        return column
    columns = [name for name in columns if not _DRAWING.search(name)] or columns
    if columns[1:]:
        raise AmbiguousColumn.among("column", "image", listing(columns))
    if not columns:
        summary = f"No column of {title} holds images' bytes. It has: {listing(schema.names, 20)}"
        remedy = "If it labels image files, save it as CSV."
        raise UserError(Notice("no-images", summary, remedy))
    return columns[0]


def _columns_to_read(
    file: pq.ParquetFile, shard: Shard, column: str, flags: ColumnFlags
) -> list[str]:
    schema, rows = file.schema_arrow, file.metadata.num_rows
    if len(set(schema.names)) < len(schema.names):
        raise UserError(f"{shard.file} has two columns of one name. Rename one.")
    if column not in schema.names or not (leaf := bytes_leaf(schema.field(column))):
        raise UserError(f"{shard.file} has no images in '{column}'. Move it out of the folder.")
    statistics = (chunk.statistics for chunk in chunks_of(file, leaf))
    if rows and sum(each.null_count or 0 for each in statistics if each) == rows:
        summary = f"{shard.file} holds only the images' paths, and not their bytes"
        remedy = "Give the folder of the images themselves, with the labels saved as CSV."
        raise UserError(Notice("no-image-bytes", summary, remedy))
    return [
        name
        for field in schema
        if not field.name.startswith("__index_level_")  # pandas saves its row numbers so.
        and (field.name == column or not bytes_leaf(field))
        for name in text_columns(field, alphanumeric_key(field.name) in flags.plain_names)
    ]


def _cells(
    root: Path, path: Path, columns: list[str], rows: int, confined: bool
) -> tuple[pd.DataFrame, ClassNames]:
    with open_parquet(path) as file:
        names = class_names(root, path, file.schema_arrow, confined)
        table = file.read(columns, use_threads=False)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        cells = {
            name: text_cells(table[name], names.get(name, ()), f"'{name}' of {path.name}")
            for name in columns
        }
    return pd.DataFrame(cells, pd.RangeIndex(rows)), names
