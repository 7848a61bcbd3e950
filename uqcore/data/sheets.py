"""A CSV or Excel file as people save it, read as text."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pandas as pd

from uqcore.errors import UserError

SHEET_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx"})
_SEPARATORS = ",;\t|"
_ROWS_TO_INSPECT = 50

Grid = list[list[str]]


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> pd.DataFrame:
    """Trimmed text cells, indexed by the row numbers that a spreadsheet shows.

    Empty rows and columns are dropped. So is a title: the header is the first full-width row with
    a cell that `is_heading`, or else the first full-width row.
    """
    with reading(path):
        grid = _read_workbook(path) if path.suffix.lower() == ".xlsx" else _read_text(path)
    cells = _filled_rows(grid, path)
    header = _header_row(cells.head(_ROWS_TO_INSPECT), is_heading)
    names = [str(name) for name in cells.loc[header]]
    body = cells[cells.index > header]
    body = body[(body != names).any(axis=1)]  # Joined files repeat their header.
    used = [k for k, name in enumerate(names) if name or (body[k] != "").any()]
    headings = _headings(names, used, path)
    if body.empty:
        raise UserError(f"{path.name} has no rows below its header.")
    return body[used].set_axis(headings, axis=1)


def text_layout(path: Path, is_heading: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    """From the top of a large file alone: its separator, its header's row and its headings."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        text = "".join(islice(file, _ROWS_TO_INSPECT))
        separator = _separator(text)
        grid = _split(text, separator)
    cells = _filled_rows(grid, path)
    header = _header_row(cells, is_heading)
    names = [name.strip() for name in grid[header - 1]]
    return separator, header, _headings(names, list(range(len(names))), path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path.name} is damaged ({error}). Save it again.") from error


def _filled_rows(grid: Grid, path: Path) -> pd.DataFrame:
    width = max(map(len, grid), default=0)
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in grid]
    cells = pd.DataFrame(padded, dtype=str)
    cells.index += 1
    cells = cells[(cells != "").any(axis=1)]
    if len(cells) < 2:
        raise UserError(f"{path.name} has no rows below its header.")
    return cells


def _headings(names: list[str], used: list[int], path: Path) -> list[str]:
    headings = [" ".join(names[k].split()) or f"column {k + 1}" for k in used]
    repeated = [name for name, count in Counter(headings).items() if count > 1]
    if repeated:
        raise UserError(f"{path.name} has two columns called '{repeated[0]}'. Rename one.")
    return headings


def _header_row(cells: pd.DataFrame, is_heading: Callable[[str], bool]) -> int:
    filled = (cells != "").sum(axis=1)
    wide = cells[filled >= max(min(2, filled.max()), filled.median() / 2)]
    headings = wide.map(is_heading).sum(axis=1)
    if headings.any():
        return int(headings.index[int(headings.argmax())])
    return int(filled[filled >= filled.median()].index[0])


def _read_text(path: Path) -> Grid:
    text = path.read_text(encoding="utf-8-sig")
    return _split(text, _separator(text))


def _separator(text: str) -> str:
    start = [line for line in text.split("\n", _ROWS_TO_INSPECT)[:-1] or [text] if line.strip()]

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(start, delimiter=separator) if row[1:])
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=evenness)


def _split(text: str, separator: str) -> Grid:
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _read_workbook(path: Path) -> Grid:
    import openpyxl  # Slow to import, and rarely needed.

    workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    grids = {
        sheet.title: [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        for sheet in workbook.worksheets
    }
    filled = [title for title, grid in grids.items() if sum(map(any, grid)) > 1]
    if len(filled) > 1:
        raise UserError(
            f"{path.name} has several sheets ({', '.join(filled)}). Save the right one as CSV."
        )
    return grids[filled[0]] if filled else []
