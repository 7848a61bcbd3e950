"""The metrics. Adding one is adding a function with `@metric` above it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.backend import Array
from uqcore.stats.metrics.predictions import Resamples

BINS = 15
USUAL_MARGIN = 0.02
MetricFunction = Callable[[Resamples], Array]


@dataclass(frozen=True)
class Metric:
    """A figure of merit: how it is computed, compared and named."""

    name: str
    function: MetricFunction
    """Gives its value in each resample."""
    label: str
    description: str
    lower_is_better: bool = False
    margin: float = USUAL_MARGIN
    """A difference smaller than this is no difference."""
    bounds: tuple[float, float] = (0, 1)
    """The least and the most that it can be."""
    needs_order: bool = False
    of_likeliest_label: bool = False
    """It ignores the probabilities, so a temperature cannot change it."""
    inflated_by_resampling: bool = False
    needs_two_outcomes: bool = False
    """It says nothing of a finding that is absent from every case, or present in all."""


METRICS: dict[str, Metric] = {}


def metric(label: str, description: str, **traits: Any) -> Callable[[MetricFunction], Metric]:
    """Enters a function in `METRICS`, under its own name."""

    def enter(function: MetricFunction) -> Metric:
        name = function.__name__
        return METRICS.setdefault(name, Metric(name, function, label, description, **traits))

    return enter


@metric("Accuracy", "How often the likeliest label is right.", of_likeliest_label=True)
def accuracy(sums: Resamples) -> Array:
    return sums.hits.sum(0) / sums.total


@metric(
    "Balanced accuracy",
    "Accuracy with every class counting alike.",
    of_likeliest_label=True,
    needs_two_outcomes=True,
)
def balanced_accuracy(sums: Resamples) -> Array:
    return sums.weights.ratio(sums.hits, sums.actual, 0).sum(0) / (sums.actual > 0).sum(0)


@metric("Ranking (AUROC)", "Area under the ROC curve, each class against the rest.")
def auroc(sums: Resamples) -> Array:
    return sums.weights.mean_where_defined([area for area, _ in sums.areas])


@metric(
    "Precision (AUPRC)", "Average precision, each class against the rest.", needs_two_outcomes=True
)
def auprc(sums: Resamples) -> Array:
    return sums.weights.mean_where_defined([area for _, area in sums.areas])


@metric(
    "Agreement (MCC)",
    "Matthews correlation coefficient.",
    bounds=(-1, 1),
    of_likeliest_label=True,
    needs_two_outcomes=True,
)
def mcc(sums: Resamples) -> Array:
    total, actual, predicted = sums.total, sums.actual, sums.predicted
    covariance = sums.hits.sum(0) * total - (actual * predicted).sum(0)
    spread = (total**2 - (actual**2).sum(0)) * (total**2 - (predicted**2).sum(0))
    return sums.weights.ratio(covariance, spread**0.5, 0)


@metric(
    "F1",
    "The harmonic mean of precision and recall, averaged over classes.",
    of_likeliest_label=True,
    needs_two_outcomes=True,
)
def f1(sums: Resamples) -> Array:
    either = sums.actual + sums.predicted
    return sums.weights.ratio(2 * sums.hits, either, 0).sum(0) / (either > 0).sum(0)


@metric(
    "Grade agreement (κ)",
    "Cohen's kappa with quadratic weights.",
    bounds=(-1, 1),
    needs_order=True,
    of_likeliest_label=True,
)
def quadratic_kappa(sums: Resamples) -> Array:
    true, predicted, weighted = sums.cases.labels, sums.cases.predicted, sums.weights.sum
    by_chance = (
        weighted(true**2 + predicted**2) - 2 * weighted(true) * weighted(predicted) / sums.total
    )
    return 1 - sums.weights.ratio(weighted((true - predicted) ** 2), by_chance)


@metric(
    "Confidence gap (ECE)",
    f"Expected calibration error, in {BINS} bins. Lower is better.",
    lower_is_better=True,
    inflated_by_resampling=True,
)
def ece(sums: Resamples) -> Array:
    cases = sums.cases
    in_bin = np.arange(BINS)[:, None] == confidence_bins(cases.confidence)
    return abs(sums.weights.sum(in_bin * (cases.correct - cases.confidence))).sum(0) / sums.total


@metric(
    "Squared error (Brier)",
    "Brier score, summed over classes. Lower is better.",
    bounds=(0, 2),
    lower_is_better=True,
)
def brier(sums: Resamples) -> Array:
    return sums.weights.sum(sums.cases.brier) / sums.total


@metric(
    "Surprise (NLL)",
    "Negative log-likelihood of the true label. Lower is better.",
    lower_is_better=True,
    margin=0.05,
    bounds=(0, np.inf),
)
def nll(sums: Resamples) -> Array:
    weights, impossible = sums.weights, np.isinf(sums.cases.nll)
    # Zero weight times infinity would be NaN.
    finite = weights.sum(np.where(impossible, 0, sums.cases.nll)) / sums.total
    return weights.backend.xp.where(weights.sum(impossible) > 0, np.inf, finite)


def confidence_bins(confidence: Floats) -> Ints:
    """Each confidence's bin of equal width, closed on the right. 0 and 1 are in the outer bins."""
    return np.searchsorted(np.arange(1, BINS) / BINS, confidence, side="left")


def metric_names(ordered: bool = False) -> list[str]:
    """The metrics of any classes, and with `ordered`, then those that need grades."""
    chosen = [each for each in METRICS.values() if ordered or not each.needs_order]
    return [each.name for each in sorted(chosen, key=lambda each: each.needs_order)]
