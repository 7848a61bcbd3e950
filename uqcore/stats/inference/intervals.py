"""95% ranges around shares and means."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from uqcore.stats.arrays import Floats
from uqcore.stats.conformal.confidence import excluded_ranks

Z = 1.959963984540054
FOLD_WIDENING = 1.4
"""Every interval of a cross-validated study is this much wider than for independent cases.

Each fold's head learnt from the other folds' cases, so their errors go together. That can double
a figure's variance, and 1.2 was too little for AUROC in a study of 100 patients.
`python -m benchmarks folds_intervals` checks that it is enough.
"""


@dataclass(frozen=True)
class Estimate:
    """Figures with their 95% range, all of one shape. NaN means that nothing was observed."""

    value: Floats
    low: Floats
    high: Floats

    @property
    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)

    def at_least(self, half_width: Floats, floor: float, ceiling: float) -> "Estimate":
        """With each end at least this far from the value, but within what is possible."""
        low, high = (np.clip(self.value + side * half_width, floor, ceiling) for side in (-1, 1))
        return Estimate(self.value, np.minimum(self.low, low), np.maximum(self.high, high))

    def widened(self, factor: float, floor: float, ceiling: float) -> "Estimate":
        """With each end `factor` times as far from the value, but within what is possible."""
        ends = (stretched(end, self.value, factor) for end in (self.low, self.high))
        return Estimate(self.value, *(np.clip(end, floor, ceiling) for end in ends))


def stretched(values: Floats, centre: Floats | float, factor: float) -> Floats:
    """The values, `factor` times as far from the centre. An infinite centre moves nothing."""
    if factor == 1:
        return values
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(centre), centre + factor * (values - centre), values)


def share_estimate(share: Floats, n: ArrayLike, widening: float = 1.0) -> Estimate:
    """Wilson's interval. It errs wide where each of the n units contributes a fraction."""
    count = np.where(np.asarray(n) > 0, n, np.nan)
    value = np.where(np.isnan(count), np.nan, np.clip(share, 0, 1))
    centre = (value + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(value * (1 - value) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    plain = Estimate(value, np.clip(centre - half, 0, value), np.clip(centre + half, value, 1))
    return plain.widened(widening, 0, 1)


def ratio_estimate(top: Estimate, bottom: Estimate) -> Estimate:
    """The ratio of two independent shares, with an interval recovered from theirs (MOVER)."""

    def lower(over: Estimate, under: Estimate) -> Floats:
        product = over.value * under.value
        least = over.low * (2 * over.value - over.low)
        most = under.high * (2 * under.value - under.high)
        root = np.sqrt(np.maximum(product**2 - least * most, 0))
        return np.where(over.low > 0, least / (product + root), 0 * product)

    with np.errstate(divide="ignore", invalid="ignore"):
        value = top.value / bottom.value
        ends = lower(top, bottom), 1 / lower(bottom, top)
    return Estimate(value, *(np.where(np.isnan(value), np.nan, end) for end in ends))


def mean_estimate(samples: Floats, ceiling: float, widening: float = 1.0) -> Estimate:
    """Student's interval for the mean of each column of values between 0 and `ceiling`."""
    n, value = len(samples), samples.mean(axis=0)
    t = scipy.special.stdtrit(n - 1, 0.975)
    half = t * samples.std(axis=0, ddof=1) / np.sqrt(n) if n > 1 else ceiling
    return Estimate(value, value - half, value + half).widened(widening, 0, ceiling)


def chance_range(
    alphas: Floats, calibration_units: int, test_units: int, confidence: float | None = None
) -> Estimate:
    """Where measured coverage lands 95% of the time when the guarantee holds.

    The count of covered units is beta-binomial. This is the beta with its mean and variance.
    """
    n, m = calibration_units, test_units
    expected = 1 - excluded_ranks(alphas, n, confidence) / (n + 1)
    strength = max(m * (n + 2) / (m + n + 1) - 1, 1e-9)
    mean = np.clip(expected, 1e-12, 1 - 1e-12)
    low, high = (
        scipy.special.betaincinv(mean * strength, (1 - mean) * strength, q) for q in (0.025, 0.975)
    )
    step = 0.5 / m
    return Estimate(expected, np.clip(low - step, 0, 1), np.clip(high + step, 0, 1))
