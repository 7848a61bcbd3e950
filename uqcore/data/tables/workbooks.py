"""The cells of an Excel file, as text."""

import io
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import openpyxl

from uqcore.data.limits import MAX_TABLE_CELLS, check_row_widths, check_table
from uqcore.errors import UserError

_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


def visible_sheets(path: Path) -> list[tuple[str, list[list[str]]]]:
    """The title and the rows of each sheet that is not hidden."""
    content = path.read_bytes()
    if content.startswith(_OLD_OR_LOCKED):
        raise UserError(f"{path.name} has a password, or is an old .xls. Save a copy as CSV.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_table(path.name, size=sum(entry.file_size for entry in archive.infolist()))
            sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
            merged = any(b"mergeCell " in archive.read(name) for name in sheets)
        with warnings.catch_warnings(action="ignore"):  # About styles and drop-down lists.
            # Streaming is lighter, but does not say which cells are merged.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=not merged, data_only=True)
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            return [(sheet.title, _grid(sheet, merged, path.name)) for sheet in visible]
    except UserError:
        raise
    except (SyntaxError, ValueError, TypeError, EOFError, zlib.error) as error:
        raise UserError(f"{path.name} is damaged. Save it again.") from error


def _grid(sheet: Any, merged: bool, name: str) -> list[list[str]]:
    stated_cells = (sheet.max_row or 0) * (sheet.max_column or 0)
    if merged:
        check_table(name, cells=stated_cells)
    else:
        sheet.reset_dimensions()  # Some programs state a size of one cell, and others of all.
        if stated_cells > MAX_TABLE_CELLS:
            check_row_widths(name, map(len, filter(any, sheet.values)))
    grid, cells = [], 0
    for row in sheet.values:
        cells += len(row)
        check_table(name, cells=cells)
        grid.append(["" if cell is None else str(cell) for cell in row])
    # A patient or a label merged down several rows belongs to each of them.
    for span in sheet.merged_cells.ranges if merged else ():
        for row in grid[span.min_row : span.max_row]:
            row[span.min_col - 1] = grid[span.min_row - 1][span.min_col - 1]
    return grid
