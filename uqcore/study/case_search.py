"""Finding held-out cases by their sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from uqcore.stats.arrays import Bools, Ints, distinct_rows
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.confusion import with_likeliest
from uqcore.study.first_views.lookup import stored_result
from uqcore.study.partition import Partition
from uqcore.study.results.export import identities, joined_names

ORDERS = ("uncertain", "wrong", "name")
BY_DISAGREEMENT = "disagreement"
"""An order for cases that have rivals."""
SIZES = ("0", "1", "2", "3+")
FALSE_ALARM, UNCERTAIN = "false-alarm", "uncertain"
"""Outcomes that only findings have, beside `missed` and `covered`."""
NO_FINDING = "(none)"
"""In place of a true finding's name."""
EMPTY_SET, OTHER_SETS = "empty", "other"
_MIN_COLUMNS, _MAX_COLUMNS = 8, 36


@dataclass(frozen=True)
class Filter:
    """Which cases to list, and in what order. An empty field lets every case through."""

    truth: str = ""
    holds: str = ""
    size: str = ""
    outcome: str = ""
    patient: str = ""
    file: str = ""
    exactly: str = ""
    """A key of `Crosstab.keys`."""
    order: str = ORDERS[0]
    likeliest: str = ""
    """A class, or for findings a `cell_key` of the confusion matrix."""
    fate: str = ""
    """A key of a decision's `FATES`. `Cases.find` is given its cases as `among`."""


@dataclass(frozen=True)
class Crosstab:
    """True class against the commonest sets."""

    keys: list[str]
    counts: Ints
    missed: Ints


def labels_of(key: str) -> list[int]:
    return [int(part) for part in key.split(".") if part.isascii() and part.isdigit()]


