"""The metrics that suit a kind of data set: graded classes add one, and findings have their own."""

import numpy as np

from uqcore.stats.arrays import Bools, Floats
from uqcore.stats.linear import against_the_rest
from uqcore.stats.metrics.classification import (
    METRICS,
    Measurable,
    Predictions,
    Ranking,
    mean_where_defined,
)
from uqcore.stats.metrics.resample_weights import Array, Weights

KAPPA = "quadratic_kappa"


class GradedPredictions(Predictions):
    def metrics(self, weights: Weights) -> dict[str, Array]:
        true, said = self.labels, self.answers
        total = weights.matrix.sum(0)
        by_chance = (
            weights.sum(true**2 + said**2) - 2 * weights.sum(true) * weights.sum(said) / total
        )
        kappa = 1 - weights.ratio(weights.sum((true - said) ** 2), by_chance)
        return {**super().metrics(weights), KAPPA: kappa}


class FindingPredictions:
    """Each finding is a two-class problem, named `<metric>:<finding's number>`; then their mean."""

    def __init__(self, log_probabilities: Floats, truth: Bools) -> None:
        both = against_the_rest(log_probabilities)
        self.findings = [
            Predictions(both[:, k], truth[:, k].astype(np.int64)) for k in range(truth.shape[1])
        ]

    def __len__(self) -> int:
        return len(self.findings[0])

    def metrics(self, weights: Weights) -> dict[str, Array]:
        each = [finding.metrics(weights) for finding in self.findings]
        means = {name: mean_where_defined([own[name] for own in each], weights) for name in METRICS}
        return means | {f"{name}:{k}": own[name] for k, own in enumerate(each) for name in METRICS}


class ClassPrecision:
    """The AUPRC of one class against the rest."""

    def __init__(self, log_probabilities: Floats, in_class: Bools) -> None:
        self._ranking, self._count = Ranking(np.exp(log_probabilities), in_class), len(in_class)

    def __len__(self) -> int:
        return self._count

    def metrics(self, weights: Weights) -> dict[str, Array]:
        return {"auprc": self._ranking.areas(weights)[1]}


def predictions_of(
    log_probabilities: Floats, truth: Bools, multi_label: bool, ordered: bool
) -> Measurable:
    if multi_label:
        return FindingPredictions(log_probabilities, truth)
    return (GradedPredictions if ordered else Predictions)(log_probabilities, truth.argmax(axis=1))
