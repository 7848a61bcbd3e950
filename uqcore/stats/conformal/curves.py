"""What the sets look like at each α, as means over units of each unit's own mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uqcore.errors import UserError
from uqcore.stats.arrays import (
    DECIMALS,
    Floats,
    Ints,
    as_alphas,
    as_labels,
    as_units,
    at_labels,
    unit_weights,
)
from uqcore.stats.conformal.ranks import count_below

ALPHA_GRID = np.round(np.arange(1, 101) * 0.005, 3)
DEFAULT_ALPHA = 0.1


@dataclass(frozen=True)
class Curves:
    """Coverage and mean set size along `alphas`."""

    alphas: Floats
    coverage: Floats
    set_size: Floats


def weight_above(
    p: Floats, weights: Floats, alphas: Floats, groups: Ints | None = None, group_count: int = 1
) -> Floats:
    """(groups, alphas): the total weight of the p-values above each α. `p` is (m,) or (m, K)."""
    levels, back = np.unique(alphas, return_inverse=True)
    steps = count_below(levels, p)
    return weight_past(steps, weights, len(levels), groups, group_count)[:, back]


def weight_past(
    steps: Ints, weights: Floats, levels: int, groups: Ints | None = None, group_count: int = 1
) -> Floats:
    """As `weight_above`, given how many of the ascending levels each p-value exceeds."""
    width = levels + 1
    cells = steps if steps.ndim == 2 else steps[:, None]
    if groups is not None:
        cells = cells + groups[:, None] * width
    each: Floats | None = weights
    if cells.shape[1] > 1:
        each = None if (weights == 1).all() else np.repeat(weights, cells.shape[1])
    totals = np.bincount(cells.ravel(), each, group_count * width)
    above = np.cumsum(totals.reshape(group_count, width)[:, :0:-1], axis=1)[:, ::-1]
    return np.asarray(above, dtype=np.float64)


def mean_above(p: Floats, units: Ints, alphas: Floats) -> tuple[Floats, int]:
    """The mean over units of how many of a row's p-values exceed each α, and the unit count."""
    _, shares, count = unit_weights(units)
    return round_shares(weight_above(p, shares, alphas)[0] / (count or np.nan)), count


def round_shares(shares: Floats) -> Floats:
    """Shares rounded to drop the error of a long sum, so that 'all' is exactly 1."""
    return np.round(shares, DECIMALS + 2)


def curves(
    p_values: ArrayLike, labels: ArrayLike, alphas: ArrayLike, *, patients: ArrayLike | None = None
) -> Curves:
    """Coverage and mean set size at each α. With `patients`, each patient counts once."""
    p = np.asarray(p_values, dtype=np.float64)
    if p.ndim != 2 or not p.size or not (p.min() >= 0 and p.max() <= 1):
        raise UserError("p-values must be an (m, K) array between 0 and 1, with at least one row.")
    truth, levels = at_labels(p, as_labels(labels, p.shape)), as_alphas(alphas)
    units = as_units(patients, len(p))
    return Curves(levels, mean_above(truth, units, levels)[0], mean_above(p, units, levels)[0])
