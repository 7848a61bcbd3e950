"""Intervals from resampling whole units."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from uqcore.errors import UserError
from uqcore.stats.arrays import Floats, Ints, as_units, unit_weights
from uqcore.stats.backend import NUMPY, Backend
from uqcore.stats.inference.intervals import Estimate
from uqcore.stats.metrics.classification import METRICS
from uqcore.stats.metrics.evaluation import Evaluator, evaluator_of, point_metrics
from uqcore.stats.metrics.resample_weights import Weights

RESAMPLES = 1000
_CELLS_AT_ONCE = 2**21


def resample_counts(units: Ints, resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Blocks of bootstrap weights, (cases, resamples): how often each case's unit was drawn."""
    codes, _, count = unit_weights(units)
    at_once = max(16, _CELLS_AT_ONCE // len(codes))
    for start in range(0, resamples, at_once):
        drawn = np.empty((count, min(at_once, resamples - start)))
        for column in drawn.T:
            column[:] = np.bincount(rng.integers(count, size=count), minlength=count)
        yield drawn[codes]


def replicates(
    heads: Sequence[Evaluator],
    units: Ints,
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    backend: Backend = NUMPY,
) -> list[dict[str, Floats]]:
    """Each head's metrics in each resample. The same units and seed give the same resamples."""
    parts: list[dict[str, list[Floats]]] = [defaultdict(list) for _ in heads]
    for counts in resample_counts(units, resamples, np.random.default_rng(seed)):
        weights = Weights(backend.put(counts), backend)
        for evaluate, part in zip(heads, parts, strict=True):
            for name, values in evaluate(weights).items():
                part[name].append(backend.fetch(values))
    return [{name: np.concatenate(values) for name, values in part.items()} for part in parts]


def percentile_interval(values: Floats) -> tuple[float, float]:
    defined = values[~np.isnan(values)]
    if not defined.size:
        return np.nan, np.nan
    # No interpolation, which would turn an infinite NLL into NaN.
    low, high = np.quantile(defined, [0.025, 0.975], method="nearest")
    return float(low), float(high)


def metric_interval(
    metric: str, value: float, resampled: Floats, widening: float = 1.0
) -> tuple[float, float]:
    """The 95% interval of a metric, which always holds its value.

    Resampling adds noise to every bin of an ECE and so inflates it. That bias is taken off.
    A widened interval also reaches down by the noise in the value itself.
    """
    low, high = percentile_interval(resampled)
    record = METRICS.get(metric.partition(":")[0])
    bias = 0.0
    if record and record.inflated_by_resampling:
        bias = max(0.0, float(np.mean(resampled)) - value)
        low, high = max(0.0, low - bias), high - bias
    plain = Estimate(np.asarray(value), np.minimum(low, value), np.maximum(high, value))
    if widening == 1:
        return float(plain.low), float(plain.high)
    floor, ceiling = bounds_of(metric)
    wide = plain.widened(widening, floor, ceiling)
    # Resampling doubles the noise's variance, so it adds √2 - 1 of what the value itself holds.
    return float(np.maximum(floor, wide.low - bias / (np.sqrt(2) - 1))), float(wide.high)


def bounds_of(figure: str) -> tuple[float, float]:
    """The least and the most that a metric, coverage or set size can be."""
    record = METRICS.get(figure.partition(":")[0])
    return record.bounds if record else (0, 1 if figure == "coverage" else np.inf)


def bootstrap(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    patients: ArrayLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """A 95% interval for each metric. With `patients`, whole patients are resampled."""
    if resamples < 1:
        raise UserError("resamples must be at least 1.")
    evaluator, cases = evaluator_of(logits, labels)
    [resampled] = replicates([evaluator], as_units(patients, cases), resamples=resamples, seed=seed)
    values = point_metrics(evaluator, cases)
    return {name: metric_interval(name, values[name], resampled[name]) for name in values}
