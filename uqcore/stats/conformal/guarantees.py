"""Conformal guarantees: which calibration scores each label's p-value is computed from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.conformal.cross_conformal import FoldRanks
from uqcore.stats.conformal.tail_probability import p_from_evidence, tail_p


@dataclass(frozen=True)
class ScoredCases:
    """Cases with a score for every label. Each subgroup is calibrated apart."""

    scores: Floats
    truth: Bools
    units: Ints
    subgroups: Ints
    folds: Ints | None = None
    """The fold whose head scored each case, if the heads were cross-validated."""

    def take(self, rows: Bools | Ints) -> "ScoredCases":
        folds = None if self.folds is None else self.folds[rows]
        return ScoredCases(
            self.scores[rows], self.truth[rows], self.units[rows], self.subgroups[rows], folds
        )


@dataclass(frozen=True)
class CalibrationScores:
    """True-label scores of calibration cases, which a p-value is measured against."""

    rows: Ints
    scores: Floats
    level: float = 1.0
    """A p-value above this becomes 1."""

    def fold_ranks(self, calibration: ScoredCases, scores: Floats) -> FoldRanks:
        assert calibration.folds is not None
        units, folds = calibration.units[self.rows], calibration.folds[self.rows]
        return FoldRanks(self.scores, units, folds, scores)


@dataclass(frozen=True)
class Stratum:
    """Some labels of one subgroup. Their p-value is the largest that any of the evidence gives."""

    subgroup: int
    labels: Ints
    evidence: tuple[CalibrationScores, ...]
    """The first holds the scores of all the others."""


@dataclass(frozen=True)
class Guarantee:
    """The kind of coverage that is asked for: overall, per class, or for must-not-miss classes."""

    per_class: bool = False
    must_not_miss: Mapping[int, float] = field(default_factory=dict)
    """The level of each class that has one of its own."""
    contiguous: bool = False
    """Sets are ranges of grades."""
    confidence: float | None = None
    """The probability that each stratum's coverage holds for this very calibration set."""

    def strata(self, calibration: ScoredCases, subgroups: Ints) -> Iterator[Stratum]:
        """The groups of labels that are calibrated together, in each of these subgroups."""
        rows, labels = np.nonzero(calibration.truth)
        scores = calibration.scores[rows, labels]
        classes = np.arange(calibration.scores.shape[1])
        separate = (
            classes if self.per_class else np.array(sorted(self.must_not_miss), dtype=np.int64)
        )
        pooled = np.setdiff1d(classes, separate)
        for subgroup in np.unique(subgroups):
            in_subgroup = calibration.subgroups[rows] == subgroup
            plain = (
                ()
                if self.per_class
                else (CalibrationScores(rows[in_subgroup], scores[in_subgroup]),)
            )
            if pooled.size:
                yield Stratum(subgroup, pooled, plain)
            for label in separate:
                in_class = in_subgroup & (labels == label)
                level = self.must_not_miss.get(label, 1.0)
                # The plain evidence stays, so that asking for safety never removes a label.
                evidence = (*plain, CalibrationScores(rows[in_class], scores[in_class], level))
                yield Stratum(subgroup, np.array([label]), evidence)

    def p_values(
        self,
        calibration: ScoredCases,
        scores: Floats,
        subgroups: Ints,
        left_out: Ints | None = None,
    ) -> Floats:
        """The p-value of each score. A row is judged without the unit that `left_out` names.

        Scores that are (cases, folds, labels), under each fold's head, get cross-conformal ones.
        """
        by_fold = scores.ndim == 3
        assert left_out is None or not by_fold, "A calibration case has only its own fold's score."
        p = np.empty((len(scores), scores.shape[-1]))
        for stratum in self.strata(calibration, subgroups):
            rows = np.flatnonzero(subgroups == stratum.subgroup)
            cells = block_index(rows, stratum.labels, p.shape)
            units_out = None if left_out is None else left_out[rows]
            candidates = []
            for evidence in stratum.evidence:
                if by_fold:
                    ranks = evidence.fold_ranks(calibration, scores[rows][:, :, stratum.labels])
                    tail = p_from_evidence(*ranks.evidence(), self.confidence)
                else:
                    units = calibration.units[evidence.rows]
                    tail = tail_p(evidence.scores, units, scores[cells], units_out, self.confidence)
                if evidence.level < 1:
                    tail[tail > evidence.level] = 1.0
                candidates.append(tail)
            largest = reduce(np.maximum, candidates)
            if largest.shape == p.shape:
                p = largest  # Spares a copy, in the commonest case.
            else:
                p[cells] = largest
        return make_contiguous(p) if self.contiguous else p


def block_index(rows: Ints, labels: Ints, shape: tuple[int, ...]) -> tuple[Ints | slice, ...]:
    """An index for a block of a matrix. Slices, where they will do, spare a slow copy."""
    if len(labels) == shape[1]:
        return (slice(None) if len(rows) == shape[0] else rows, slice(None))
    return np.ix_(rows, labels)


def make_contiguous(p: np.ndarray) -> np.ndarray:
    """p-values raised so that a grade between two that are in a set is in it too."""
    left_max = np.maximum.accumulate(p, axis=-1)
    right_max = np.maximum.accumulate(p[..., ::-1], axis=-1)[..., ::-1]
    return np.asarray(np.minimum(left_max, right_max))
