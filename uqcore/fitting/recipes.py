"""The calibrations. Each is one function in `RECIPES`, and chooses on `tune` alone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Bools
from uqcore.stats.linear import Linear, mean_nll
from uqcore.stats.temperature import search_temperature

SMOOTHINGS = (0.05, 0.10, 0.15, 0.20)
C_GRID = tuple(float(10 ** (half_decades / 2)) for half_decades in range(-10, 5))


class Fit(Protocol):
    def __call__(self, c: float = 1.0, smoothing: float = 0.0) -> Linear: ...


@dataclass(frozen=True)
class Problem:
    fit: Fit
    tune_inputs: NDArray[Any]
    tune_truth: Bools
    multi_label: bool

    def tune_nll(self, linear: Linear) -> float:
        log_probabilities = linear.log_probabilities(self.tune_inputs, self.multi_label)
        return mean_nll(log_probabilities, self.tune_truth, self.multi_label)


@dataclass(frozen=True)
class Calibrated:
    linear: Linear
    parameters: dict[str, float] = field(default_factory=dict)
    warning: str | None = None


def plain(problem: Problem) -> Calibrated:
    return Calibrated(problem.fit())


def temperature(problem: Problem) -> Calibrated:
    linear = problem.fit()
    logits, labels = linear.logits(problem.tune_inputs), problem.tune_truth.argmax(axis=1)
    if problem.multi_label:
        # A certain finding has an infinite logit, which no temperature moves.
        finite = np.isfinite(logits)
        labels = problem.tune_truth[finite].astype(np.int64)
        logits = np.stack([np.zeros(len(labels)), logits[finite]], axis=1)
    found, warning = search_temperature(logits, labels)
    return Calibrated(replace(linear, temperature=found), {"T": found}, warning)


def label_smoothing(problem: Problem) -> Calibrated:
    best = min(SMOOTHINGS, key=lambda smoothing: problem.tune_nll(problem.fit(1.0, smoothing)))
    return Calibrated(problem.fit(1.0, best), {"ε": best})


def weight_decay(problem: Problem) -> Calibrated:
    best = min(C_GRID, key=lambda c: problem.tune_nll(problem.fit(c)))
    at_edge = best in (C_GRID[0], C_GRID[-1])
    warning = f"Weight decay chose C = {best:g}, the end of its range." if at_edge else None
    return Calibrated(problem.fit(best), {"C": best}, warning)


RECIPES: dict[str, Callable[[Problem], Calibrated]] = {
    "none": plain,
    "temperature": temperature,
    "label-smoothing": label_smoothing,
    "weight-decay": weight_decay,
}
WITHOUT_REFITTING = ("none", "temperature")
"""All that can be done to a model's finished outputs."""
