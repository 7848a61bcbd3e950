"""Whether risks mean what they say: the calibration slope, intercept and smooth curve."""

from dataclasses import dataclass

import numpy as np
import scipy

from uqcore.stats.arrays import Floats, unit_weights
from uqcore.stats.decision.operating_points import Outcomes
from uqcore.stats.inference.intervals import Estimate

_MAX_LOG_ODDS = 30.0
"""A risk of exactly 0 or 1 has infinite log odds, which no fit can take."""
_MAX_ITERATIONS = 100
_CURVE_POINTS = 99
_UNITS_PER_KNOT = 10


@dataclass(frozen=True)
class RiskCalibration:
    """Figures are NaN where no fit exists, as when the risk parts the ill from the well wholly."""

    slope: Estimate
    """1 is right. Under 1, the risks are too extreme."""
    intercept: Estimate
    """With the slope fixed at 1. 0 is right. Under 0, the risks are too high."""
    risks: Floats
    observed: Estimate
    """The smoothed share who are ill at each of `risks`."""


@dataclass(frozen=True)
class _Fit:
    coefficients: Floats
    covariance: Floats
    aic: float


def risk_calibration(
    log_odds: Floats, outcomes: Outcomes, widening: float = 1.0
) -> RiskCalibration:
    x = np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)[:, None]

    def estimate(fit: _Fit, at: Floats) -> Estimate:
        value = at @ fit.coefficients
        error = np.sqrt(np.maximum(((at @ fit.covariance) * at).sum(axis=-1), 0))
        half = widening * scipy.special.stdtrit(max(min(outcomes.side_units) - 1, 1), 0.975) * error
        return Estimate(value, value - half, value + half)

    ends = np.quantile(scipy.special.expit(x), [0.01, 0.99]) if len(x) else (0, 1)
    risks = np.clip(np.linspace(ends[0], ends[1], _CURVE_POINTS), 1e-9, 1 - 1e-9)
    # A good model errs too seldom to place many bends, and the band of an idle one spans 0 to 1.
    counts = range(3, min(4, _overlap(x[:, 0], outcomes) // _UNITS_PER_KNOT) + 1)
    knots = [np.empty(0), *(np.unique(np.quantile(x, np.linspace(0.05, 0.95, n))) for n in counts)]
    fits = [_logistic_fit(_natural_spline(x, each), 0.0, outcomes) for each in knots]
    best = np.argmin([fit.aic for fit in fits])
    curve = estimate(fits[best], _natural_spline(scipy.special.logit(risks)[:, None], knots[best]))
    return RiskCalibration(
        estimate(fits[0], np.array([0.0, 1.0])),
        estimate(_logistic_fit(np.ones_like(x), x[:, 0], outcomes), np.ones(1)),
        risks,
        Estimate(*map(scipy.special.expit, (curve.value, curve.low, curve.high))),
    )


def _overlap(x: Floats, outcomes: Outcomes) -> int:
    """The units of the smaller side, among those whose risk the other side reaches too."""
    ill = outcomes.ill
    shared = (x >= x[ill].min(initial=np.inf)) & (x <= x[~ill].max(initial=-np.inf))
    return min(len(np.unique(outcomes.units[shared & side])) for side in (ill, ~ill))


def _natural_spline(x: Floats, knots: Floats) -> Floats:
    """The basis of a restricted cubic spline. With under three knots, it is a straight line."""
    line = np.hstack([np.ones_like(x), x])
    if len(knots) < 3:
        return line
    cubes = np.maximum(x - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.hstack([line, (bends[:, :-1] - bends[:, -1:]) / (knots[-1] - knots[0])])


def _logistic_fit(design: Floats, offset: Floats | float, outcomes: Outcomes) -> _Fit:
    """Unpenalised coefficients by Newton's method, and their sandwich covariance over units."""
    ill, weights, size = outcomes.ill, outcomes.weights, design.shape[1]
    signs, coefficients = np.where(ill, -1.0, 1.0), np.zeros(size)

    def loss(trial: Floats) -> float:
        return float(weights @ np.logaddexp(0, signs * (design @ trial + offset)))

    for _ in range(_MAX_ITERATIONS if min(outcomes.side_units) else 0):
        log_odds = design @ coefficients + offset
        residuals = design * (weights * -signs * scipy.special.expit(signs * log_odds))[:, None]
        curvature = weights * scipy.special.expit(log_odds) * scipy.special.expit(-log_odds)
        hessian = design.T @ (design * curvature[:, None])
        if np.linalg.matrix_rank(hessian) < size:
            break
        inverse = np.linalg.inv(hessian)
        step = inverse @ residuals.sum(axis=0)
        if abs(step).max() < 1e-8:
            codes, _, count = unit_weights(outcomes.units)
            by_unit = np.stack([np.bincount(codes, column) for column in residuals.T]).T @ inverse
            covariance = by_unit.T @ by_unit * count / max(count - size, 1)
            return _Fit(coefficients + step, covariance, 2 * (loss(coefficients) + size))
        before = loss(coefficients) * (1 + 1e-12)
        while loss(coefficients + step) > before:
            step /= 2
        coefficients = coefficients + step
    return _Fit(np.full(size, np.nan), np.full((size, size), np.nan), np.inf)
