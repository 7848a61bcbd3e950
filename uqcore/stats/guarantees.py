"""What is promised, and to whom: the one p-value formula, on the rows that the promise names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.tail import tail_p


@dataclass(frozen=True)
class Scored:
    """Cases with a score for every label. Each subgroup is calibrated apart."""

    scores: Floats
    truth: Bools
    units: Ints
    subgroups: Ints

    def take(self, rows: Bools | Ints) -> "Scored":
        return Scored(self.scores[rows], self.truth[rows], self.units[rows], self.subgroups[rows])


@dataclass(frozen=True)
class Stratum:
    """Some labels of one subgroup, and the true labels that they are judged against."""

    subgroup: int
    labels: Ints
    rows: Ints
    scores: Floats
    level: float
    """A p-value above this becomes 1."""


@dataclass(frozen=True)
class Promise:
    per_class: bool = False
    must_not_miss: Mapping[int, float] = field(default_factory=dict)
    """The level of each class that has one of its own."""
    unbroken: bool = False
    """Sets are ranges of grades."""

    def strata(self, calibration: Scored, subgroups: Ints) -> Iterator[Stratum]:
        rows, labels = np.nonzero(calibration.truth)
        scores = calibration.scores[rows, labels]
        classes = np.arange(calibration.scores.shape[1])
        apart = classes if self.per_class else np.array(sorted(self.must_not_miss), dtype=np.int64)
        together = np.setdiff1d(classes, apart)
        for subgroup in np.unique(subgroups):
            here = calibration.subgroups[rows] == subgroup
            if together.size:
                yield Stratum(subgroup, together, rows[here], scores[here], 1.0)
            for label in apart:
                own, level = here & (labels == label), self.must_not_miss.get(label, 1.0)
                yield Stratum(subgroup, np.array([label]), rows[own], scores[own], level)

    def p_values(
        self, calibration: Scored, scores: Floats, subgroups: Ints, own_units: Ints | None = None
    ) -> Floats:
        """A row whose `own_units` entry is a calibration unit is judged without that unit."""
        p = np.empty_like(scores)
        for stratum in self.strata(calibration, subgroups):
            rows = np.flatnonzero(subgroups == stratum.subgroup)
            cells = cells_of(rows, stratum.labels, scores.shape)
            own = None if own_units is None else own_units[rows]
            found = tail_p(stratum.scores, calibration.units[stratum.rows], scores[cells], own)
            if stratum.level < 1:
                found[found > stratum.level] = 1.0
            if found.shape == p.shape:
                p = found  # Spares a copy, in the commonest case.
            else:
                p[cells] = found
        return without_gaps(p) if self.unbroken else p


def cells_of(rows: Ints, labels: Ints, shape: tuple[int, ...]) -> tuple[Ints | slice, ...]:
    """An index for a block of a matrix. Slices, where they will do, spare a slow copy."""
    if len(labels) == shape[1]:
        return (slice(None) if len(rows) == shape[0] else rows, slice(None))
    return np.ix_(rows, labels)


def without_gaps(p: np.ndarray) -> np.ndarray:
    """A grade between two that are in the set is in it too."""
    up_to = np.maximum.accumulate(p, axis=1)
    from_on = np.maximum.accumulate(p[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(np.minimum(up_to, from_on))
