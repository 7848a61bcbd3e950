"""All that depends on the kind of label. Adding a kind is adding a subclass to `TASKS`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from uqcore.stats.arrays import IGNORED, Bools, Floats, Ints, Targets, log_softmax
from uqcore.stats.backend import Array
from uqcore.stats.conformal.scores import SCORES, Raps, nonconformity
from uqcore.stats.linear import merged_logits
from uqcore.stats.metrics.classification import METRICS, metric_names
from uqcore.stats.metrics.evaluation import Evaluator, metrics_among, metrics_of
from uqcore.stats.metrics.predictions import Predictions
from uqcore.stats.metrics.resample_weights import Weights
from uqcore.tasks.terms import CLASS_TERMS, FINDING_TERMS, Terms


@dataclass(frozen=True)
class Task:
    """Each image has exactly one of several classes. Other kinds of label override what differs."""

    name: ClassVar[str] = "classes"
    link: ClassVar[str] = "softmax"
    """From logits to probabilities. A probe's loss is the cross-entropy under this link."""
    ordered: ClassVar[bool] = False
    multi_label: ClassVar[bool] = False
    terms: ClassVar[Terms] = CLASS_TERMS

    @property
    def methods(self) -> list[str]:
        """The names of the scores that can make its sets."""
        return [name for name, score in SCORES.items() if self.ordered or not score.needs_order]

    def log_probabilities(self, logits: Floats) -> Floats:
        return log_softmax(logits)

    def logits(self, log_probabilities: Floats) -> Floats:
        """Logits that give these log-probabilities."""
        return log_probabilities

    def scores(self, method: str, log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
        """The nonconformity score of every label of every case."""
        return nonconformity(method, log_probabilities, u, raps)

    def log_odds(self, log_probabilities: Floats, positive: Sequence[int]) -> Floats:
        """The log odds that a case is of one of these classes. Classes lie along the last axis."""
        others = [k for k in range(log_probabilities.shape[-1]) if k not in positive]
        sides = merged_logits(log_probabilities, (others, positive))
        return sides[..., 1] - sides[..., 0]

    def choices(self, log_probabilities: Floats, targets: Targets) -> tuple[Floats, Ints]:
        """The cases as choices of one outcome: the outcomes' log-probabilities, and the true one.

        A case makes one choice, or one for each finding whose truth is known.
        """
        return log_probabilities, targets.argmax(axis=1)

    def choice_rows(self, targets: Targets) -> Ints:
        """The case that makes each of those choices."""
        return np.arange(len(targets))

    def temperature_inputs(self, logits: Floats, targets: Targets) -> tuple[Floats, Ints]:
        """The logits and true outcomes of those choices, which a temperature is fitted on."""
        return logits, targets.argmax(axis=1)

    def tunable(self, targets: Targets, learnt: Bools) -> tuple[Bools, Targets]:
        """The cases to tune on, and their targets: no choice helps a class that was not learnt."""
        rows = np.asarray(((targets > 0) & learnt).any(axis=1))
        return rows, targets[rows]

    def mean_nll(self, log_probabilities: Floats, targets: Targets) -> float:
        outcomes, true = self.choices(log_probabilities, targets)
        return float(-outcomes[np.arange(len(true)), true].mean())

    def boldest_error(self, log_probabilities: Floats, targets: Targets) -> Floats:
        """Ranks the cases by the highest probability that the model gives to something false."""
        return np.asarray(log_probabilities.max(axis=1, where=targets == 0, initial=-np.inf))

    def evaluator(self, log_probabilities: Floats, targets: Targets) -> Evaluator:
        predictions = Predictions(log_probabilities, targets.argmax(axis=1))
        return partial(metrics_of, predictions, metric_names(self.ordered))


class GradesTask(Task):
    """The classes are grades, from the lowest to the highest."""

    name = "grades"
    ordered = True


class FindingsTask(Task):
    """Each image has any number of findings, and each finding is a yes or no of its own.

    An `IGNORED` cell is neither. It is not a true label, so it never calibrates or is covered.
    """

    name = "findings"
    link = "sigmoid"
    multi_label = True
    terms = FINDING_TERMS

    @property
    def methods(self) -> list[str]:
        return ["lac"]

    def log_probabilities(self, logits: Floats) -> Floats:
        return -np.logaddexp(0, -logits)

    def logits(self, log_probabilities: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return log_probabilities - np.log(-np.expm1(log_probabilities))

    def scores(self, method: str, log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
        return -log_probabilities

    def log_odds(self, log_probabilities: Floats, positive: Sequence[int]) -> Floats:
        [finding] = positive
        return self.logits(log_probabilities[..., finding])

    def choices(self, log_probabilities: Floats, targets: Targets) -> tuple[Floats, Ints]:
        known = targets != IGNORED
        present = log_probabilities[known]
        with np.errstate(divide="ignore"):
            absent = np.log(-np.expm1(present))
        return np.stack([absent, present], axis=1), targets[known].astype(np.int64)

    def choice_rows(self, targets: Targets) -> Ints:
        return np.nonzero(targets != IGNORED)[0]

    def temperature_inputs(self, logits: Floats, targets: Targets) -> tuple[Floats, Ints]:
        # No temperature moves a certain finding's infinite logit.
        usable = np.isfinite(logits) & (targets != IGNORED)
        pairs = np.stack([np.zeros(usable.sum()), logits[usable]], axis=1)
        return pairs, targets[usable].astype(np.int64)

    def tunable(self, targets: Targets, learnt: Bools) -> tuple[Bools, Targets]:
        usable = (targets != IGNORED) & learnt
        rows = np.asarray(usable.any(axis=1))
        return rows, np.where(usable, targets, IGNORED).astype(np.int8)[rows]

    def boldest_error(self, log_probabilities: Floats, targets: Targets) -> Floats:
        errors = abs(np.exp(log_probabilities) - targets)
        return np.asarray(errors.max(axis=1, where=targets != IGNORED, initial=0))

    def evaluator(self, log_probabilities: Floats, targets: Targets) -> Evaluator:
        """Each finding's metrics are named `<metric>:<its number>`, and follow their means."""
        names = metric_names()
        findings = [
            _finding_evaluator(*self.choices(column, marks), marks != IGNORED)
            for column, marks in zip(log_probabilities.T, targets.T, strict=True)
        ]

        def evaluate(weights: Weights) -> dict[str, Array]:
            each = [finding(weights) for finding in findings]
            means = {
                name: weights.mean_where_defined([row[name] for row in each]) for name in names
            }
            return means | {f"{name}:{k}": row[name] for k, row in enumerate(each) for name in row}

        return evaluate


def _finding_evaluator(outcomes: Floats, true: Ints, known: Bools) -> Evaluator:
    """The metrics of one finding, on the cases where its truth is known."""
    predictions, names = Predictions(outcomes, true), metric_names()
    # Always saying no would score a perfect 1 on a finding that no case has.
    is_one_sided = len(np.unique(true)) < 2
    undefined = [name for name in names if is_one_sided and METRICS[name].needs_two_outcomes]

    def evaluate(weights: Weights) -> dict[str, Array]:
        values = metrics_among(known, predictions, names, weights)
        return values | {name: values[name] * np.nan for name in undefined}

    return evaluate


CLASSES_TASK, GRADES_TASK, FINDINGS_TASK = Task(), GradesTask(), FindingsTask()
TASKS = {task.name: task for task in (CLASSES_TASK, GRADES_TASK, FINDINGS_TASK)}
