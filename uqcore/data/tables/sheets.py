"""A CSV or Excel file as people save it, read as text."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from uqcore.data.limits import MAX_TABLE_CELLS, check_row_widths, check_table
from uqcore.errors import UserError, listing

SHEET_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx"})
OTHER_SHEET_SUFFIXES = frozenset({".xls", ".xlsm", ".xlsb", ".ods", ".numbers"})
_SEPARATORS = ",;\t|"
_ROWS_TO_INSPECT = 50
_INVISIBLE = "\0\ufeff\u200b\u200e\u200f\u202a\u202c"

Grid = list[list[str]]


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> pd.DataFrame:
    """Trimmed text cells, indexed by the row numbers that a spreadsheet shows.

    Empty rows and columns are dropped. So is a title: the header is the first full-width row with
    a cell that `is_heading`, or else the first full-width row.
    """
    if path.suffix.lower() in OTHER_SHEET_SUFFIXES:
        raise UserError(f"{path.name} is in a format that is not read. Save it as .xlsx or CSV.")
    is_workbook = path.suffix.lower() == ".xlsx"
    with reading(path):
        check_table(path.name, size=path.stat().st_size)
        grid = _read_workbook(path, is_heading) if is_workbook else _read_text(path)
    cells = _filled_rows(grid, path)
    header = _header_row(cells.head(_ROWS_TO_INSPECT), is_heading)
    names = [str(name) for name in cells.loc[header]]
    body = cells[cells.index > header]
    if not is_workbook:
        _refuse_overflow(body, len(grid[header - 1]), path)
    body = body[(body != names).any(axis=1)]  # Joined files repeat their header.
    used = [k for k, name in enumerate(names) if name or (body[k] != "").any()]
    headings = _headings(names, used, path)
    if body.empty:
        raise UserError(f"{path.name} has no rows below its header.")
    return body[used].set_axis(headings, axis=1)


def _refuse_overflow(body: pd.DataFrame, width: int, path: Path) -> None:
    """A bare separator inside a value pushes every later value into the wrong column."""
    overflowing = body.index[(body.iloc[:, width:] != "").any(axis=1)]
    if len(overflowing):
        raise UserError(
            f"Row {overflowing[0]} of {path.name} has more cells than the header. Put quotes "
            "around a value that holds a comma, or give every column a heading."
        )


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
    rows = {number: row for number, row in enumerate(grid, 1) if any(row)}
    width = max(map(len, rows.values()), default=0)
    check_table(path.name, cells=width * len(rows))
    padded = [
        [cell.strip().strip(_INVISIBLE).strip() for cell in row] + [""] * (width - len(row))
        for row in rows.values()
    ]
    cells = pd.DataFrame(padded, list(rows), dtype=str)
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
    # "Diagnosis:" begins a line of particulars above the table.
    headings = wide.map(lambda cell: is_heading(cell) * (1 if cell.endswith(":") else 4)).sum(
        axis=1
    )
    if headings.any():
        return int(headings.index[int(headings.argmax())])
    return int(filled[filled >= filled.median()].index[0])


def _read_text(path: Path) -> Grid:
    if path.stat().st_size >= MAX_TABLE_CELLS:  # Holding that many cells would take gigabytes.
        check_row_widths(path.name, _row_widths(path))
    text = path.read_text(encoding="utf-8-sig")
    *grid, last = _split(f"{text}\nend", _separator(text))
    if last != ["end"]:
        raise UserError(
            f'Row {len(grid) + 1} of {path.name} opens a quote (") that is never closed, which '
            "would swallow the rows below it. Close or remove it."
        )
    return grid


def _row_widths(path: Path) -> Iterator[int]:
    """The number of cells in each filled row. Only a line with quotes needs parsing."""
    with path.open(encoding="utf-8-sig") as file:
        separator = _separator("".join(islice(file, _ROWS_TO_INSPECT)))
        file.seek(0)
        for line in file:
            if '"' in line:
                rows = csv.reader(chain([line], file), delimiter=separator, skipinitialspace=True)
                if any(row := next(rows)):
                    yield len(row)
            elif line.strip(f"{separator} \n"):
                yield line.count(separator) + 1


def _separator(text: str) -> str:
    start = [line for line in text.split("\n", _ROWS_TO_INSPECT)[:-1] or [text] if line.strip()]

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(start, delimiter=separator) if row[1:])
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=evenness)


def _split(text: str, separator: str) -> Grid:
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _read_workbook(path: Path, is_heading: Callable[[str], bool]) -> Grid:
    """Notes or a legend may have sheets of their own, so long as one alone has known headings."""
    from uqcore.data.tables.workbooks import visible_sheets  # openpyxl is slow to import.

    grids = {title: grid for title, grid in visible_sheets(path) if sum(map(any, grid)) > 1}
    if len(grids) < 2:
        return next(iter(grids.values()), [])
    tables = [
        grid
        for grid in grids.values()
        if any(
            sum(map(bool, row)) > 1 and any(map(is_heading, row)) for row in grid[:_ROWS_TO_INSPECT]
        )
    ]
    if len(tables) != 1:
        raise UserError(
            f"{path.name} has several sheets ({listing(grids)}). Save the right one as CSV."
        )
    return tables[0]
