"""Deep greyscale values to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def stretch_to_bytes(
    values: NDArray[Any], low: float | None = None, high: float | None = None
) -> NDArray[np.uint8]:
    """Maps `low`..`high` to 0..255. They default to the picture's own least and greatest value."""
    values = values.astype(np.float32)
    if low is None or high is None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    # In place: at the pixel limit, each copy is half a gigabyte.
    values -= low
    values *= 255 / (high - low) if high > low else 0
    np.clip(np.rint(np.nan_to_num(values, copy=False), out=values), 0, 255, out=values)
    return values.astype(np.uint8)
