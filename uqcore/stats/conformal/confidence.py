"""The binomial rule: a guarantee for one calibration set, which holds with a stated probability.

Where k of U calibration units score at least as high, the p-value is the upper Clopper-Pearson
bound on that share. It is at most α exactly where P(Binomial(U, α) <= k) <= 1 - confidence.
"""

from functools import lru_cache
from numbers import Real

import numpy as np
import scipy

from uqcore.errors import UserError
from uqcore.stats.arrays import DECIMALS, Floats, Ints

_SUM_ERROR_PER_UNIT = 1e-10


def checked_confidence(confidence: object) -> float | None:
    """The confidence as a float. Under a half, it would promise less than no confidence at all."""
    if confidence is None:
        return None
    if isinstance(confidence, Real) and 0.5 <= float(confidence) < 1:
        return float(confidence)
    shown = str(confidence).removesuffix(".0")
    raise UserError(
        f"The confidence is a probability from 0.5 to below 1, not {shown}: 0.95 means 95% sure."
    )


def whole_units(evidence: Floats, unit_count: int) -> Ints:
    """Evidence rounded up. Shares that sum to a hair over a whole number count as that number."""
    rounded = np.ceil(evidence - _SUM_ERROR_PER_UNIT * (unit_count + 1))
    return np.asarray(np.clip(rounded, 0, unit_count), dtype=np.int64)


@lru_cache(maxsize=64)
def upper_bounds(unit_count: int, confidence: float) -> Floats:
    """The p-value for each count of units from 0 to `unit_count`, as a look-up table."""
    counts = np.arange(unit_count)
    table = np.append(
        np.round(scipy.special.betaincinv(counts + 1, unit_count - counts, confidence), DECIMALS), 1
    )
    table.flags.writeable = False
    return table


def excluded_ranks(
    alphas: Floats | float, units: Floats | float, confidence: float | None = None
) -> Ints:
    """How many of a score's `units` + 1 possible ranks put its label out of the set at α."""
    if confidence is None:
        return np.asarray(np.floor(np.round((np.asarray(units) + 1) * alphas, 9)), dtype=np.int64)
    # A bisection of `upper_bounds` without making it. Half a last decimal, since it is rounded.
    levels, sizes = np.broadcast_arrays(np.minimum(alphas + 0.5 * 10.0**-DECIMALS, 1), units)
    low, high = np.zeros(sizes.shape, dtype=np.int64), sizes.astype(np.int64)
    while (undecided := low < high).any():
        middle = (low + high) // 2
        is_sure = scipy.special.betainc(middle + 1, sizes - middle, levels) >= confidence
        excluded = undecided & is_sure
        low, high = np.where(excluded, middle + 1, low), np.where(excluded, high, middle)
    return low


def grid_p(evidence: Floats, unit_count: int, confidence: float, grid: tuple[float, ...]) -> Floats:
    """The p-value raised to the next α of an ascending grid, or to 1.

    It makes the same sets on that grid. Each draw of a replay has its own unit count, and a whole
    table for each would be slow.
    """
    cutoffs, values = _grid_cutoffs(unit_count, confidence, grid)
    table = np.repeat(values, np.diff(cutoffs, prepend=0, append=unit_count + 1))
    return np.asarray(table[whole_units(evidence, unit_count)])


@lru_cache(maxsize=4096)
def _grid_cutoffs(
    unit_count: int, confidence: float, grid: tuple[float, ...]
) -> tuple[Ints, Floats]:
    return excluded_ranks(np.array(grid), unit_count, confidence), np.array([*grid, 1.0])
