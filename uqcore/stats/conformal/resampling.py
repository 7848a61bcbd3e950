"""Coverage and set size over many draws of the calibration and test cases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from uqcore.stats.arrays import Floats, Ints, unit_weights
from uqcore.stats.conformal.curves import weight_past
from uqcore.stats.conformal.guarantees import (
    Guarantee,
    ScoredCases,
    make_contiguous,
)
from uqcore.stats.conformal.ladders import ladder_of
from uqcore.stats.conformal.ranks import count_below

Draw = tuple[Floats, Floats]
"""How often each case is in the calibration set, and in the test set. Units are drawn whole."""

MAX_DRAWS = 200
_SCORES_IN_A_BATCH = 2**18


@dataclass(frozen=True)
class Replays:
    """Coverage and set size in each draw. The first axis runs along draws, the last along α."""

    coverage: Floats
    set_size: Floats
    class_coverage: Floats


@dataclass(frozen=True)
class Spread:
    """The mean over draws, and a range that holds the mean and 95% of them."""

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
        mean = np.nansum(values, axis=0) / np.where(counts, counts, np.nan)
        # A few far draws can pull the mean outside the range of all the others.
        return cls(mean, np.minimum(low, mean), np.maximum(high, mean))


def halvings(groups: Ints, count: int, seed: int) -> Iterator[Draw]:
    """Random halves of one pool, never dividing a group."""
    rng = np.random.default_rng([seed % 2**63, 1])
    codes, _, size = unit_weights(groups)
    for _ in range(count):
        calibrating = (rng.permutation(size) < (size + 1) // 2)[codes].astype(np.float64)
        yield calibrating, 1 - calibrating


def both_halves(calibration_units: Ints, test_units: Ints, count: int, seed: int) -> Iterator[Draw]:
    """Bootstrap draws of the calibration units and of the test units."""
    rng = np.random.default_rng([seed % 2**63, 2])
    halves = [unit_weights(calibration_units), unit_weights(test_units)]
    for _ in range(count):
        first, second = (
            np.bincount(rng.integers(size, size=size), minlength=size)[codes].astype(np.float64)
            for codes, _, size in halves
        )
        yield first, second


def one_pool(units: Ints, count: int, seed: int) -> Iterator[Draw]:
    """Bootstrap draws of units that both calibrate and are tested, as in cross-validation."""
    for drawn, _ in both_halves(units, units[:1], count, seed):
        yield drawn, drawn


def replay(
    guarantee: Guarantee,
    calibration: ScoredCases,
    test: ScoredCases,
    draws: Iterable[Draw],
    alphas: Floats,
    fold_scores: Floats | None = None,
) -> Replays:
    """The figures of each draw, calibrated afresh. `alphas` must ascend.

    Scores are ranked once, and a draw then only reweights the calibration cases. With the test
    cases' `fold_scores`, under each fold's head, the sets are cross-conformal.
    """
    ladder = ladder_of(guarantee, calibration, test, alphas, fold_scores)
    classes = test.scores.shape[1]
    rows, labels = np.nonzero(test.truth)
    shares = unit_weights(test.units)[1]
    label_shares = unit_weights(test.units[rows])[1]
    class_shares = unit_weights(test.units[rows] * classes + labels)[1]

    def mean(steps: Ints, weights: Floats, strata: Ints | None = None, count: int = 1) -> Floats:
        """(draws, strata, alphas): the weighted mean of the p-values above each α."""
        drawn, cases = weights.shape
        groups = (count * np.arange(drawn)[:, None] + (0 if strata is None else strata)).ravel()
        if strata is None:
            groups, total = np.repeat(groups, cases), weights.sum(axis=1)
        else:
            total = np.bincount(groups, weights.ravel(), drawn * count)
        steps = steps.reshape(drawn * cases, *steps.shape[2:])
        by_group = groups if len(total) > 1 else None
        past = weight_past(steps, weights.ravel(), len(alphas), by_group, len(total))
        shares = past / np.where(total > 0, total, np.nan)[:, None]
        return np.asarray(shares.reshape(drawn, count, len(alphas)))

    coverage, set_size, class_coverage = [], [], []
    true_rungs = ladder.rungs[rows, labels]
    for calibrating, testing in in_batches(draws, test.scores.size + calibration.scores.size):
        steps = count_below(alphas, ladder.p_values(calibrating))
        if guarantee.contiguous:
            steps = make_contiguous(steps.take(ladder.rungs, axis=1))
            true_steps, sizes = steps[:, rows, labels], mean(steps, testing * shares)
        else:  # Labels on one rung leave their sets together, so they are weighed together.
            true_steps = steps.take(true_rungs, axis=1)
            sizes = classes * mean(steps, ladder.load(testing * shares))
        tested = testing.take(rows, axis=1)
        coverage.append(mean(true_steps, tested * label_shares)[:, 0])
        set_size.append(sizes[:, 0])
        class_coverage.append(mean(true_steps, tested * class_shares, labels, classes))
    return Replays(*map(np.concatenate, (coverage, set_size, class_coverage)))


def in_batches(draws: Iterable[Draw], scores: int) -> Iterator[Draw]:
    """The draws as (draws, cases) arrays: the fewer the `scores`, the more draws at once."""
    remaining = iter(draws)
    while batch := list(islice(remaining, max(1, _SCORES_IN_A_BATCH // max(1, scores)))):
        calibrating, testing = map(np.array, zip(*batch, strict=True))
        yield calibrating, testing
