"""Test scores ranked once, so that the p-values under another draw of calibration are quick."""

from functools import cached_property, reduce

import numpy as np
import scipy

from uqcore.stats.arrays import DECIMALS, Floats, Ints, unit_weights
from uqcore.stats.conformal.confidence import grid_p
from uqcore.stats.conformal.guarantees import CalibrationScores, Guarantee, ScoredCases, block_index
from uqcore.stats.conformal.ranks import count_below
from uqcore.stats.conformal.tail_probability import p_from_evidence


class Ladder:
    """Every p-value that a calibration set can give, and which of them each test score gets.

    Weights are (draws, cases), and what they give is (draws, rungs).
    """

    def __init__(
        self, guarantee: Guarantee, calibration: ScoredCases, test: ScoredCases, alphas: Floats
    ) -> None:
        self._confidence = guarantee.confidence
        self._grid = _grid(guarantee, alphas)
        self.rungs = np.empty(test.scores.shape, dtype=np.int64)
        self._strata: list[list[_RankedEvidence]] = []
        start = 0
        for stratum in guarantee.strata(calibration, test.subgroups):
            ascending = np.sort(stratum.evidence[0].scores)
            rows = np.flatnonzero(test.subgroups == stratum.subgroup)
            cells = block_index(rows, stratum.labels, test.scores.shape)
            self.rungs[cells] = start + len(ascending) - count_below(ascending, test.scores[cells])
            self._strata.append(
                [_RankedEvidence(each, calibration.units, ascending) for each in stratum.evidence]
            )
            start += len(ascending) + 1
        self._height, self._shape = start, test.scores.shape

    def load(self, weights: Floats) -> Floats:
        """The weight on each rung, where every label of a test case has that case's weight."""
        return np.ascontiguousarray((self._labels_on_rungs @ weights.T).T)

    @cached_property
    def _labels_on_rungs(self) -> "scipy.sparse.csc_array":
        cases, labels = self._shape
        starts = np.arange(cases + 1) * labels
        entries = np.ones(self.rungs.size), self.rungs.ravel(), starts
        return scipy.sparse.csc_array(entries, shape=(self._height, cases))

    def p_values(self, weights: Floats) -> Floats:
        """The p-value on each rung, where each calibration case is drawn `weights` times."""
        return np.concatenate(
            [
                reduce(
                    np.maximum,
                    (each.p_values(weights, self._confidence, self._grid) for each in stratum),
                )
                for stratum in self._strata
            ],
            axis=1,
        )


class _RankedEvidence:
    """Evidence from its largest score down, placed on the rungs of its stratum's scores."""

    def __init__(self, evidence: CalibrationScores, units: Ints, rung_scores: Floats) -> None:
        order = np.argsort(-evidence.scores)
        self._rows, self._level = evidence.rows[order], evidence.level
        self._shares = unit_weights(units[self._rows])[1]
        self._counts: Ints | slice = slice(None)
        if len(order) < len(rung_scores):
            smaller = count_below(evidence.scores[order[::-1]], rung_scores[::-1])
            self._counts = np.append(0, len(order) - smaller)

    def p_values(
        self, weights: Floats, confidence: float | None, grid: tuple[float, ...]
    ) -> Floats:
        drawn = weights.take(self._rows, axis=1) * self._shares
        tails = np.cumsum(np.column_stack([np.ones(len(drawn)), drawn]), axis=1)
        if confidence is None:
            p = np.round(tails / np.rint(tails[:, -1:]), DECIMALS)
        else:
            p = np.array([grid_p(t - 1, round(t[-1]) - 1, confidence, grid) for t in tails])
        return np.where(p > self._level, 1.0, p)[:, self._counts]


class FoldLadder:
    """A `Ladder` for cross-conformal p-values, where every test score has a rung of its own."""

    def __init__(
        self,
        guarantee: Guarantee,
        calibration: ScoredCases,
        test: ScoredCases,
        alphas: Floats,
        fold_scores: Floats,
    ) -> None:
        self._confidence, self._grid = guarantee.confidence, _grid(guarantee, alphas)
        self.rungs: Ints = np.arange(test.scores.size).reshape(test.scores.shape)
        self._blocks = []
        for stratum in guarantee.strata(calibration, test.subgroups):
            rows = np.flatnonzero(test.subgroups == stratum.subgroup)
            cells = block_index(rows, stratum.labels, test.scores.shape)
            scores = fold_scores[rows][:, :, stratum.labels]
            for evidence in stratum.evidence:
                self._blocks.append((cells, evidence, evidence.fold_ranks(calibration, scores)))

    def load(self, weights: Floats) -> Floats:
        return np.repeat(weights, self.rungs.shape[1], axis=1)

    def p_values(self, weights: Floats) -> Floats:
        return np.array([self._p_values(draw) for draw in weights])

    def _p_values(self, weights: Floats) -> Floats:
        p = np.zeros(self.rungs.shape)
        for cells, evidence, ranks in self._blocks:
            counts = ranks.evidence(weights[evidence.rows])
            if self._confidence is None:
                tail = p_from_evidence(*counts)
            else:
                tail = grid_p(*counts, self._confidence, self._grid)
            p[cells] = np.maximum(p[cells], np.where(tail > evidence.level, 1.0, tail))
        return p.ravel()


def ladder_of(
    guarantee: Guarantee,
    calibration: ScoredCases,
    test: ScoredCases,
    alphas: Floats,
    fold_scores: Floats | None = None,
) -> Ladder | FoldLadder:
    """A cross-conformal ladder if the test cases have scores under each fold's head."""
    if fold_scores is None:
        return Ladder(guarantee, calibration, test, alphas)
    return FoldLadder(guarantee, calibration, test, alphas, fold_scores)


def _grid(guarantee: Guarantee, alphas: Floats) -> tuple[float, ...]:
    """Every level that a p-value will be compared with."""
    return tuple(sorted({*alphas.tolist(), *guarantee.must_not_miss.values()}))
