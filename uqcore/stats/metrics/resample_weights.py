"""Case weights for many resamples at once, held by NumPy or by torch on any device."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.backend import Array, Backend, Segments


@dataclass(frozen=True)
class Weights:
    """A (cases, resamples) matrix: how often each resample holds each case."""

    matrix: Array
    backend: Backend

    @cached_property
    def total(self) -> Array:
        return self.matrix.sum(0)

    @cached_property
    def _narrow(self) -> Array:
        """The matrix in float32, which is quicker to add up, if that holds every sum exactly."""
        xp = self.backend.xp
        return (
            xp.asarray(self.matrix, dtype=xp.float32) if self.total.max() <= 2**24 else self.matrix
        )

    def sum_by(self, segments: Segments) -> Array:
        """(segments, resamples): the weight in each segment."""
        xp = self.backend.xp
        return xp.asarray(self.backend.segment_sum(segments, self._narrow), dtype=xp.float64)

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
