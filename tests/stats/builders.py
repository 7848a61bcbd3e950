"""Simulated models, and the statistics written out slowly in exact fractions."""

import math
from fractions import Fraction

import numpy as np
from scipy.special import softmax


def simulated(seed, rows, classes=4, signal=1.5):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, classes)) + signal * np.eye(classes)[labels], labels


def calibrated(seed, rows, classes=4):
    """Logits, and labels drawn from their own probabilities."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, classes))
    return logits, rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)


def exact_lac(weights):
    """1 - p, for rows of whole numbers in proportion to the probabilities."""
    return [[1 - Fraction(int(w), sum(map(int, row))) for w in row] for row in weights]


def algorithm_1(calibration_scores, labels, scores, alpha):
    ranked = sorted(row[label] for row, label in zip(calibration_scores, labels, strict=True))
    k = math.ceil((len(ranked) + 1) * (1 - alpha))
    threshold = ranked[k - 1] if k <= len(ranked) else math.inf
    return [[score <= threshold for score in row] for row in scores]


def slow_p(reference, units, score):
    shares = [(reference[units == unit] >= score).mean() for unit in set(units)]
    return (1 + sum(shares)) / (len(shares) + 1)


def unit_mean(values, units):
    return np.mean([values[units == unit].mean() for unit in set(units)]) if len(units) else np.nan
