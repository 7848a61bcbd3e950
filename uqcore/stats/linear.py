"""A fitted head as plain arrays: applying one needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Bools, Floats, log_softmax


@dataclass(frozen=True)
class Linear:
    """With no weights, the inputs are a model's own logits."""

    weights: Floats | None = None
    bias: Floats | None = None
    temperature: float = 1.0

    def logits(self, inputs: NDArray[Any]) -> Floats:
        values = inputs.astype(np.float64, copy=False)
        if self.weights is not None and self.bias is not None:
            values = values @ self.weights.T + self.bias
        return values / self.temperature

    def log_probabilities(self, inputs: NDArray[Any], multi_label: bool) -> Floats:
        """One softmax, or one sigmoid for each finding."""
        logits = self.logits(inputs)
        return -np.logaddexp(0, -logits) if multi_label else log_softmax(logits)


def against_the_rest(log_probabilities: Floats) -> Floats:
    """Adds a last axis: the log-probabilities of 'absent' and of 'present'."""
    with np.errstate(divide="ignore"):
        return np.stack([np.log(-np.expm1(log_probabilities)), log_probabilities], axis=-1)


def mean_nll(log_probabilities: Floats, truth: Bools, multi_label: bool) -> float:
    if multi_label:
        absent, present = np.moveaxis(against_the_rest(log_probabilities), -1, 0)
        return float(-np.where(truth, present, absent).mean())
    return float(-log_probabilities[truth].mean())
