"""One head's prediction sets for a study's held-out cases."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from uqcore.stats.arrays import Bools, Floats, as_alphas
from uqcore.stats.conformal.averaging import Retests
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.conformal.false_alarms import FalseAlarms, false_alarms
from uqcore.stats.conformal.resampling import (
    MAX_DRAWS,
    Draw,
    Replays,
    Spread,
    both_halves,
    halvings,
    one_pool,
    replay,
)
from uqcore.stats.conformal.set_summary import SetSummary, summarise
from uqcore.stats.conformal.tail_probability import units_needed
from uqcore.stats.inference.bootstrap import metric_interval, replicates
from uqcore.stats.inference.intervals import Z
from uqcore.stats.metrics.evaluation import metrics_of, point_metrics
from uqcore.stats.metrics.predictions import Predictions
from uqcore.study.conformal.evidence import CountedPValues
from uqcore.study.conformal.figures import Figures, Halvings, Headline
from uqcore.study.first_views.lookup import stored_property, stored_result

_SCORES_TO_REPLAY = 10_000_000
"""Draws times scores: what a page can wait for."""
_SCORES_TO_RETEST = 400_000
"""Halvings times scores, for the figures that need every p-value of every halving."""
_MIN_HALVINGS = 20
_MIN_RESAMPLES = 30


class PredictionSets(CountedPValues):
    """One head's p-values, with the figures that follow from them and their resamples."""

    @stored_property
    def metrics(self) -> dict[str, float]:
        """The value of each metric that the study holds."""
        return self.head.metrics

    def metric(self, name: str) -> tuple[float, float, float]:
        """A metric's value and its 95% interval."""
        value, resampled = self.resampled_metric(name)
        return value, *metric_interval(name, value, resampled, self.info.widening)

    @stored_result
    def resampled_metric(self, name: str) -> tuple[float, Floats]:
        """A metric's value, and its value in each resample."""
        if name == "auprc" and self.positive == self.info.classes[0]:
            return self._first_class_auprc
        return self.head.metrics[name], self.head.replicates[name]

    @cached_property
    def _first_class_auprc(self) -> tuple[float, Floats]:
        """A study of two classes stores only the second's."""
        rows, count = self.pool.measured, len(self.head.replicates["auprc"])
        labels = self.pool.truth[rows].argmax(axis=1)
        predictions = Predictions(self.head.log_probabilities[rows], labels, positive=0)
        evaluator = partial(metrics_of, predictions, ["auprc"])
        units = pd.factorize(self.pool.units[rows])[0]
        [resampled] = replicates([evaluator], units, resamples=count, seed=self.info.seed)
        return point_metrics(evaluator, len(labels))["auprc"], resampled["auprc"]

    @stored_property
    def figures(self) -> Figures:
        """The figures along the grid of α that the slider offers."""
        return Figures(self.fixed, self._halvings(ALPHA_GRID, None), self.false_alarms(ALPHA_GRID))

    @stored_property
    def fixed(self) -> SetSummary:
        return self._summary(ALPHA_GRID)

    def at(self, alpha: float, halving_count: int | None = None) -> Figures:
        alphas = as_alphas(alpha)
        over_halvings = self._halvings(alphas, halving_count)
        return Figures(self._summary(alphas), over_halvings, self.false_alarms(alphas))

    @stored_property
    def headline(self) -> Headline:
        """What a reader is shown, along the slider's grid."""
        return self.headline_of(self.figures)

    def headline_of(self, figures: Figures) -> Headline:
        pool, means, alphas = self.pool, figures.halvings, figures.fixed.alphas
        aims = 1 - np.array([self.levels(alpha) for alpha in alphas]).T
        if not means:
            return Headline(figures.fixed, figures.false_alarms, aims)
        count = max(1, min(means.count // 2, _SCORES_TO_RETEST // self.scored.scores.size))
        draws = halvings(pool.cases["group"].to_numpy(), count, self.info.seed)
        retests = Retests.of(self.guarantee, self.scored, draws, alphas)
        probabilities = np.exp(self.head.log_probabilities)
        pooled = retests.summary(pool.targets, pool.units, probabilities, alphas)
        alarms = figures.false_alarms and retests.false_alarms(pool.targets, pool.units, alphas)
        return Headline(means.in_summary(pooled), alarms, aims, means.count, retests)

    def false_alarms(self, alphas: Floats, rows: Bools | None = None) -> FalseAlarms | None:
        """Those of the test cases, or of these rows of the pool. Only findings have any."""
        if not self.info.task.multi_label:
            return None
        p, rows = (self.test_p, self.pool.test) if rows is None else (self.p_values[rows], rows)
        return false_alarms(
            p, self.pool.targets[rows], self.pool.units[rows], alphas, self.info.widening
        )

    def _summary(self, alphas: Floats) -> SetSummary:
        pool, test = self.pool, self.pool.test
        probabilities = np.exp(self.head.log_probabilities[test])
        summary = summarise(
            self.test_p,
            pool.targets[test],
            pool.units[test],
            probabilities,
            alphas,
            self.info.widening,
        )
        if not pool.out_of_fold or self.scored.scores.size * _MIN_RESAMPLES > _SCORES_TO_REPLAY:
            return summary
        # A new image is scored by every fold's head. Where few cases leave those far apart, its
        # set is smaller than a stored case's, by less than the threshold's own spread.
        spread = Z * self.resample(alphas).set_size.std(axis=0)
        size = summary.set_size.at_least(spread, 0, len(self.info.classes))
        # The share of sets of some size moves by no more than their mean size does.
        empty, single, larger = (
            share.at_least(spread, 0, 1)
            for share in (summary.empty, summary.single, summary.larger)
        )
        return replace(summary, set_size=size, empty=empty, single=single, larger=larger)

    def _halvings(self, alphas: Floats, count: int | None) -> Halvings | None:
        pool = self.pool
        if count is None:
            count = min(MAX_DRAWS, _SCORES_TO_REPLAY // self.scored.scores.size)
            count = count if count >= _MIN_HALVINGS else 0
        # A validation's two halves are from different places, and must not be mixed.
        # With folds every unit calibrates, which no halving describes.
        if not count or not pool.measured.all() or pool.out_of_fold:
            return None
        draws = halvings(pool.cases["group"].to_numpy(), count, self.info.seed)
        replays = replay(self.guarantee, self.scored, self.scored, draws, alphas)
        spreads = map(Spread.of, (replays.coverage, replays.set_size, replays.class_coverage))
        return Halvings(count, *spreads)

    @stored_property
    def resampled(self) -> Replays:
        """Bootstrap figures along the grid. Studies of the same cases share the draws."""
        return self.resample(ALPHA_GRID)

    @cached_property
    def _replays(self) -> dict[bytes, Replays]:
        return {}

    def resample(self, alphas: Floats) -> Replays:
        if (key := alphas.tobytes()) not in self._replays:
            self._replays[key] = self._resample(alphas)
        return self._replays[key]

    def _resample(self, alphas: Floats) -> Replays:
        test, draws = self.tested, self.bootstrap_draws()
        return replay(self.guarantee, self.calibrating, test, draws, alphas, self.site_scores)

    def bootstrap_draws(self) -> Iterator[Draw]:
        """Resamples of the calibration and the test cases, alike for studies of the same cases."""
        test = self.tested
        count = int(np.clip(_SCORES_TO_REPLAY // test.scores.size, _MIN_RESAMPLES, MAX_DRAWS))
        if self.pool.out_of_fold:
            return one_pool(test.units, count, self.info.seed)
        return both_halves(self.calibrating.units, test.units, count, self.info.seed)

    @stored_property
    def resampled_means(self) -> Replays:
        return self.resample_means(ALPHA_GRID)

    def resample_means(self, alphas: Floats) -> Replays:
        """Bootstrap figures for means over halvings, in which every unit plays both roles."""
        count = int(
            np.clip(_SCORES_TO_REPLAY // self.scored.scores.size, _MIN_RESAMPLES, MAX_DRAWS)
        )
        pools = one_pool(self.pool.units, count, self.info.seed)
        draws = ((drawn / 2, drawn) for drawn, _ in pools)  # Only half of them ever calibrate.
        return replay(self.guarantee, self.scored, self.scored, draws, alphas)


def too_few(
    sets: PredictionSets, alpha: float, subgroup: int | None = None
) -> dict[str, tuple[int, int]]:
    """Labels that are in every set for lack of calibration units: how many they have, and need."""
    rows = zip(sets.info.classes, sets.evidence(subgroup), sets.levels(alpha), strict=True)
    needed = partial(units_needed, confidence=sets.guarantee.confidence)
    wants = {name: (int(has), needed(max(level, 1e-9))) for name, has, level in rows}
    return {name: (has, needs) for name, (has, needs) in wants.items() if has < needs}
