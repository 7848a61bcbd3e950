"""The links from logits to probabilities, with what Newton's method needs of their losses.

Classes lie along the first axis, as sums over a short last axis are slow.
"""

import math

import torch
from torch import Tensor


class Softmax:
    """The classes exclude each other. The loss is the cross-entropy."""

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=0)

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -targets * logits.log_softmax(dim=0)

    def outcomes(self, classes: int) -> int:
        """How many outcomes share a smoothed label's probability."""
        return classes

    def least_loss(self, smoothing: float, classes: int) -> float:
        """The mean loss of a cell when every probability equals its smoothed target."""
        return _entropy(smoothing, classes) / classes

    def penalty_factor(self, classes: int) -> int:
        """Two softmax rows share what scikit-learn's single row holds, and so half its penalty."""
        return 2 if classes == 2 else 1

    def coupled(self, change: Tensor) -> Tensor:
        """A change summed over the logits that share one normalisation."""
        return change.sum(dim=0)

    def identifiable(self, step: Tensor) -> Tensor:
        """A step without the part that changes no probability."""
        return step - step.mean(dim=0)


class Sigmoid(Softmax):
    """Each finding is a yes or no of its own. The loss is the binary cross-entropy."""

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return torch.nn.functional.softplus(logits, threshold=40) - targets * logits

    def outcomes(self, classes: int) -> int:
        return 2

    def least_loss(self, smoothing: float, classes: int) -> float:
        return _entropy(smoothing, 2)

    def penalty_factor(self, classes: int) -> int:
        return 1

    def coupled(self, change: Tensor) -> Tensor:
        return change

    def identifiable(self, step: Tensor) -> Tensor:
        return step


def _entropy(smoothing: float, outcomes: int) -> float:
    false = smoothing / outcomes
    true = 1 - smoothing + false
    return -true * math.log(true) - (1 - true) * math.log(false) if smoothing else 0.0


LINKS = {"softmax": Softmax(), "sigmoid": Sigmoid()}
