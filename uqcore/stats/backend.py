"""The array library that heavy statistics run on: NumPy, or torch on a device, handed in."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats, Ints

Array = Any
"""A NumPy array or a torch tensor. Statistics use only what the two have in common."""
Segments = Any
"""A sparse (segments, rows) matrix, with a 1 for each row's segment."""


@dataclass(frozen=True)
class Backend:
    """An array library, and how arrays move to and from its device."""

    xp: ModuleType
    put: Callable[[NDArray[Any]], Array]
    fetch: Callable[[Array], NDArray[Any]]
    segment_sum: Callable[[Segments, Array], Array]
    """Adds the rows of a matrix into their segments."""
    put_floats: Callable[[NDArray[Any]], Array]
    """As `put`, in the smallest type whose matrix products keep all the digits of float32."""
    quick_search: Callable[..., tuple[Ints, Floats]] | None = None
    """A shortcut to the results of `nearest`. It gives a distance of NaN where it is unsure."""


def segmented(numbers: Ints, count: int) -> Segments:
    """The segments that rows with these numbers fall in. A row numbered `count` is in none."""
    from scipy.sparse import csc_array  # Browsing never needs it.

    kept = numbers < count
    places = numbers[kept].astype(np.int32), np.append(0, kept.cumsum()).astype(np.int32)
    return csc_array((np.ones(kept.sum(), np.float32), *places), shape=(count, len(numbers)))


NUMPY = Backend(np, np.asarray, np.asarray, operator.matmul, lambda x: np.asarray(x, np.float32))
