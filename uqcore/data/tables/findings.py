"""Several findings for each case, from the text cells of a table."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcore.data.limits import check_table
from uqcore.data.source import Pixels, Source
from uqcore.data.spelling import natural_order, unify_spelling
from uqcore.data.tables.finding_lists import split_lists
from uqcore.data.tables.finding_names import means_no_finding
from uqcore.data.tables.marks import ABSENT, NOT_A_MARK, PRESENT, UNCERTAIN, read_marks
from uqcore.errors import UserError, unknown
from uqcore.notices import Notice
from uqcore.tasks import FINDINGS_TASK

UNCERTAIN_POLICIES = {"ignore": UNCERTAIN, "present": PRESENT, "absent": ABSENT}


@dataclass(frozen=True)
class Findings:
    """The findings of each row of a table."""

    marks: pd.DataFrame
    """A column for each finding. A mark that is still UNCERTAIN is to be ignored."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.marks.columns)

    @property
    def labels(self) -> "pd.Series":
        """For each row, a tuple of the indices of the findings that are present."""
        return self._indices_of(PRESENT)

    @property
    def ignored(self) -> "pd.Series":
        """For each row, a tuple of the indices of the findings whose truth is not known."""
        return self._indices_of(UNCERTAIN)

    def select(self, names: Sequence[str]) -> "Findings":
        """These findings, in this order. One that the table never names is absent throughout."""
        return Findings(self.marks.reindex(columns=list(names), fill_value=ABSENT))

    def source(
        self,
        name: str,
        rows: pd.DataFrame,
        pixels: Pixels | None,
        columns: pd.DataFrame | None = None,
    ) -> Source:
        """As `labelled_source`, for `rows` that are among the table's and need no `label`."""
        if not self.names:
            summary = f"No case of {name} has a finding"
            remedy = "Name the right columns with --label-column."
            raise UserError(Notice("no-findings", summary, remedy, option="label_column"))
        rows = rows.reindex(columns=["image", "patient", "split"], fill_value="")
        kept = Findings(self.marks.loc[rows.index])
        cases = rows.assign(labels=kept.labels, patient=unify_spelling(rows["patient"]))
        if (kept.marks.to_numpy() == UNCERTAIN).any():
            cases["ignored"] = kept.ignored
        columns = pd.DataFrame(index=rows.index) if columns is None else columns
        cases = cases.sort_values("image")
        return Source(name, self.names, cases, columns, pixels, task=FINDINGS_TASK)

    def _indices_of(self, mark: int) -> "pd.Series":
        rows, findings = np.nonzero(self.marks.to_numpy() == mark)
        bounds = np.searchsorted(rows, np.arange(len(self.marks) + 1)).tolist()
        indices = findings.tolist()
        tuples = [tuple(indices[a:b]) for a, b in pairwise(bounds)]
        return pd.Series(tuples, self.marks.index, dtype=object)


def findings_in_columns(cells: pd.DataFrame, title: str, uncertain: str | None) -> Findings:
    """A finding for each column, in their order, less one such as 'No Finding'. Blank is absent."""
    names = [name for name in cells.columns if not means_no_finding(name)]
    marks = pd.DataFrame({name: read_marks(cells[name]) for name in names}, cells.index)
    for row, name in _first_cell(marks, NOT_A_MARK):
        raise UserError(
            f"Row {row} of {title} has '{cells[name][row]}' in '{name}'. Write 1, 0 or, if it is "
            "uncertain, -1 there, or name the findings' columns with --label-column A,B,C."
        )
    for row, name in _first_cell(marks, UNCERTAIN):
        example = f"'{cells[name][row]}' for {name} in row {row}"
        marks = settle(marks, uncertain, f"{title} has uncertain marks", example)
    return Findings(marks)


def findings_in_lists(cells: "pd.Series[str]", title: str, uncertain: str | None) -> Findings:
    """The findings that the cells list, sorted by name. 'Effusion?' is uncertain.

    Where other rows say 'No Finding' in words, a blank row has no label and is left out.
    """
    codes, texts = pd.factorize(cells)
    lists = split_lists(list(texts))
    entries = np.repeat(np.arange(len(texts)), list(map(len, lists)))
    written = _without_slips([entry for entries_of_cell in lists for entry in entries_of_cell])
    bare = [entry.strip("? ") or entry for entry in written]
    # Weighted by rows, so that the commonest spelling names the finding.
    weights = np.bincount(codes, minlength=len(texts))[entries]
    repeated = np.repeat(np.array(bare, dtype=object), weights)
    spelling = dict(zip(repeated, unify_spelling(repeated), strict=True))
    names = sorted({n for n in spelling.values() if not means_no_finding(n)}, key=natural_order)
    check_table(title, cells=len(cells) * len(names))
    place = {name: k for k, name in enumerate(names)}
    grid: NDArray[np.int8] = np.full((len(texts), len(names)), ABSENT, np.int8)
    for cell, entry, name in zip(entries, written, bare, strict=True):
        if spelling[name] in place:
            grid[cell, place[spelling[name]]] = PRESENT if entry == name else UNCERTAIN
    marks = pd.DataFrame(grid[codes], cells.index, names)
    if (~grid.any(axis=1) & (texts != "")).any():
        marks = marks[cells != ""]
    for row, _ in _first_cell(marks, UNCERTAIN):
        example = f"'{cells[row]}' in row {row}"
        marks = settle(marks, uncertain, f"{title} has uncertain findings", example)
    return Findings(marks)


def _without_slips(entries: list[str]) -> list[str]:
    """'Effusion.' or full-width letters as 'Effusion', where that is an entry too."""
    known = {entry.casefold() for entry in entries}
    plain = (unicodedata.normalize("NFKC", entry).rstrip(".。") for entry in entries)
    return [
        new if new.casefold() in known else old for old, new in zip(entries, plain, strict=True)
    ]


def check_policy(uncertain: str | None) -> None:
    if uncertain is not None and uncertain not in UNCERTAIN_POLICIES:
        raise unknown("--uncertain", uncertain, UNCERTAIN_POLICIES)


def settle(marks: pd.DataFrame, uncertain: str | None, cause: str, example: str) -> pd.DataFrame:
    """The marks with the uncertain ones as `--uncertain` says. Without it, the user is asked."""
    check_policy(uncertain)
    doubtful = marks == UNCERTAIN
    if uncertain is None:
        summary = f"{cause} ({doubtful.to_numpy().sum():,} in all, such as {example})"
        remedy = (
            "Say what they mean: --uncertain ignore leaves each out of fitting and of the figures, "
            "and --uncertain present or --uncertain absent counts it so."
        )
        raise UserError(Notice("uncertain-marks", summary, remedy, option="uncertain"))
    return marks.mask(doubtful, UNCERTAIN_POLICIES[uncertain]).astype(np.int8)


def _first_cell(marks: pd.DataFrame, mark: int) -> list[tuple[int, str]]:
    """The row and the column of the first such mark, if there is one."""
    places = np.argwhere(marks.to_numpy() == mark)[:1]
    return [(marks.index[row], marks.columns[column]) for row, column in places]
