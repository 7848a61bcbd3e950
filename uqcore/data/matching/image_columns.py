"""The columns of a labels table that name image files: one, or one for each eye or view."""

import re
from itertools import combinations

import pandas as pd

from uqcore.data.images.masks import is_mask
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import ColumnFlags, flagged_column
from uqcore.data.tables.file_index import FileIndex
from uqcore.data.tables.finding_names import words_of

IMAGE, SIDE = "image", "image column"
_ROW_COUNTER = re.compile(r"(?i)column \d+|unnamed: \d+|index|row|no\.?|nr\.?|#|s\.? ?no\.?")
_DRAWING = re.compile("mask|seg|annot|outline|overlay|contour|thumb|label|target|truth|^gt|gt$")
_SIDES = ({"left", "l", "os", "le"}, {"right", "r", "od", "re"})
_ROWS_TO_INSPECT = 50


def find_image_column(table: pd.DataFrame, flags: ColumnFlags, files: FileIndex) -> str | None:
    """The column with an image's heading, or else the one column whose values name the files."""
    if named := flags.find("image", table):
        return named
    sample = table.head(_ROWS_TO_INSPECT).drop_duplicates()
    for ignore_leading_zeros in (False, True):
        columns = [
            name
            for name in table.columns
            if not (ignore_leading_zeros and _ROW_COUNTER.fullmatch(name))
            and sum(bool(files.matches(cell, ignore_leading_zeros)) for cell in set(sample[name]))
            > len(sample) / 2
        ]
        if columns:
            return columns[0] if len(columns) == 1 else None
    return None


def find_image_columns(table: pd.DataFrame, flags: ColumnFlags, files: FileIndex) -> list[str]:
    """As `find_image_column`, but also several, and one whose names repeat from row to row."""
    if flags.image is not None:
        whole = alphanumeric_key(flags.image) in map(alphanumeric_key, table.columns)
        names = [flags.image] if whole else flags.image.split(",")
        columns = (flagged_column("image", name.strip(), table) for name in names)
        return list(dict.fromkeys(filter(None, columns)))
    # Beside a column called `image`, only `image 2` is another of the case's own.
    plain = flags.find("image", table)
    named = {
        name: paths
        for name in table.columns
        if not plain or _letters(name) == _letters(plain) or _side_of(name)
        if not _DRAWING.search(alphanumeric_key(name))
        and (paths := _files_named(table[name], files))
    }
    if len(named) > 1 and not any(a & b for a, b in combinations(named.values(), 2)):
        return list(named)
    if column := find_image_column(table, flags, files):
        return [column]
    return list(named) if len(named) == 1 else []


def _letters(heading: str) -> list[str]:
    return [word for word in words_of(heading) if not word.isdigit()]


def _side_of(heading: str) -> set[str]:
    """The words for left, or for right, if the heading has one."""
    return next((side for side in _SIDES if side.intersection(words_of(heading))), set())


def _files_named(cells: "pd.Series[str]", files: FileIndex) -> set[str]:
    """The files of a column's first names, if most have one. Bare numbers may be anything."""
    filled = cells[cells != ""]
    names = filled.head(20 * _ROWS_TO_INSPECT).unique()[:_ROWS_TO_INSPECT]
    numbers = all(re.fullmatch(r"[-\d.,]{1,12}", name) for name in names)
    if numbers and not (_side_of(str(cells.name)) and filled.is_unique):
        return set()
    matches = [files.matches(name, ignore_leading_zeros=False) for name in names]
    paths = {paths[0] for paths in matches if paths and not is_mask(paths[0])}
    return paths if len(paths) > max(len(names) / 2, 1) else set()


def one_image_a_row(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A row for each image, under IMAGE, with the heading that it stood under in SIDE.

    `left_grade` and `right_grade` become `grade`, each beside its own eye.
    """
    shared = set.intersection(*(set(words_of(name)) for name in columns))
    others = table.columns.drop(columns)
    paired = [_columns_of_side(set(words_of(name)) - shared, list(others)) for name in columns]
    common = [name for name in paired[0] if all(name in side for side in paired)]
    common = [name for name in common if len({side[name] for side in paired}) == len(paired)]
    rest = table[others].drop(columns=[side[name] for side in paired for name in common])
    parts = []
    for column, side in zip(columns, paired, strict=True):
        part = rest.assign(**{name: table[side[name]] for name in common})
        part[IMAGE], part[SIDE] = table[column], column
        parts.append(part.set_axis([f"{row} ({column})" for row in table.index]))
    rows = pd.concat(parts)
    return rows[rows[IMAGE] != ""]


def _columns_of_side(marks: set[str], headings: list[str]) -> dict[str, str]:
    """The headings that have one of these words, such as 'left', by their other words."""
    marks = marks.union(*(side for side in _SIDES if side & marks))
    return {
        " ".join(word for word in words if word not in marks) or "label": heading
        for heading in headings
        if marks.intersection(words := words_of(heading))
    }