class Cases:
    """The held-out cases at one α. Rows number the pool.

    With `rivals`, `find` keeps only the cases on which some rival's set differs.
    """

    def __init__(
        self, sets: PredictionSets, alpha: float, rivals: Sequence[PredictionSets] = ()
    ) -> None:
        self.rivals = [Cases(rival, alpha) for rival in rivals]
        self.sets, self.classes, self.alpha = sets, sets.info.classes, alpha
        others = [rival.scope for rival in rivals]
        self.scope = sets.scope.under(alpha, others) if sets.scope and all(others) else None

    @property
    def pool(self) -> Partition:
        return self.sets.pool

    @cached_property
    def inside(self) -> Bools:
        return self.sets.p_values > self.alpha

    @cached_property
    def sizes(self) -> Ints:
        return np.count_nonzero(self.inside, axis=1)

    @cached_property
    def missed(self) -> Bools:
        return np.asarray((self.pool.truth & ~self.inside).any(axis=1))

    @cached_property
    def _columns(self) -> tuple[list[str], Ints]:
        first, kinds = distinct_rows(self.inside)
        max_columns = int(np.clip(len(self.classes) + 3, _MIN_COLUMNS, _MAX_COLUMNS))
        counts = np.bincount(kinds[self.pool.measured], minlength=len(first))
        common = [kind for kind in np.argsort(-counts, kind="stable")[:max_columns] if counts[kind]]
        labels = {kind: np.flatnonzero(self.inside[first[kind]]).tolist() for kind in common}
        common.sort(key=lambda kind: (len(labels[kind]), labels[kind]))
        column = np.full(len(first), len(common))
        column[common] = np.arange(len(common))
        keys = [".".join(map(str, labels[kind])) or EMPTY_SET for kind in common]
        if np.count_nonzero(counts) > max_columns:
            keys.append(OTHER_SETS)
        return keys, column[kinds]

    @stored_result
    def crosstab(self) -> Crosstab:
        keys, column = self._columns
        rows, labels = np.nonzero(self.pool.truth & self.pool.measured[:, None])
        cells, shape = labels * len(keys) + column[rows], (len(self.classes), len(keys))
        counts, missed = (
            np.bincount(counted, minlength=shape[0] * shape[1]).reshape(shape)
            for counted in (cells, cells[~self.inside[rows, labels]])
        )
        return Crosstab(keys, counts, missed)

    @stored_result
    def flag_counts(self) -> Ints:
        """(findings, 5): the measured cases with it, flagged, missed, false alarms, uncertain."""
        pool, rows = self.pool, self.pool.measured
        inside, truth, absent = self.inside[rows], pool.truth[rows], pool.targets[rows] == 0
        kinds = truth, truth & inside, truth & ~inside, absent & inside, pool.ignored[rows]
        return np.stack([marks.sum(axis=0) for marks in kinds], axis=1)

    @cached_property
    def _differing_labels(self) -> Ints:
        differing = [rival.inside != self.inside for rival in self.rivals]
        return np.asarray(np.count_nonzero(differing, axis=(0, 2)))

    @stored_result
    def find(
        self, wanted: Filter, including: int | None = None, among: Bools | None = None
    ) -> Ints:
        """The rows that fit, in order. The row `including` is sorted in even if it does not fit."""
        keep, cases = self.pool.measured.copy(), self.pool.cases
        if among is not None:
            keep &= among
        if self.rivals:
            keep &= self._differing_labels > 0
        if wanted.truth or wanted.outcome:
            keep &= self._with_truth_and_outcome(wanted)
        if wanted.holds:
            keep &= self.inside[:, self.classes.index(wanted.holds)]
        if wanted.likeliest:
            keep &= with_likeliest(self.sets, wanted.likeliest)
        if wanted.size:
            keep &= np.minimum(self.sizes, len(SIZES) - 1) == SIZES.index(wanted.size)
        if wanted.patient:
            # Patient 12 is not patient 112, so a whole id wins over a part of one.
            whole = (cases["patient"].str.lower() == wanted.patient.lower()).to_numpy()
            keep &= whole if whole.any() else _holding(cases["patient"], wanted.patient)
        if wanted.file:
            keep &= _holding(cases["image"], wanted.file)
        if wanted.exactly:
            keep &= self._with_set(wanted.exactly)
        if including is not None:
            keep[including] = True
        return self._sorted(np.flatnonzero(keep), wanted.order)

    def _with_truth_and_outcome(self, wanted: Filter) -> Bools:
        """The cases of a true label and an outcome, which is that of any label that is named."""

        def any_of(marks: Bools, name: str) -> Bools:
            named = name in self.classes
            return np.asarray(marks[:, self.classes.index(name)] if named else marks.any(axis=1))

        truth, keep = self.pool.truth, np.ones(len(self.pool), dtype=bool)
        if wanted.truth in self.classes and wanted.outcome != UNCERTAIN:
            keep &= any_of(truth, wanted.truth)
        elif wanted.truth and wanted.truth not in self.classes:
            keep &= ~truth.any(axis=1)
        if wanted.outcome == UNCERTAIN:
            return keep & any_of(self.pool.ignored, wanted.truth)
        if wanted.outcome == FALSE_ALARM:
            return keep & any_of(self.inside & (self.pool.targets == 0), wanted.holds)
        if wanted.outcome:
            missed = any_of(truth & ~self.inside, wanted.truth)
            return keep & truth.any(axis=1) & (missed == (wanted.outcome == "missed"))
        return keep

    def _with_set(self, key: str) -> Bools:
        if key == OTHER_SETS:
            keys, column = self._columns
            return np.asarray(column == len([name for name in keys if name != OTHER_SETS]))
        marks = np.isin(np.arange(len(self.classes)), labels_of(key))
        return np.asarray((self.inside == marks).all(axis=1))

    def _sorted(self, rows: Ints, order: str) -> Ints:
        if order == "name":
            return rows[np.asarray(self.pool.cases["image"].iloc[rows].argsort())]
        if order == BY_DISAGREEMENT:
            split = np.any([rival.missed != self.missed for rival in self.rivals], axis=0)
            return rows[np.lexsort([-self._differing_labels[rows], ~split[rows]])]
        log_probabilities = self.sets.head.log_probabilities
        if order == "wrong":
            errors = self.sets.info.task.boldest_error(log_probabilities, self.pool.targets)
            return rows[np.argsort(-errors[rows], kind="stable")]
        return rows[np.argsort((self.sets.confidence - 2 * self.sizes)[rows], kind="stable")]

    def table(self, rows: Ints) -> pd.DataFrame:
        log_probabilities = self.sets.head.log_probabilities[rows]
        listed = identities(self.pool.cases.iloc[rows]).assign(
            label=joined_names(self.pool.truth[rows], self.classes),
            set=joined_names(self.inside[rows], self.classes),
            set_size=self.sizes[rows],
            missed=self.missed[rows],
            likeliest=np.array(self.classes)[log_probabilities.argmax(axis=1)],
            probability=self.sets.confidence[rows],
        )
        if self.pool.ignored.any():
            listed = listed.assign(uncertain=joined_names(self.pool.ignored[rows], self.classes))
        return listed.assign(synthetic=True) if self.sets.info.synthetic else listed


def _holding(texts: "pd.Series[str]", part: str) -> Bools:
    return texts.str.contains(part, case=False, regex=False).to_numpy(dtype=bool)


def disagreements(models: list[PredictionSets], alpha: float) -> Ints:
    """Cases whose sets differ. First those that one model misses and another does not."""
    return Cases(models[0], alpha, models[1:]).find(Filter(order=BY_DISAGREEMENT))
