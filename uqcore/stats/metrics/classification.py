"""The nine metrics, each written once over a matrix of resample weights."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from uqcore.errors import UserError
from uqcore.stats.arrays import Bools, Floats, Ints, as_labels, as_logits, at_labels, log_softmax
from uqcore.stats.metrics.resample_weights import NUMPY, Array, Weights

METRICS = ("accuracy", "balanced_accuracy", "auroc", "auprc", "mcc", "f1", "ece", "brier", "nll")
LOWER_IS_BETTER = frozenset({"ece", "brier", "nll"})
BINS = 15


def confidence_bins(confidence: Floats) -> Ints:
    """Equal bins, closed on the right. Both 0 and 1 belong to the outer bins."""
    return np.searchsorted(np.arange(1, BINS) / BINS, confidence, side="left")


class Measurable(Protocol):
    def __len__(self) -> int: ...

    def metrics(self, weights: Weights) -> dict[str, Array]: ...


class Predictions:
    """One head's predictions, sorted once so that any number of resamples is cheap."""

    def __init__(self, log_probabilities: Floats, labels: Ints) -> None:
        probabilities = np.exp(log_probabilities)
        self.labels, self.classes = labels, probabilities.shape[1]
        self.answers = log_probabilities.argmax(axis=1)
        self.correct = self.answers == labels
        self.confidence = at_labels(probabilities, self.answers)
        self.nll = -at_labels(log_probabilities, labels)
        self.brier = ((probabilities - np.eye(self.classes)[labels]) ** 2).sum(axis=1)
        ranked = [1] if self.classes == 2 else np.unique(labels)
        self.rankings = [Ranking(probabilities[:, k], labels == k) for k in ranked]

    def __len__(self) -> int:
        return len(self.labels)

    def metrics(self, weights: Weights) -> dict[str, Array]:
        """Each metric, as one value for each resample."""
        total = weights.matrix.sum(0)
        impossible = np.isinf(self.nll)  # Zero weight times infinity would be NaN.
        nll = weights.sum(np.where(impossible, 0, self.nll)) / total
        return {
            **self._from_confusion(weights, total),
            **ranking_metrics(self.rankings, weights),
            "ece": calibration_error(self.confidence, self.correct, weights) / total,
            "brier": weights.sum(self.brier) / total,
            "nll": weights.backend.xp.where(weights.sum(impossible) > 0, np.inf, nll),
        }

    def _from_confusion(self, weights: Weights, total: Array) -> dict[str, Array]:
        k = self.classes
        actual, answered = weights.by(self.labels, k), weights.by(self.answers, k)
        hits = weights.by(np.where(self.correct, self.labels, k), k + 1)[:k]
        covariance = hits.sum(0) * total - (actual * answered).sum(0)
        spread = (total**2 - (actual**2).sum(0)) * (total**2 - (answered**2).sum(0))
        either = actual + answered
        return {
            "accuracy": hits.sum(0) / total,
            "balanced_accuracy": weights.ratio(hits, actual, 0).sum(0) / (actual > 0).sum(0),
            "mcc": weights.ratio(covariance, spread**0.5, 0),
            "f1": weights.ratio(2 * hits, either, 0).sum(0) / (either > 0).sum(0),
        }


class Ranking:
    """One class against the rest.

    The positives' distinct scores are the only thresholds that matter. Each case falls in one of
    three segments for some threshold: a negative above it, a negative on it, or a positive on it.
    """

    def __init__(self, scores: Floats, positive: Bools) -> None:
        thresholds = np.unique(-scores[positive])
        step = np.searchsorted(thresholds, -scores)
        tied = np.append(thresholds, np.nan)[step] == -scores
        self.segments = 3 * step + tied + positive
        self.count = 3 * (len(thresholds) + 1)

    def areas(self, weights: Weights) -> tuple[Array, Array]:
        """The area under the ROC curve, and average precision. NaN where undefined."""
        sums = weights.by(self.segments, self.count)
        above, tied, positives = sums[0::3], sums[1::3], sums[2::3]
        false, true = (above + tied).cumsum(0), positives.cumsum(0)
        ordered_pairs = (positives * (false[-1] - false + tied / 2)).sum(0)
        precision = weights.ratio(true, true + false, 0)
        return (
            weights.ratio(ordered_pairs, true[-1] * false[-1]),
            weights.ratio((positives * precision).sum(0), true[-1]),
        )


def ranking_metrics(rankings: list[Ranking], weights: Weights) -> dict[str, Array]:
    areas = [ranking.areas(weights) for ranking in rankings]
    return {
        "auroc": mean_where_defined([area for area, _ in areas], weights),
        "auprc": mean_where_defined([area for _, area in areas], weights),
    }


def mean_where_defined(values: list[Array], weights: Weights) -> Array:
    xp = weights.backend.xp
    stacked = xp.stack(values)
    return weights.ratio(xp.nansum(stacked, 0), (~xp.isnan(stacked)).sum(0))


def calibration_error(confidence: Floats, correct: Bools, weights: Weights) -> Array:
    """ECE times the total weight."""
    in_bin = np.arange(BINS)[:, None] == confidence_bins(confidence)
    return abs(weights.sum(in_bin * (correct - confidence))).sum(0)


def point_metrics(predictions: Measurable) -> dict[str, float]:
    values = predictions.metrics(Weights(np.ones((len(predictions), 1)), NUMPY))
    return {
        name: float(values[name][0])
        for name in dict.fromkeys([*METRICS, *values])
        if name in values
    }


def as_predictions(logits: ArrayLike, labels: ArrayLike) -> Predictions:
    values = as_logits(logits)
    if not len(values):
        raise UserError("Metrics need at least one row of logits.")
    return Predictions(log_softmax(values), as_labels(labels, values.shape))


def evaluate(logits: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """The nine metrics, as fractions. AUROC is NaN where only one class is present."""
    return point_metrics(as_predictions(logits, labels))
