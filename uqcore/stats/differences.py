"""Paired differences, and which of them are more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from uqcore.stats.arrays import DECIMALS, Bools, Floats
from uqcore.stats.intervals import Estimate

LEVEL = 0.05


@dataclass(frozen=True)
class Difference(Estimate):
    """With its 95% interval, and the p-value of there being none."""

    p: Floats

    def within(self, margin: float) -> Bools:
        return np.asarray((self.low > -margin) & (self.high < margin))


def paired(value: Floats, resampled: Floats) -> Difference:
    """`resampled` is the difference in each shared resample, along the first axis."""
    value = np.where(np.isfinite(value), value, np.nan).round(DECIMALS)
    usable = np.isfinite(resampled)
    counts = np.where(usable.sum(axis=0) > 1, usable.sum(axis=0), np.nan)
    deviations = resampled - np.sum(resampled, axis=0, where=usable) / counts
    freedom = counts - 1
    error = np.sqrt(np.sum(deviations**2, axis=0, where=usable) / freedom)
    half = stdtrit(freedom, 1 - LEVEL / 2) * error
    p = 2 * stdtr(freedom, -abs(value) / np.maximum(error, 10.0**-DECIMALS))
    return Difference(value, value - half, value + half, p)


def holm(p_values: Sequence[Floats] | Floats) -> Bools:
    """Which tests along the first axis stand, at a 5% chance of any false one. NaN is no test."""
    p = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(p, axis=0)
    ranks = np.argsort(order, axis=0)
    passes = p * ((~np.isnan(p)).sum(axis=0) - ranks) <= LEVEL
    so_far = np.logical_and.accumulate(np.take_along_axis(passes, order, axis=0), axis=0)
    return np.take_along_axis(so_far, ranks, axis=0)
