"""All that depends on the kind of label. Adding a kind is adding a subclass to `TASKS`."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints, log_softmax
from uqcore.stats.conformal.scores import SCORES, Raps, nonconformity
from uqcore.stats.metrics.classification import metric_names
from uqcore.stats.metrics.evaluation import Evaluator, metrics_of
from uqcore.stats.metrics.predictions import Predictions
from uqcore.stats.metrics.resample_weights import Array, Weights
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

    def scores(self, method: str, log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
        """The nonconformity score of every label of every case."""
        return nonconformity(method, log_probabilities, u, raps)

    def choices(self, log_probabilities: Floats, truth: Bools) -> tuple[Floats, Ints]:
        """The cases as choices of one outcome: the outcomes' log-probabilities, and the true one.

        A case makes one choice, or several in a row.
        """
        return log_probabilities, truth.argmax(axis=1)

    def temperature_inputs(self, logits: Floats, truth: Bools) -> tuple[Floats, Ints]:
        """The logits and true outcomes of those choices, which a temperature is fitted on."""
        return logits, truth.argmax(axis=1)

    def mean_nll(self, log_probabilities: Floats, truth: Bools) -> float:
        outcomes, true = self.choices(log_probabilities, truth)
        return float(-outcomes[np.arange(len(true)), true].mean())

    def evaluator(self, log_probabilities: Floats, truth: Bools) -> Evaluator:
        predictions = Predictions(log_probabilities, truth.argmax(axis=1))
        return partial(metrics_of, predictions, metric_names(self.ordered))


class GradesTask(Task):
    """The classes are grades, from the lowest to the highest."""

    name = "grades"
    ordered = True


class FindingsTask(Task):
    """Each image has any number of findings, and each finding is a yes or no of its own."""

    name = "findings"
    link = "sigmoid"
    multi_label = True
    terms = FINDING_TERMS

    @property
    def methods(self) -> list[str]:
        return ["lac"]

    def log_probabilities(self, logits: Floats) -> Floats:
        return -np.logaddexp(0, -logits)

    def scores(self, method: str, log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
        return -log_probabilities

    def choices(self, log_probabilities: Floats, truth: Bools) -> tuple[Floats, Ints]:
        present = log_probabilities.ravel()
        with np.errstate(divide="ignore"):
            absent = np.log(-np.expm1(present))
        return np.stack([absent, present], axis=1), truth.ravel().astype(np.int64)

    def temperature_inputs(self, logits: Floats, truth: Bools) -> tuple[Floats, Ints]:
        finite = np.isfinite(logits)  # No temperature moves a certain finding's infinite logit.
        pairs = np.stack([np.zeros(finite.sum()), logits[finite]], axis=1)
        return pairs, truth[finite].astype(np.int64)

    def evaluator(self, log_probabilities: Floats, truth: Bools) -> Evaluator:
        """Each finding's metrics are named `<metric>:<its number>`, and follow their means."""
        names = metric_names()
        findings = [
            Predictions(*self.choices(log_probabilities[:, k], truth[:, k]))
            for k in range(truth.shape[1])
        ]

        def evaluate(weights: Weights) -> dict[str, Array]:
            each = [metrics_of(finding, names, weights) for finding in findings]
            means = {
                name: weights.mean_where_defined([row[name] for row in each]) for name in names
            }
            return means | {f"{name}:{k}": row[name] for k, row in enumerate(each) for name in row}

        return evaluate


CLASSES_TASK, GRADES_TASK, FINDINGS_TASK = Task(), GradesTask(), FindingsTask()
TASKS = {task.name: task for task in (CLASSES_TASK, GRADES_TASK, FINDINGS_TASK)}
