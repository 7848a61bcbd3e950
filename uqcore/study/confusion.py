"""The model's single best guesses against the truth, in the cells of a confusion matrix."""

import numpy as np

from uqcore.stats.arrays import Bools, Ints
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.first_views.lookup import stored_result

FINDING_CELLS = ("tp", "fn", "fp", "tn")
"""True and false positives and negatives, where a finding's yes is a probability over 50%."""


def cell_key(finding: str, cell: str) -> str:
    return f"{finding}:{cell}"


def _finding_cells(sets: PredictionSets) -> Ints:
    """(cases, findings): the place in `FINDING_CELLS`, or -1 where the truth is uncertain."""
    says_no = sets.head.log_probabilities <= np.log(0.5)
    return np.where(sets.pool.ignored, -1, 2 * ~sets.pool.truth + says_no)


@stored_result
def confusion_counts(sets: PredictionSets) -> Ints:
    """Measured images by true and likeliest class, or by finding and `FINDING_CELLS`."""
    rows, size = sets.pool.measured, len(sets.info.classes)
    if sets.info.task.multi_label:
        cells = _finding_cells(sets)[rows]
        return np.stack([(cells == k).sum(axis=0) for k in range(len(FINDING_CELLS))], axis=1)
    cells = sets.pool.truth.argmax(axis=1) * size + sets.head.log_probabilities.argmax(axis=1)
    return np.bincount(cells[rows], minlength=size**2).reshape(size, size)


@stored_result
def finding_counts(sets: PredictionSets) -> list[tuple[int, int]]:
    """For each finding, the measured cases that have it, and their units."""
    present = (sets.pool.truth & sets.pool.measured[:, None]).T
    return [(int(rows.sum()), len(np.unique(sets.pool.units[rows]))) for rows in present]


def with_likeliest(sets: PredictionSets, key: str) -> Bools:
    """The held-out cases whose likeliest class has this name, or that are in a `cell_key`."""
    classes = sets.info.classes
    if not sets.info.task.multi_label:
        return np.asarray(sets.head.log_probabilities.argmax(axis=1) == classes.index(key))
    finding, _, cell = key.rpartition(":")
    return np.asarray(_finding_cells(sets)[:, classes.index(finding)] == FINDING_CELLS.index(cell))
