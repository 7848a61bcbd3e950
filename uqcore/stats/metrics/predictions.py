"""A model's predictions, prepared so that any metric of any number of resamples is cheap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints, at_labels
from uqcore.stats.backend import Array, segmented
from uqcore.stats.metrics.resample_weights import Weights


class Ranking:
    """One class against the rest.

    The positives' distinct scores are the only thresholds that matter. Each case falls in one of
    three segments for some threshold: a negative above it, a negative on it, or a positive on it.
    Negatives below every threshold, often the most, count only in the total.
    """

    def __init__(self, scores: Floats, positive: Bools) -> None:
        thresholds = np.unique(-scores[positive])
        step = np.searchsorted(thresholds, -scores)
        tied = np.append(thresholds, np.nan)[step] == -scores
        count = len(thresholds)
        numbers = np.where(step < count, step + count * tied * (1 + positive), 3 * count)
        self.segments = segmented(numbers, 3 * count)

    def areas(self, weights: Weights) -> tuple[Array, Array]:
        """The area under the ROC curve, and average precision. NaN where undefined."""
        sums, einsum = weights.sum_by(self.segments), weights.backend.xp.einsum
        above, tied, positives = sums.reshape(3, len(sums) // 3, len(weights.total))
        false, true, present = (above + tied).cumsum(0), positives.cumsum(0), positives.sum(0)
        pairs = present * (weights.total - present)
        misordered = einsum("tr,tr->r", positives, false - tied / 2)
        # Weights are whole numbers, so this only turns 0 / 0 into 0.
        precision = true / (true + false).clip(1, None)
        return (
            weights.ratio(pairs - misordered, pairs),
            weights.ratio(einsum("tr,tr->r", positives, precision), present),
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
        self.brier = ((probabilities - (labels[:, None] == range(self.classes))) ** 2).sum(axis=1)
        self.by_label = segmented(labels, self.classes)
        self.by_predicted = segmented(self.predicted, self.classes)
        self.by_hit = segmented(np.where(self.correct, labels, self.classes), self.classes)
        ranked = [positive] if self.classes == 2 else np.unique(labels)
        self.rankings = [Ranking(probabilities[:, k], labels == k) for k in ranked]


@dataclass(frozen=True)
class Resamples:
    """Predictions under a matrix of resample weights, with the sums that metrics share.

    The last axis of each sum runs along the resamples.
    """

    cases: Predictions
    weights: Weights

    @property
    def total(self) -> Array:
        return self.weights.total

    @cached_property
    def actual(self) -> Array:
        """The weight of each true class."""
        return self.weights.sum_by(self.cases.by_label)

    @cached_property
    def predicted(self) -> Array:
        """The weight of each likeliest class."""
        return self.weights.sum_by(self.cases.by_predicted)

    @cached_property
    def hits(self) -> Array:
        """The weight of each class's correct predictions."""
        return self.weights.sum_by(self.cases.by_hit)

    @cached_property
    def areas(self) -> list[tuple[Array, Array]]:
        """Each ranked class's AUROC and AUPRC."""
        return [ranking.areas(self.weights) for ranking in self.cases.rankings]
