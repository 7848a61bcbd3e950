"""Stated confidence against observed accuracy."""

from dataclasses import dataclass

import numpy as np
import scipy

from uqcore.stats.arrays import Bools, Floats, Ints, unit_weights
from uqcore.stats.inference.bootstrap import metric_interval, resample_counts
from uqcore.stats.inference.intervals import Estimate, share_estimate
from uqcore.stats.metrics.classification import BINS, confidence_bins

_RESAMPLES = 200


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram: the confidence bins that hold any image."""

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
        special = scipy.special
        log_ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
        deviation = 2 * k * np.exp(log_ways + special.xlogy(k, p) + special.xlog1py(n - k + 1, -p))
        return float(deviation.sum() / n.sum())


def reliability(
    confidence: Floats, correct: Bools, units: Ints, widening: float = 1.0
) -> Reliability:
    """The reliability diagram. Accuracy counts images, as ECE does; its interval counts units."""
    bins = confidence_bins(confidence)
    met = np.zeros((BINS, units.max(initial=0) + 1), dtype=bool)
    met[bins, units] = True
    filled = np.flatnonzero(met.any(axis=1))
    images, bin_units = np.bincount(bins)[filled], np.count_nonzero(met[filled], axis=1)
    return Reliability(
        images=images,
        units=bin_units,
        confidence=np.bincount(bins, confidence)[filled] / images,
        accuracy=share_estimate(np.bincount(bins, correct)[filled] / images, bin_units, widening),
    )


def equal_count_ece(
    confidence: Floats, correct: Bools, units: Ints, seed: int, widening: float = 1.0
) -> tuple[float, float, float]:
    """The ECE in bins of equal count, and its 95% interval. Equal confidences share a bin."""
    edges = np.quantile(confidence, np.arange(1, BINS) / BINS, method="inverted_cdf")
    codes, _, count = unit_weights(units)
    cells = codes * BINS + np.searchsorted(edges, confidence, side="left")
    gaps = np.bincount(cells, correct - confidence, count * BINS).reshape(count, BINS)
    draws = resample_counts(np.arange(count), _RESAMPLES, np.random.default_rng(seed))
    resampled = [
        abs(gaps.T @ counts).sum(axis=0) / (np.bincount(codes) @ counts) for counts in draws
    ]
    value = abs(gaps.sum(axis=0)).sum() / len(confidence)
    return float(value), *metric_interval("ece", float(value), np.concatenate(resampled), widening)
