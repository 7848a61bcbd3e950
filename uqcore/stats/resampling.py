"""Coverage and set size again and again, with the calibration and test cases drawn afresh."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from uqcore.stats.arrays import DECIMALS, Bools, Floats, Ints, recount
from uqcore.stats.curves import weight_past
from uqcore.stats.guarantees import Promise, Scored, cells_of, without_gaps
from uqcore.stats.ranks import count_below

Draw = tuple[Floats, Floats]
"""How often each case is in the calibration set, and in the test set. Units are drawn whole."""

MOST_DRAWS = 200


@dataclass(frozen=True)
class Replays:
    """The first axis runs along draws, the last along α."""

    coverage: Floats
    set_size: Floats
    class_coverage: Floats


@dataclass(frozen=True)
class Spread:
    """The mean over draws, and the range that holds 95% of them."""

    mean: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> "Spread":
        """NaN marks a draw that had nothing to measure."""
        counts = (~np.isnan(values)).sum(axis=0)
        ordered, last = np.sort(values, axis=0), np.maximum(counts - 1, 0)
        low, high = (
            np.take_along_axis(ordered, np.rint(share * last).astype(int)[None], axis=0)[0]
            for share in (0.025, 0.975)
        )
        return cls(np.nansum(values, axis=0) / np.where(counts, counts, np.nan), low, high)


def halvings(groups: Ints, count: int, seed: int) -> Iterator[Draw]:
    """Random halves of one pool, never dividing a group."""
    rng = np.random.default_rng([seed % 2**63, 1])
    codes, _, size = recount(groups)
    for _ in range(count):
        calibrating = (rng.permutation(size) < (size + 1) // 2)[codes].astype(np.float64)
        yield calibrating, 1 - calibrating


def both_halves(calibration_units: Ints, test_units: Ints, count: int, seed: int) -> Iterator[Draw]:
    """A bootstrap of each half."""
    rng = np.random.default_rng([seed % 2**63, 2])
    halves = [recount(calibration_units), recount(test_units)]
    for _ in range(count):
        first, second = (
            np.bincount(rng.integers(size, size=size), minlength=size)[codes].astype(np.float64)
            for codes, _, size in halves
        )
        yield first, second


def replay(
    promise: Promise, calibration: Scored, test: Scored, draws: Iterable[Draw], alphas: Floats
) -> Replays:
    """`alphas` ascend. Scores are ranked once; a draw then only reweights the evidence."""
    ladder = _Ladder(promise, calibration, test)
    classes = test.scores.shape[1]
    rows, labels = np.nonzero(test.truth)
    shares = recount(test.units)[1]
    label_shares = recount(test.units[rows])[1]
    class_shares = recount(test.units[rows] * classes + labels)[1]

    def mean(steps: Ints, weights: Floats, strata: Ints | None = None, count: int = 1) -> Floats:
        total = np.bincount(strata, weights, count) if strata is not None else weights.sum()[None]
        past = weight_past(steps, weights, len(alphas), strata, count)
        return np.asarray(past / np.where(total > 0, total, np.nan)[:, None])

    coverage, set_size, class_coverage = [], [], []
    true_rungs = ladder.rungs[rows, labels]
    for calibrating, testing in draws:
        steps = np.searchsorted(alphas, ladder.p_values(calibrating), side="left")
        if promise.unbroken:
            steps = without_gaps(steps[ladder.rungs])
            true_steps, sizes = steps[rows, labels], mean(steps, testing * shares)
        else:  # Labels on one rung leave their sets together, so they are weighed together.
            true_steps = steps[true_rungs]
            sizes = classes * mean(steps, ladder.load(testing * shares))
        coverage.append(mean(true_steps, testing[rows] * label_shares)[0])
        set_size.append(sizes[0])
        class_coverage.append(mean(true_steps, testing[rows] * class_shares, labels, classes))
    return Replays(np.array(coverage), np.array(set_size), np.array(class_coverage))


class _Ladder:
    """Every p-value that a calibration set can give, and which of them each test score gets."""

    def __init__(self, promise: Promise, calibration: Scored, test: Scored) -> None:
        self.rungs = np.empty(test.scores.shape, dtype=np.int64)
        self._strata: list[tuple[Ints, Floats, float]] = []
        start = 0
        for stratum in promise.strata(calibration, test.subgroups):
            order = np.argsort(-stratum.scores)
            evidence = stratum.rows[order]
            here: Bools = test.subgroups == stratum.subgroup
            cells = cells_of(np.flatnonzero(here), stratum.labels, test.scores.shape)
            smaller = count_below(stratum.scores[order[::-1]], test.scores[cells])
            self.rungs[cells] = start + len(evidence) - smaller
            self._strata.append((evidence, recount(calibration.units[evidence])[1], stratum.level))
            start += len(evidence) + 1
        self._height, self._shape = start, test.scores.shape

    def load(self, weights: Floats) -> Floats:
        """The weight on each rung, where every label of a test case has that case's weight."""
        return np.asarray(self._labels_on_rungs @ weights)

    @cached_property
    def _labels_on_rungs(self) -> csc_array:
        cases, labels = self._shape
        starts = np.arange(cases + 1) * labels
        entries = np.ones(self.rungs.size), self.rungs.ravel(), starts
        return csc_array(entries, shape=(self._height, cases))

    def p_values(self, weights: Floats) -> Floats:
        parts = []
        for evidence, shares, level in self._strata:
            tail = np.cumsum(np.append(1.0, weights[evidence] * shares))
            p = np.round(tail / np.rint(tail[-1]), DECIMALS)
            parts.append(np.where(p > level, 1.0, p))
        return np.concatenate(parts)
