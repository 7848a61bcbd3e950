"""Stated confidence against observed accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.intervals import Estimate, share_estimate
from uqcore.stats.metrics import confidence_bins


@dataclass(frozen=True)
class Reliability:
    """The bins that hold any image."""

    images: Ints
    units: Ints
    confidence: Floats
    accuracy: Estimate

    @property
    def ece_floor(self) -> float:
        """The ECE that a perfectly calibrated model scores on average with these bins.

        Each bin contributes the mean absolute deviation of its binomial, in closed form.
        """
        n, p = self.images, np.clip(self.confidence, 0, 1 - 1e-15)
        k = np.floor(n * p) + 1
        log_ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        deviation = 2 * k * np.exp(log_ways + xlogy(k, p) + xlog1py(n - k + 1, -p))
        return float(deviation.sum() / n.sum())


def reliability(confidence: Floats, correct: Bools, units: Ints) -> Reliability:
    """Accuracy counts images, as ECE does. Its interval counts the bin's units."""
    _, bins, images = np.unique(
        confidence_bins(confidence), return_inverse=True, return_counts=True
    )
    bin_units = np.bincount(np.unique(units * len(images) + bins) % len(images))
    return Reliability(
        images=images,
        units=bin_units,
        confidence=np.bincount(bins, confidence) / images,
        accuracy=share_estimate(np.bincount(bins, correct) / images, bin_units),
    )
