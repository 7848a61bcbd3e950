"""`np.searchsorted` for millions of values, several times quicker and with the same result."""

from functools import cached_property

import numpy as np

from uqcore.stats.arrays import Floats, Ints, row_blocks

_MIN_VALUES = 50_000
_MAX_BUCKETS = 2**20


def count_below(ascending: Floats, values: Floats) -> Ints:
    """For each value, how many of `ascending` are smaller. NaN is larger than all."""
    if len(ascending) == 1 and not np.isnan(ascending[0]):
        return (~(values <= ascending[0])).astype(np.int64)
    finite = ascending[np.isfinite(ascending)]
    if (
        values.size < _MIN_VALUES
        or not len(finite)
        or not 1e-200 < finite[-1] / 2 - finite[0] / 2 < 1e200
    ):
        return np.searchsorted(ascending, values, side="left")
    buckets, counts = _Buckets(ascending, finite[0], finite[-1]), np.empty(values.shape, np.int64)
    for rows in row_blocks(values):
        block = values[rows].ravel()
        block_counts = buckets.answers[buckets.of(block)]
        unsure = np.flatnonzero(block_counts < 0)
        block_counts[unsure] = np.searchsorted(ascending, block[unsure], side="left")
        counts[rows] = block_counts.reshape(values[rows].shape)
    return counts


class _Buckets:
    """Equal stretches of the line. In one that holds no reference, every value has one answer."""

    def __init__(self, ascending: Floats, low: float, high: float) -> None:
        self._ascending, self._count = ascending, min(_MAX_BUCKETS, 256 * len(ascending))
        self._width = (high - low) / self._count
        self._low, self._high = low - 2 * self._width, high + 2 * self._width

    def of(self, values: Floats) -> Ints:
        """Each step keeps order, so rounding can never put a larger value in an earlier bucket."""
        places = np.maximum(np.fmin(values, self._high), self._low)
        places -= self._low
        places /= self._width
        return places.astype(np.int64)

    @cached_property
    def answers(self) -> np.ndarray:
        last = int(self.of(np.array([np.inf]))[0])
        held = np.bincount(self.of(self._ascending), minlength=last + 1)
        return np.where(held > 0, -1, np.cumsum(held)).astype(np.int32)
