"""The conformal p-value: the share of calibration scores that are at least as large."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from uqcore.stats.arrays import DECIMALS, Floats, Ints, unit_weights
from uqcore.stats.conformal.ranks import count_below


def tail_p(reference: Floats, units: Ints, scores: Floats, left_out: Ints | None = None) -> Floats:
    """(1 + each reference unit's share of scores at least as large) / (units + 1).

    `scores` is (m, K). Where `own_units` names a reference unit for a row, that unit is left out.
    """
    order = np.argsort(reference)
    units = units[order]
    _, shares, unit_count = unit_weights(units)
    tail = np.append(np.cumsum(shares[::-1])[::-1], 0.0)
    first = count_below(reference[order], scores)
    p = np.round((1.0 + tail) / (unit_count + 1), DECIMALS)[first]
    if left_out is not None:
        rows = np.flatnonzero(np.isin(left_out, units))
        evidence = 1.0 + tail[first[rows]] - _left_out_share(units, left_out[rows], first[rows])
        p[rows] = np.round(evidence / unit_count, DECIMALS)
    return p


def _left_out_share(ranked_units: Ints, left_out: Ints, first: Ints) -> Floats:
    """The share of each row's own unit that lies at rank `first` or above."""
    stride = len(ranked_units) + 1
    keys = np.sort(ranked_units * stride + np.arange(len(ranked_units)))
    base = left_out[:, None] * stride
    start, end = np.searchsorted(keys, base), np.searchsorted(keys, base + stride)
    return (end - np.searchsorted(keys, base + first)) / (end - start)


@lru_cache(maxsize=1024)
def units_needed(alpha: float) -> int:
    """The fewest calibration units with which any label can leave a set at α."""
    return math.ceil(1 / Fraction(str(round(alpha, DECIMALS)))) - 1
