"""Coverage and set size in subgroups, and which differ from the rest by more than chance."""

from dataclasses import dataclass

import numpy as np
import scipy

from uqcore.stats.arrays import Bools, Floats, Ints, unit_weights
from uqcore.stats.conformal.curves import weight_above
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL, coverage_by
from uqcore.stats.inference.differences import holm
from uqcore.stats.inference.intervals import Estimate, mean_estimate


@dataclass(frozen=True)
class Breakdown:
    """Figures by (subgroup, α). A gap is -1 below the rest, 1 above, and 0 within chance."""

    units: Ints
    coverage: Estimate
    set_size: Estimate
    coverage_gap: Ints
    size_gap: Ints


def breakdown(
    p: Floats,
    truth: Bools,
    units: Ints,
    subgroups: Ints,
    count: int,
    alphas: Floats,
    calibration_units: Ints | None = None,
    widening: float = 1.0,
) -> Breakdown:
    """The figures of each subgroup.

    `calibration_units` counts those of each subgroup, where subgroups are calibrated apart.
    `widening` multiplies every standard error.
    """
    rows, labels = np.nonzero(truth)
    counted, coverage = coverage_by(
        subgroups[rows], count, p[rows, labels], units[rows], alphas, widening
    )
    sizes = [_unit_sizes(p[subgroups == k], units[subgroups == k], alphas) for k in range(count)]
    nothing = Estimate(*np.full((3, len(alphas)), np.nan))
    means = [
        mean_estimate(sample, p.shape[1], widening) if len(sample) else nothing for sample in sizes
    ]
    set_size = Estimate(
        *np.array([[mean.value, mean.low, mean.high] for mean in means]).swapaxes(0, 1)
    )
    evidence = counted.astype(np.float64)
    size_sign, size_p = _mean_gaps(sizes, widening)
    if calibration_units is not None:
        # Each subgroup's threshold is then a chance event too, which a t-test would miss.
        evidence = evidence * calibration_units / np.maximum(evidence + calibration_units, 1)
        size_p[:] = np.nan
    evidence = np.rint(evidence / widening**2)
    coverage_sign, coverage_p = share_gaps(np.nan_to_num(coverage.value), evidence)
    real = holm(np.concatenate([coverage_p, size_p]))
    gaps = (np.concatenate([coverage_sign, size_sign]) * real).astype(np.int64)
    return Breakdown(counted, coverage, set_size, gaps[:count], gaps[count:])


def _unit_sizes(p: Floats, units: Ints, alphas: Floats) -> Floats:
    codes, shares, count = unit_weights(units)
    return weight_above(p, shares, alphas, codes, count)


def share_gaps(shares: Floats, units: Floats) -> tuple[Floats, Floats]:
    """Fisher's exact test, by twice the nearer tail. It errs safe where units give fractions."""
    from scipy.stats import hypergeom  # Slow to import, and most pages never need it.

    n, total = units[:, None], units.sum()
    hits = np.rint(shares * n)
    every = hits.sum(axis=0)
    tails = np.minimum(
        hypergeom.cdf(hits, total, every, n), hypergeom.sf(hits - 1, total, every, n)
    )
    return np.sign(hits * total - every * n), np.where((n > 0) & (n < total), 2 * tails, np.nan)


def _mean_gaps(samples: list[Floats], widening: float) -> tuple[Floats, Floats]:
    """A t-test of each sample against all the others, on the larger of two standard errors."""
    n = np.array([[len(sample)] for sample in samples], dtype=np.float64)
    sums, squares = (np.array([(sample**k).sum(axis=0) for sample in samples]) for k in (1, 2))
    n = np.where((n >= MIN_UNITS_TO_TELL) & (n.sum() - n >= MIN_UNITS_TO_TELL), n, np.nan)
    rest = sum(map(len, samples)) - n
    rest_sums, rest_squares = sums.sum(axis=0) - sums, squares.sum(axis=0) - squares
    group_ss, rest_ss = squares - sums**2 / n, rest_squares - rest_sums**2 / rest
    # Welch's alone is too bold when a small subgroup's sets happen all to have one size.
    welch = group_ss / (n - 1) / n + rest_ss / (rest - 1) / rest
    pooled = (group_ss + rest_ss) / (n + rest - 2) * (1 / n + 1 / rest)
    gap = np.round(sums / n - rest_sums / rest, 9)
    error = widening * np.sqrt(np.maximum(np.maximum(welch, pooled), 1e-18))
    p = 2 * scipy.special.stdtr(np.minimum(n, rest) - 1, -abs(gap) / error)
    return np.sign(np.nan_to_num(gap)), p
