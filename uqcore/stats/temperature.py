"""Temperature scaling."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from uqcore.errors import UserError
from uqcore.stats.arrays import Floats, Ints, as_labels, as_logits, at_labels

BOUNDS = (0.05, 1000.0)
_BISECTION_STEPS = 44


def search_temperature(logits: Floats, labels: Ints) -> tuple[float, str | None]:
    """The T that minimises NLL, and a warning if it lies on a bound.

    NLL is convex in 1/T, so bisection on log T finds the one place where its slope changes sign.
    """
    shifted = logits - logits.max(axis=1, keepdims=True)
    # No temperature helps a true label of probability zero, so such rows have no say.
    possible = np.isfinite(at_labels(shifted, labels))
    if not possible.any():
        raise UserError("A temperature needs at least one row whose true label is possible.")
    shifted, labels = shifted[possible], labels[possible]
    margins = np.where(np.isfinite(shifted), shifted - at_labels(shifted, labels)[:, None], 0)

    def higher_is_better(temperature: float) -> bool:
        odds = np.exp(shifted / temperature)
        return bool(((odds * margins).sum(axis=1) / odds.sum(axis=1)).sum() > 0)

    low, high = BOUNDS
    if not margins.any():
        return 1.0, None
    if higher_is_better(high):
        return high, f"The temperature hit its upper bound, {high:g}: the scores say little."
    if not higher_is_better(low):
        why = "no case was wrong" if (margins <= 0).all() else "the scores are very timid"
        return low, (
            f"The temperature hit its lower bound, {low:g}, since {why} where it was fitted. "
            "Its probabilities may be overconfident."
        )
    for _ in range(_BISECTION_STEPS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if higher_is_better(middle) else (low, middle)
    return math.sqrt(low * high), None


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The T in [0.05, 1000] for which `logits / T` has the lowest NLL. Warns on a bound."""
    values = as_logits(logits)
    temperature, warning = search_temperature(values, as_labels(labels, values.shape))
    if warning:
        warnings.warn(warning, stacklevel=2)
    return temperature
