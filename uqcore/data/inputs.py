"""Whether a file labels images, or is itself the features or outputs to import."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from uqcore.data.images.discovery import find_images
from uqcore.data.imports.column_roles import fractional_columns, number_columns
from uqcore.data.imports.file_tables import ParquetTable, TextTable, WorkbookTable
from uqcore.data.imports.npz_table import ArrayTable, holds_images
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.outputs import KINDS
from uqcore.data.readers.dispatch import ReadOptions
from uqcore.data.readers.labels_table import find_image_column
from uqcore.data.tables.columns import ColumnFlags
from uqcore.data.tables.file_index import FileIndex
from uqcore.data.tables.sheets import SHEET_SUFFIXES
from uqcore.errors import UserError, listing, unknown

_SUFFIXES = SHEET_SUFFIXES | {".parquet", ".npz"}
_MANY_MEASUREMENTS, _MANY_NUMBERS, _SHORTEST_SERIES = 16, 64, 3


def table_to_import(
    path: Path,
    options: ReadOptions,
    *,
    features: bool | None,
    outputs: str | None,
    names_a_network: bool,
    joins: bool,
) -> tuple[NumberTable | None, str]:
    """The table, or None for images, and the decision in words where there was one to make."""
    if outputs is not None and outputs not in KINDS:
        raise unknown("kind of outputs", outputs, KINDS)
    if outputs and features is not None:
        raise UserError("--outputs goes with neither --features nor --images. Give one of them.")
    suffix = path.suffix.lower()
    possible = suffix in _SUFFIXES and path.is_file() and not options.labels
    possible = possible and not (suffix == ".npz" and holds_images(path))
    if (features or outputs) and not possible:
        raise UserError(
            f"'{path}' is no table to import. Give a .csv, .tsv, .xlsx, .parquet or .npz file "
            "that holds both the numbers and the labels, and no --labels."
        )
    if features is False or not possible:
        return None, ""
    if features or outputs or suffix not in SHEET_SUFFIXES:
        return _open(path, options.flags, outputs), ""
    try:
        table = _open(path, options.flags, None)
        numbers = number_columns(table, options.flags)
    except UserError:
        if not _images_beside(path):
            raise
        return None, ""  # The reader of labels tables is more lenient, and has its own messages.
    if not numbers:
        return None, ""
    if _are_features(table, numbers, options.flags, names_a_network, joins):
        return table, (
            f"{path.name} is read as a table of features. If it only labels images, add --images."
        )
    return None, (
        f"{path.name} is read as the labels of images, so its numeric columns "
        f"({listing(numbers, 4)}) are not features. If they are, add --features or --outputs."
    )


def _open(path: Path, flags: ColumnFlags, outputs: str | None) -> NumberTable:
    match path.suffix.lower():
        case ".npz":
            return ArrayTable(path, outputs)
        case ".parquet":
            return ParquetTable(path)
        case ".xlsx":
            return WorkbookTable(path, flags.is_heading)
        case _:
            return TextTable(path, flags.is_heading)


def _images_beside(path: Path) -> list[str]:
    with suppress(UserError):
        return find_images(path.parent)
    return []


def _are_features(
    table: NumberTable, numbers: list[str], flags: ColumnFlags, names_a_network: bool, joins: bool
) -> bool:
    fractional = fractional_columns(table).intersection(numbers)
    series = Counter(re.sub(r"\d+", "0", name) for name in fractional)
    like_features = (
        len(numbers) >= _MANY_NUMBERS
        or len(fractional) >= _MANY_MEASUREMENTS
        or max(series.values(), default=0) >= _SHORTEST_SERIES
    )
    if like_features and not names_a_network:
        return True
    files = FileIndex(table.path.parent.resolve(), _images_beside(table.path))
    head = table.head[[name for name in table.headings if name not in fractional]]
    column = find_image_column(head, flags, files)
    if column is None:
        return True
    at_hand = any(map(files.matches, head[column]))
    return not at_hand and (like_features or (joins and not names_a_network))
