"""One head's scores and p-values, for held-out cases and for new images."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.conformal.cross_conformal import mean_over_folds
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.conformal.scores import SCORES
from uqcore.store.records import Head, StudyInfo
from uqcore.study.conformal.set_options import SetOptions
from uqcore.study.first_views.lookup import Scope, stored_result
from uqcore.study.partition import Partition


class PValues:
    """The p-values of one head under one `SetOptions`, computed on first use.

    The pool and the head may be given as functions, which a stored result spares calling.
    """

    def __init__(
        self,
        info: StudyInfo,
        pool: Partition | Callable[[], Partition],
        calibration: str,
        head: Head | Callable[[], Head],
        set_options: SetOptions,
        subgroups: Ints | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.info, self._pool, self.calibration, self._head = info, pool, calibration, head
        self.set_options, self.guarantee = set_options, set_options.guarantee(info)
        self.positive = set_options.positive_class(info)
        self._subgroups, self.scope = subgroups, scope

    @property
    def pool(self) -> Partition:
        return self._pool() if callable(self._pool) else self._pool

    @property
    def head(self) -> Head:
        return self._head() if callable(self._head) else self._head

    @cached_property
    def scored(self) -> ScoredCases:
        pool = self.pool
        subgroups = np.zeros(len(pool), np.int64) if self._subgroups is None else self._subgroups
        return ScoredCases(self._pool_scores(), pool.truth, pool.units, subgroups, pool.folds)

    @cached_property
    def calibrating(self) -> ScoredCases:
        return self.scored.take(self.pool.calibration)

    @property
    def is_random(self) -> bool:
        return SCORES[self.set_options.method].randomised

    def scores(
        self, log_probabilities: Floats, draws: Floats | None, fold: int | None = None
    ) -> Floats:
        """Each label's score, under the head's RAPS settings or under those of one fold."""
        u = np.zeros(len(log_probabilities)) if draws is None else draws
        raps = (self.head if fold is None else self.head.folds[fold]).raps
        return self.info.task.scores(self.set_options.method, log_probabilities, u, raps)

    def _pool_scores(self) -> Floats:
        log_probabilities = self.head.log_probabilities
        draws = self.pool.draws if self.is_random else None
        scores = self.scores(log_probabilities, draws)
        for fold, fold_head in enumerate(self.head.folds):
            if fold_head.raps != self.head.raps:
                rows = self.pool.folds == fold
                fold_draws = None if draws is None else draws[rows]
                scores[rows] = self.scores(log_probabilities[rows], fold_draws, fold)
        return scores

    @cached_property
    def is_cross_conformal(self) -> bool:
        """Whether the calibration cases were scored out of fold, by heads that differ."""
        return bool((self.pool.folds >= 0).any())

    def _fold_scores(self, log_probabilities: Floats, draws: Floats | None) -> Floats:
        by_fold = enumerate(log_probabilities.swapaxes(0, 1))
        return np.stack([self.scores(values, draws, fold) for fold, values in by_fold], axis=1)

    @cached_property
    def site_scores(self) -> Floats | None:
        """A validation's test cases under each fold's head, if the home study had folds."""
        if self.head.fold_log_probabilities is None:
            return None
        draws = self.pool.draws[self.pool.test] if self.is_random else None
        return self._fold_scores(self.head.fold_log_probabilities, draws)

    def p_values_for(self, log_probabilities: Floats, draws: Floats, subgroups: Ints) -> Floats:
        """The p-values of images from outside the pool.

        `log_probabilities` are (images, `Head.linears`, classes), or for one head just a matrix.
        """
        by_head = log_probabilities[:, None] if log_probabilities.ndim == 2 else log_probabilities
        if self.is_cross_conformal:
            scores = self._fold_scores(by_head, draws)
        else:
            scores = self.scores(mean_over_folds(by_head), draws)
        return self.guarantee.p_values(self.calibrating, scores, subgroups)

    def p_values_of(self, rows: Ints, subgroups: Ints) -> Floats:
        """The p-values of some held-out cases, as members of these subgroups."""
        return self._judged(rows, subgroups, self.guarantee, self.calibrating)

    def _judged(
        self, rows: Ints, subgroups: Ints, guarantee: Guarantee, calibrating: ScoredCases
    ) -> Floats:
        units = np.where(self.pool.calibration[rows], self.pool.units[rows], -1)
        p = guarantee.p_values(calibrating, self.scored.scores[rows], subgroups, units)
        if self.site_scores is not None and (at_site := self.pool.test[rows]).any():
            scores = self.site_scores[self.pool.among_tested(rows[at_site])]
            p[at_site] = guarantee.p_values(calibrating, scores, subgroups[at_site])
        return p

    @property
    def tested(self) -> ScoredCases:
        return self.scored.take(self.pool.test)

    @cached_property
    def test_p(self) -> Floats:
        test = self.tested
        scores = test.scores if self.site_scores is None else self.site_scores
        left_out = test.units if self.pool.out_of_fold else None
        return self.guarantee.p_values(self.calibrating, scores, test.subgroups, left_out)

    @cached_property
    def p_values(self) -> Floats:
        """The p-values of the whole pool. A calibration case is judged without its own unit."""
        if self.pool.out_of_fold:
            return self.test_p
        cases, p = self.calibrating, np.empty_like(self.scored.scores)
        p[self.pool.test] = self.test_p
        p[self.pool.calibration] = self.guarantee.p_values(
            cases, cases.scores, cases.subgroups, cases.units
        )
        return p

    @stored_result
    def of_case(self, row: int) -> tuple[Floats, Floats]:
        """One held-out case's p-values and log-probabilities."""
        return self.p_values[row], self.head.log_probabilities[row]

    @cached_property
    def confidence(self) -> Floats:
        """The probability of each held-out case's likeliest label."""
        return np.asarray(np.exp(self.head.log_probabilities.max(axis=1)))

    def floor_and_plain(self, rows: Ints) -> tuple[Floats, Floats]:
        """For held-out cases: the least p-value that each label could get, and its plain one."""
        cases, calibrating = self.scored.take(rows), self.calibrating
        units = np.where(self.pool.calibration[rows], cases.units, -1)
        strangest = np.full_like(cases.scores, np.nan)  # NaN sorts after every score.
        together = replace(calibrating, subgroups=np.zeros_like(calibrating.subgroups))
        return (
            replace(self.guarantee, contiguous=False).p_values(
                calibrating, strangest, cases.subgroups, units
            ),
            self._judged(rows, 0 * rows, Guarantee(contiguous=self.guarantee.contiguous), together),
        )

    def levels(self, alpha: float) -> Floats:
        """The α that each label is held to."""
        class_levels = self.guarantee.must_not_miss
        return np.array(
            [min(alpha, class_levels.get(k, 1.0)) for k in range(len(self.info.classes))]
        )
