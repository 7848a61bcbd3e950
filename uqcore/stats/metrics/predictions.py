"""A model's predictions, prepared so that any metric of any number of resamples is cheap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints, at_labels
from uqcore.stats.backend import Array
from uqcore.stats.metrics.resample_weights import Weights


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
        sums = weights.sum_by(self.segments, self.count)
        above, tied, positives = sums[0::3], sums[1::3], sums[2::3]
        false, true = (above + tied).cumsum(0), positives.cumsum(0)
        ordered_pairs = (positives * (false[-1] - false + tied / 2)).sum(0)
        precision = weights.ratio(true, true + false, 0)
        return (
            weights.ratio(ordered_pairs, true[-1] * false[-1]),
            weights.ratio((positives * precision).sum(0), true[-1]),
        )


class Predictions:
    """Probabilities and true labels, with what the metrics need of each case.

    With two classes, AUROC and AUPRC are those of the `positive` one.
    """

    def __init__(self, log_probabilities: Floats, labels: Ints, positive: int = 1) -> None:
        probabilities = np.exp(log_probabilities)
        self.labels, self.classes = labels, probabilities.shape[1]
        self.predicted = log_probabilities.argmax(axis=1)
        self.correct = self.predicted == labels
        self.confidence = at_labels(probabilities, self.predicted)
        self.nll = -at_labels(log_probabilities, labels)
        self.brier = ((probabilities - np.eye(self.classes)[labels]) ** 2).sum(axis=1)
        ranked = [positive] if self.classes == 2 else np.unique(labels)
        self.rankings = [Ranking(probabilities[:, k], labels == k) for k in ranked]


@dataclass(frozen=True)
class Resamples:
    """Predictions under a matrix of resample weights, with the sums that metrics share.

    The last axis of each sum runs along the resamples.
    """

    cases: Predictions
    weights: Weights

    @cached_property
    def total(self) -> Array:
        return self.weights.matrix.sum(0)

    @cached_property
    def actual(self) -> Array:
        """The weight of each true class."""
        return self.weights.sum_by(self.cases.labels, self.cases.classes)

    @cached_property
    def predicted(self) -> Array:
        """The weight of each likeliest class."""
        return self.weights.sum_by(self.cases.predicted, self.cases.classes)

    @cached_property
    def hits(self) -> Array:
        """The weight of each class's correct predictions."""
        cases = self.cases
        segments = np.where(cases.correct, cases.labels, cases.classes)
        return self.weights.sum_by(segments, cases.classes + 1)[:-1]

    @cached_property
    def areas(self) -> list[tuple[Array, Array]]:
        """Each ranked class's AUROC and AUPRC."""
        return [ranking.areas(self.weights) for ranking in self.cases.rankings]
