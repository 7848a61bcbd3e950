"""Computing many metrics at once, on all the cases or on resamples of them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from uqcore.errors import UserError
from uqcore.stats.arrays import Bools, as_labels, as_logits, log_softmax
from uqcore.stats.backend import NUMPY, Array
from uqcore.stats.metrics.classification import METRICS, metric_names
from uqcore.stats.metrics.predictions import Predictions, Resamples
from uqcore.stats.metrics.resample_weights import Weights

Evaluator = Callable[[Weights], dict[str, Array]]
"""Gives one model's metrics by name, as one value for each resample."""


def metrics_of(
    predictions: Predictions, names: Sequence[str], weights: Weights
) -> dict[str, Array]:
    resamples = Resamples(predictions, weights)
    return {name: METRICS[name].function(resamples) for name in names}


def metrics_among(
    rows: Bools, predictions: Predictions, names: Sequence[str], weights: Weights
) -> dict[str, Array]:
    """The metrics of predictions for only these rows. NaN in a resample that holds none."""
    if rows.all():
        return metrics_of(predictions, names, weights)
    backend = weights.backend
    weights = Weights(weights.matrix[backend.put(rows)], backend)
    with np.errstate(invalid="ignore"):
        values = metrics_of(predictions, names, weights)
    has_cases = weights.matrix.sum(0) > 0
    return {name: backend.xp.where(has_cases, value, np.nan) for name, value in values.items()}


def point_metrics(evaluator: Evaluator, cases: int) -> dict[str, float]:
    """The metrics with every case counted once."""
    values = evaluator(Weights(np.ones((cases, 1)), NUMPY))
    return {name: float(value[0]) for name, value in values.items()}


def evaluator_of(logits: ArrayLike, labels: ArrayLike) -> tuple[Evaluator, int]:
    """The evaluator of a user's own logits, and the number of cases."""
    values = as_logits(logits)
    if not len(values):
        raise UserError("Metrics need at least one row of logits.")
    predictions = Predictions(log_softmax(values), as_labels(labels, values.shape))
    return partial(metrics_of, predictions, metric_names()), len(values)


def evaluate(logits: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """The metrics, as fractions. AUROC is NaN where only one class is present."""
    return point_metrics(*evaluator_of(logits, labels))
