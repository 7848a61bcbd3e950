"""Case weights for many resamples at once, held by NumPy or by torch on any device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Ints
from uqcore.stats.backend import Array, Backend


@dataclass(frozen=True)
class Weights:
    """A (cases, resamples) matrix: how often each resample holds each case."""

    matrix: Array
    backend: Backend

    def sum_by(self, segments: Ints, count: int) -> Array:
        """(segments, resamples): the weight in each segment."""
        return self.backend.segment_sum(self.matrix, segments, count)

    def sum(self, values: NDArray[Any]) -> Array:
        """The weighted sum over the last axis of `values`."""
        return self.backend.put(values.astype(np.float64)) @ self.matrix

    def ratio(self, numerator: Array, denominator: Array, otherwise: float = np.nan) -> Array:
        where = self.backend.xp.where
        return where(
            denominator > 0, numerator / where(denominator > 0, denominator, 1.0), otherwise
        )

    def mean_where_defined(self, values: list[Array]) -> Array:
        """For each resample, the mean of the values that are not NaN."""
        xp = self.backend.xp
        stacked = xp.stack(values)
        return self.ratio(xp.nansum(stacked, 0), (~xp.isnan(stacked)).sum(0))
