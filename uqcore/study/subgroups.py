"""Subgroups, from the columns of the user's table."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from uqcore.data.spelling import class_key, natural_order, unify_spelling
from uqcore.errors import UserError
from uqcore.stats.arrays import Bools, Floats, Ints, distinct_rows
from uqcore.study.conformal.set_options import index_of_name

MAX_SUBGROUPS = 60
NOT_GIVEN = "(not given)"
NOT_A_NUMBER = "(not a number)"
MAX_CUT_OFFS = 20
_MAX_UNBANDED_NUMBERS = 20


class Subgroups:
    """The columns of the user's table that sort cases into a few groups."""

    def __init__(
        self, columns: pd.DataFrame, cases: pd.DataFrame, truth: Bools, classes: Sequence[str]
    ) -> None:
        self._columns, self._cases, self._truth, self._classes = columns, cases, truth, classes
        self._groups: dict[str, tuple[list[str], Ints]] = {}
        self._numbers: dict[str, Floats] = {}

    @cached_property
    def columns(self) -> list[str]:
        """The columns worth offering: not the image, patient, label or split over again."""
        cases, truth = self._cases, self._truth
        taken = [
            distinct_rows(truth)[1],
            *(pd.factorize(cases[c])[0] for c in ("patient", "split")),
        ]
        offered, classes = [], set(map(class_key, self._classes))
        for column in self._columns.columns:
            if class_key(column) in classes:
                continue
            raw = pd.factorize(self._columns[column])[0]
            if any(np.array_equal(raw, pd.factorize(codes)[0]) for codes in taken):
                continue
            repeats = raw.max() + 1 < len(raw)
            # An id never repeats, but nor need a measurement such as an exact age.
            is_measured = self._columns[column].head(50).str.fullmatch(r"-?\d+[.,]\d*[1-9]").any()
            if (repeats or is_measured) and 1 < len(self._grouped(column)[0]) <= MAX_SUBGROUPS:
                offered.append(column)
        return offered

    def parse(self, by: str) -> tuple[str, str | None]:
        """The column and the cut-offs of 'age' or 'age:40,65'. A column's name may hold a colon."""
        known = list(self._columns.columns)
        if not known:
            raise UserError(f"There is no column '{by}': the data set came with no table.")
        is_whole = ":" not in by or by.strip().casefold() in map(str.casefold, known)
        column, cut_offs = (by, None) if is_whole else by.rsplit(":", 1)
        return known[index_of_name("column", column, known)], cut_offs

    def numbers(self, column: str) -> Floats:
        """Each case's value in a column, or NaN where that is no number."""
        if column not in self._numbers:
            codes, distinct = pd.factorize(self._columns[column].fillna(""))
            # DICOM writes an age as 058Y.
            texts = (
                pd.Series(distinct).str.replace(",", ".").str.replace(r"(?<=\d)Y$", "", regex=True)
            )
            numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
            self._numbers[column] = numbers[codes]
        return self._numbers[column]

    def of(self, by: str) -> tuple[list[str], Ints]:
        """The subgroups' names, and each case's subgroup, by a column or by 'age:40,65'."""
        column, cut_offs = self.parse(by)
        if cut_offs is not None:
            return self._in_bands(column, _checked_cut_offs(column, cut_offs))
        names, codes = self._grouped(column)
        if len(names) > MAX_SUBGROUPS:
            raise UserError(
                f"'{column}' has {len(names)} different values, and {MAX_SUBGROUPS} subgroups "
                "are the most. Add a column of bands to the table."
            )
        return names, codes

    def _in_bands(self, column: str, cut_offs: list[float]) -> tuple[list[str], Ints]:
        """A value at a cut-off is in the band above it. An empty band keeps its place."""
        numbers = self.numbers(column)
        if (unread := np.isnan(numbers)).all():
            raise UserError(
                f"'{column}' holds no numbers, so it takes no cut-offs. Leave them out."
            )
        ends = [f"{cut:z.15g}" for cut in cut_offs]
        middle = [f"{low} to under {high}" for low, high in pairwise(ends)]
        names = [f"under {ends[0]}", *middle, f"{ends[-1]} and over"]
        codes = np.searchsorted(cut_offs, numbers, side="right")
        blank = (self._columns[column].fillna("") == "").to_numpy()
        for name, rows in ((NOT_A_NUMBER, unread & ~blank), (NOT_GIVEN, blank)):
            if rows.any():
                codes[rows] = len(names)
                names.append(name)
        return names, codes

    def _grouped(self, column: str) -> tuple[list[str], Ints]:
        if column not in self._groups:
            self._groups[column] = _in_groups(self._columns[column].fillna(""))
        return self._groups[column]


def _checked_cut_offs(column: str, text: str) -> list[float]:
    """The distinct numbers in a text such as '40, 65', ascending."""
    parts = re.findall(r"[^,;\s]+", text)
    if not parts or not all(
        re.fullmatch(r"[-+]?(\d{1,15}\.?|\d{0,15}\.\d+)", each) for each in parts
    ):
        raise UserError(
            f"The cut-offs for '{column}' are numbers with commas between them, such as 40,65. "
            "Write decimals with a point."
        )
    if len(cut_offs := sorted(set(map(float, parts)))) > MAX_CUT_OFFS:
        raise UserError(f"'{column}' has {len(cut_offs)} cut-offs. Give at most {MAX_CUT_OFFS}.")
    return cut_offs


def _in_groups(values: "pd.Series[str]") -> tuple[list[str], Ints]:
    """Group names and each value's group, in any letter case. Ages and the like go in quartiles."""
    codes, distinct = pd.factorize(values)
    numbers = pd.to_numeric(pd.Series(distinct).str.replace(",", "."), errors="coerce")
    if len(distinct) > _MAX_UNBANDED_NUMBERS and numbers.count() >= (distinct != "").sum():
        each = pd.Series(numbers.to_numpy()[codes])
        bands = pd.qcut(each, 4, labels=False, duplicates="drop")
        spans = each.groupby(bands).agg(["min", "max"])
        names = [f"{low:g} to {high:g}" for low, high in spans.to_numpy()]
        places = spans.index.get_indexer(pd.Index(bands))
        if (places < 0).any():
            return [*names, NOT_GIVEN], np.where(places < 0, len(names), places)
        return names, places
    if len(distinct) > 4 * MAX_SUBGROUPS:
        return list(distinct), codes.astype(np.int64)
    spelt = [name or NOT_GIVEN for name in unify_spelling(distinct)]
    names = sorted(set(spelt), key=natural_order)
    return names, np.array([names.index(name) for name in spelt])[codes]
