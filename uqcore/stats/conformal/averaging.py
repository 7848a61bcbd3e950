"""Every figure as a mean over halvings of one pool, with a range that counts each unit once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from uqcore.stats.arrays import Floats, Ints, Targets
from uqcore.stats.conformal.false_alarms import FalseAlarms, false_alarms
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases, make_contiguous
from uqcore.stats.conformal.ladders import Ladder
from uqcore.stats.conformal.resampling import Draw, Spread, in_batches
from uqcore.stats.conformal.set_summary import SetSummary, coverage_by, summarise
from uqcore.stats.inference.intervals import Estimate


@dataclass(frozen=True)
class Retests:
    """A pool's cases, each tested once in every halving: either half calibrates the other."""

    rows: Ints
    """Which case of the pool each entry is."""
    p: Floats
    halves: Ints
    """Which test half it is from, counted over all the halvings."""
    repeats: int

    @classmethod
    def of(
        cls, guarantee: Guarantee, pool: ScoredCases, halvings: Iterable[Draw], alphas: Floats
    ) -> "Retests":
        draws = [draw for halving in halvings for draw in (halving, halving[::-1])]
        rows = [np.flatnonzero(testing) for _, testing in draws]
        ladder = Ladder(guarantee, pool, pool, alphas)
        batches = in_batches(draws, pool.scores.size)
        on_rungs = chain.from_iterable(ladder.p_values(calibrating) for calibrating, _ in batches)
        p = np.concatenate(
            [
                each.take(ladder.rungs.take(r, axis=0))
                for each, r in zip(on_rungs, rows, strict=True)
            ]
        )
        p = make_contiguous(p) if guarantee.contiguous else p
        halves = np.repeat(np.arange(len(draws)), [len(half) for half in rows])
        return cls(np.concatenate(rows), p, halves, len(draws) // 2)

    def summary(
        self, targets: Targets, units: Ints, probabilities: Floats, alphas: Floats
    ) -> SetSummary:
        """The arguments are the pool's. A unit's own figure is its mean over the halvings."""
        rows = self.rows
        means = summarise(
            self.p, targets[rows], units[rows], probabilities[rows], alphas, repeats=self.repeats
        )
        ordered = np.sort(np.pad(self.p, ((0, 0), (0, 1))), axis=1)
        any_label, several = (
            coverage_by(self.halves, 2 * self.repeats, ordered[:, k], units[rows], alphas)[1].value
            for k in (-1, -2)  # A set holds s labels while its s-th largest p-value exceeds α.
        )
        return replace(
            means,
            empty=holding(means.empty, Spread.of(1 - any_label)),
            single=holding(means.single, Spread.of(any_label - several)),
            larger=holding(means.larger, Spread.of(several)),
        )

    def false_alarms(self, targets: Targets, units: Ints, alphas: Floats) -> FalseAlarms:
        def among(entries: slice) -> FalseAlarms:
            rows = self.rows[entries]
            return false_alarms(self.p[entries], targets[rows], units[rows], alphas)

        means, each = among(slice(None)), [among(half) for half in self._slices()]
        overall = Spread.of(np.array([half.overall.value for half in each]))
        by_finding = Spread.of(np.array([half.by_finding.value for half in each]))
        return replace(
            means,
            overall=holding(means.overall, overall),
            by_finding=holding(means.by_finding, by_finding),
        )

    def _slices(self) -> Iterator[slice]:
        edges = np.searchsorted(self.halves, np.arange(2 * self.repeats + 1))
        return map(slice, edges[:-1], edges[1:])


def holding(estimate: Estimate, spread: Spread) -> Estimate:
    """The estimate, its range stretched to hold the spread over halvings.

    An interval over units takes the thresholds as given, and these figures move with them.
    """
    low, high = np.fmin(estimate.low, spread.low), np.fmax(estimate.high, spread.high)
    return Estimate(estimate.value, low, high)
