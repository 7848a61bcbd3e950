"""The array library that heavy statistics run on: NumPy, or torch on a device, handed in."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats, Ints

Array = Any
"""A NumPy array or a torch tensor. Statistics use only what the two have in common."""


@dataclass(frozen=True)
class Backend:
    """An array library, and how arrays move to and from its device."""

    xp: ModuleType
    put: Callable[[NDArray[Any]], Array]
    fetch: Callable[[Array], NDArray[Any]]
    segment_sum: Callable[[Array, Ints, int], Array]
    """Adds the rows of a matrix into the numbered segments."""
    put_floats: Callable[[NDArray[Any]], Array]
    """As `put`, in the smallest type whose matrix products keep all the digits of float32."""


def _segment_sum(rows: Floats, segments: Ints, count: int) -> Floats:
    from scipy.sparse import csc_array  # Browsing never needs it.

    n = len(segments)
    members = csc_array((np.ones(n), segments, np.arange(n + 1)), shape=(count, n))
    return np.asarray(members @ rows)


NUMPY = Backend(np, np.asarray, np.asarray, _segment_sum, lambda x: np.asarray(x, np.float32))
