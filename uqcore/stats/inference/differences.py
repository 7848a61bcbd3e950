"""Paired differences, and which of them are more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from uqcore.stats.arrays import DECIMALS, Bools, Floats, Ints
from uqcore.stats.inference.intervals import Estimate

LEVEL = 0.05
UNSEEN_IN_COUNTS, UNSEEN_IN_PROBABILITIES = 1.5, 0.5
"""Over n, the least standard error. Where no unit's answer differs, about 3 in n still might.

Probabilities differ a little on every case, so their own spread leaves less unseen.
"""


@dataclass(frozen=True)
class Difference(Estimate):
    """A paired difference with its 95% interval, and the p-value of there being none."""

    p: Floats
    error: Floats
    """The standard error that the resamples show."""
    units: float
    unseen: float

    def within(self, margin: float) -> Bools:
        return np.asarray((self.low > -margin) & (self.high < margin))

    def units_to_resolve(self, margin: float, tests: int) -> Floats:
        """About how many units would show this difference to be real, or within the margin.

        It assumes that the difference stays as measured, and is one of so many `tests`.
        """
        size = abs(self.value)
        widest_error = np.maximum(
            size / scipy.special.ndtri(1 - LEVEL / 2 / tests),
            (margin - size) / scipy.special.ndtri(1 - LEVEL / 2),
        )
        by_spread = self.units * (self.error / widest_error) ** 2
        return np.maximum(np.maximum(by_spread, self.unseen / widest_error), 1.5 * self.units)


def paired(
    value: Floats,
    resampled: Floats,
    units: float,
    classes: int = 1,
    unseen: float = UNSEEN_IN_COUNTS,
    widening: float = 1.0,
) -> Difference:
    """Student's test and interval, from the difference in each shared resample of `units` units.

    `resampled` runs along its first axis. Infinitely many units mark a difference known exactly.
    Each of the `classes` costs a degree of freedom, as a group does in an analysis of variance.
    `widening` multiplies the standard error, and so bears on the test as on the interval.
    """
    value = np.where(np.isfinite(value), value, np.nan).round(DECIMALS)
    usable = np.isfinite(resampled)
    counts = np.where(usable.sum(axis=0) > 1, usable.sum(axis=0), np.nan)
    deviations = resampled - np.sum(resampled, axis=0, where=usable) / counts
    degrees_of_freedom = max(units - classes, 1)
    # The bootstrap's variance divides by the units, and so is too small.
    variance = np.sum(deviations**2, axis=0, where=usable) / (counts - 1)
    error = widening * np.sqrt(variance * (1 + classes / degrees_of_freedom))
    unseen *= widening
    floored_error = np.maximum(error, max(unseen / units, 10.0**-DECIMALS))
    half_width = scipy.special.stdtrit(degrees_of_freedom, 1 - LEVEL / 2) * floored_error
    p = 2 * scipy.special.stdtr(degrees_of_freedom, -abs(value) / floored_error)
    return Difference(value, value - half_width, value + half_width, p, error, units, unseen)


def effective_units(units: Ints) -> float:
    """How many equally large units these are worth in a mean over images (Kish's formula)."""
    sizes = np.bincount(units).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def holm(p_values: Sequence[Floats] | Floats) -> Bools:
    """Holm's correction along the first axis: which tests reject at 5%. NaN is no test."""
    p = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(p, axis=0)
    ranks = np.argsort(order, axis=0)
    passes = p * ((~np.isnan(p)).sum(axis=0) - ranks) <= LEVEL
    so_far = np.logical_and.accumulate(np.take_along_axis(passes, order, axis=0), axis=0)
    return np.take_along_axis(so_far, ranks, axis=0)
