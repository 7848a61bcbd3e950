"""One head's answer to a yes-or-no question, on a study's held-out cases."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from threading import Lock

import numpy as np
import scipy
from cachetools import LRUCache

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.conformal.tail_probability import units_needed
from uqcore.stats.decision.operating_points import OperatingPoints, Outcomes
from uqcore.stats.decision.rule import NEGATIVE, POSITIVE, Aims, Thresholds, calls_of
from uqcore.store.records import Head, StudyInfo
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.conformal.set_options import SetOptions
from uqcore.study.decision.risk_figures import RiskFigures
from uqcore.study.partition import Partition
from uqcore.tasks import CLASSES_TASK


class Decision:
    """A study's classes merged into negative and positive, each calibrated on its own cases.

    It holds what no aim changes. Rows number the held-out pool.
    """

    def __init__(
        self,
        info: StudyInfo,
        pool: Partition,
        calibration: str,
        head: Head,
        positive: tuple[int, ...],
        confidence: float | None = None,
    ) -> None:
        self.info, self.positive, self.confidence = info, positive, confidence
        self.ill: Bools = np.asarray(pool.truth[:, positive].any(axis=1))
        self.known: Bools = np.asarray(~pool.ignored[:, positive].any(axis=1))
        """False where the finding is marked uncertain. Such a case is called, never counted."""
        self.tested: Bools = pool.test & self.known
        self.log_odds = info.task.log_odds(head.log_probabilities, positive)
        self.pool = copy(pool)
        self.pool.truth = np.stack([~self.ill & self.known, self.ill], axis=1)
        self.pool.targets, self.pool.ignored = self.pool.truth, np.zeros_like(self.pool.truth)
        by_fold = head.fold_log_probabilities
        merged = replace(
            head,
            log_probabilities=self._merged(head.log_probabilities),
            fold_log_probabilities=None if by_fold is None else self._merged(by_fold),
        )
        self.sets = PredictionSets(
            replace(info, classes=("negative", "positive"), task=CLASSES_TASK),
            self.pool,
            calibration,
            merged,
            SetOptions(per_class=True, confidence=confidence),
            np.zeros(len(pool), dtype=np.int64),
        )
        """Its p-values are those of any two-class study, so they take units and folds alike."""
        # Room for everyone, and for the subgroups of two columns.
        self._risk_figures: LRUCache[bytes, RiskFigures] = LRUCache(
            3 * len(pool), lambda figures: len(figures.log_odds)
        )
        self._lock = Lock()

    def _merged(self, log_probabilities: Floats) -> Floats:
        log_odds = self.info.task.log_odds(log_probabilities, self.positive)
        return -np.logaddexp(0, np.stack([log_odds, -log_odds], axis=-1))

    @property
    def names(self) -> list[str]:
        """The classes that count as positive."""
        return [self.info.classes[k] for k in self.positive]

    @cached_property
    def risk(self) -> Floats:
        return np.asarray(scipy.special.expit(self.log_odds))

    def calls(self, aims: Aims) -> Ints:
        """Each held-out case's call. One that calibrates is judged without its own unit."""
        return calls_of(self.sets.p_values, aims)

    def p_values_for(self, log_probabilities: Floats) -> Floats:
        """For `calls_of`: those of new images, from (images, `Head.linears`, classes)."""
        draws = np.zeros(len(log_probabilities))
        return self.sets.p_values_for(self._merged(log_probabilities), draws, draws.astype(int))

    @cached_property
    def outcomes(self) -> Outcomes:
        """Those of the `tested` cases."""
        return self.risk_figures().outcomes

    def outcomes_among(self, rows: Bools) -> Outcomes:
        return Outcomes(self.ill[rows], self.pool.units[rows])

    def risk_figures(self, among: Bools | None = None) -> RiskFigures:
        """The figures that no aim changes, on the tested cases or on those `among` them."""
        rows = self.tested if among is None else self.tested & among
        with self._lock:
            if (key := np.packbits(rows).tobytes()) not in self._risk_figures:
                self._risk_figures[key] = RiskFigures(
                    self.log_odds[rows], self.outcomes_among(rows), self.info.widening
                )
            return self._risk_figures[key]

    def operating_points(
        self, steps: Sequence[Aims], prevalence: float | None = None, among: Bools | None = None
    ) -> OperatingPoints:
        """The figures at each of these aims, on the tested cases or on those `among` them."""
        rows = self.tested if among is None else self.tested & among
        p = np.asfortranarray(self.sets.test_p[rows[self.pool.test]])
        outcomes = self.risk_figures(among).outcomes
        calls = (calls_of(p, aims) for aims in steps)
        return OperatingPoints.of(calls, outcomes, prevalence, self.info.widening)

    @cached_property
    def thresholds(self) -> Thresholds:
        """With folds they are a guide: each fold's head has its own say in a new image's call."""
        rows = self.pool.calibration & self.known
        sides = np.where(self.ill[rows], POSITIVE, NEGATIVE)
        return Thresholds(self.risk[rows], sides, self.pool.units[rows], self.confidence)

    @property
    def calibration_units(self) -> Ints:
        """How many well and ill units set the thresholds."""
        return self.sets.evidence()

    def too_few(self, aims: Aims) -> dict[int, tuple[int, int]]:
        """The sides with too few calibration units for their aim: how many they have, and need."""
        # Out of fold, a stored case is judged by one unit fewer than there are.
        has, own = self.calibration_units, int(self.pool.out_of_fold)
        needs = {
            side: units_needed(max(level, 1e-9), self.confidence) + own
            for side, level in aims.levels.items()
        }
        return {side: (int(has[side]), count) for side, count in needs.items() if has[side] < count}
