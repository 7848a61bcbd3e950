"""The calibrations. Each is one function in `RECIPES`, and chooses on `tune` alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from numpy.typing import NDArray

from uqcore.stats.arrays import Targets
from uqcore.stats.linear import Linear
from uqcore.stats.temperature import search_temperature
from uqcore.tasks import Task

SMOOTHINGS = (0.05, 0.10, 0.15, 0.20)
C_GRID = tuple(float(10 ** (half_decades / 2)) for half_decades in range(-10, 5))
SLACKS = (1e-2, 1e-4, 0.0)
"""How far short of its optimum a fit may stop, in each round of `best_setting`."""


class Fit(Protocol):
    def __call__(self, c: float = 1.0, smoothing: float = 0.0, slack: float = 0.0) -> Linear: ...


@dataclass(frozen=True)
class Problem:
    """What a recipe works with: a way to fit the probe, and the cases to tune on."""

    fit: Fit
    tune_inputs: NDArray[Any]
    tune_targets: Targets
    task: Task

    def tune_nll(self, linear: Linear) -> float:
        log_probabilities = self.task.log_probabilities(linear.logits(self.tune_inputs))
        return self.task.mean_nll(log_probabilities, self.tune_targets)

    def best_setting(self, settings: Sequence[tuple[float, float]]) -> tuple[float, float]:
        """The (C, smoothing) whose fit has the lowest NLL on `tune`.

        A fit is finished only while it could still win, as the worst settings take the longest.
        """
        for slack in SLACKS:
            if len(settings) > 1:
                nll = [self.tune_nll(self.fit(*each, slack)) for each in settings]
                # A rough fit's error goes with the root of its slack.
                limit = min(nll) * (1 + slack**0.5 / 2)
                settings = [
                    each for each, value in zip(settings, nll, strict=True) if not value > limit
                ]
        return settings[0]


@dataclass(frozen=True)
class Calibrated:
    """A recipe's head, the parameters that it chose, and any warning about them."""

    linear: Linear
    parameters: dict[str, float] = field(default_factory=dict)
    warning: str | None = None


def plain(problem: Problem) -> Calibrated:
    return Calibrated(problem.fit())


def temperature(problem: Problem) -> Calibrated:
    linear = problem.fit()
    logits = linear.logits(problem.tune_inputs)
    best, warning = search_temperature(
        *problem.task.temperature_inputs(logits, problem.tune_targets)
    )
    return Calibrated(replace(linear, temperature=best), {"T": best}, warning)


def label_smoothing(problem: Problem) -> Calibrated:
    _, best = problem.best_setting([(1.0, smoothing) for smoothing in SMOOTHINGS])
    return Calibrated(problem.fit(1.0, best), {"ε": best})


def weight_decay(problem: Problem) -> Calibrated:
    best, _ = problem.best_setting([(c, 0.0) for c in C_GRID])
    at_edge = best in (C_GRID[0], C_GRID[-1])
    warning = f"Weight decay chose C = {best:g}, the end of its range." if at_edge else None
    return Calibrated(problem.fit(best), {"C": best}, warning)


RECIPES: dict[str, Callable[[Problem], Calibrated]] = {
    "none": plain,
    "temperature": temperature,
    "label-smoothing": label_smoothing,
    "weight-decay": weight_decay,
}
