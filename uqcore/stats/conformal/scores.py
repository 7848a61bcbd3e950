"""Nonconformity scores: how badly each label fits an image. Each is a record in `SCORES`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uqcore.errors import unknown
from uqcore.stats.arrays import Floats, Ints, row_blocks


@dataclass(frozen=True)
class Raps:
    """Each rank past `k_reg` adds `penalty` to a label's score."""

    k_reg: int = 2
    penalty: float = 0.01


def ranking(log_probabilities: Floats) -> Ints:
    """Classes from likeliest to least likely. Ties keep class order."""
    return np.argsort(-log_probabilities, axis=1, kind="stable")


def lac(log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
    """The LAC score as log odds: the order of 1 - p, but it saturates at neither end."""
    with np.errstate(divide="ignore"):
        scores = np.log1p(-np.exp(log_probabilities)) - log_probabilities
    # 1 - p loses its digits near 1, so a clear winner is scored by the mass of its rivals.
    rows, winners = np.divmod(np.flatnonzero(log_probabilities > np.log(0.9)), scores.shape[1])
    ascending = np.sort(log_probabilities[rows], axis=1)
    runner_up = np.maximum(ascending[:, -2:-1], np.finfo(np.float64).min)
    with np.errstate(divide="ignore"):
        log_other_mass = runner_up[:, 0] + np.log(np.exp(ascending[:, :-1] - runner_up).sum(axis=1))
    scores[rows, winners] = log_other_mass - ascending[:, -1]
    return scores


def regularised_adaptive(log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
    """The RAPS score: mass ranked above + u p + penalty, less 1.

    It is summed from the tail, so that small masses survive rounding.
    """
    order = ranking(log_probabilities)
    ranked = np.exp(np.take_along_axis(log_probabilities, order, axis=1))
    tail_mass = np.cumsum(ranked[:, ::-1], axis=1)[:, ::-1]
    excess = np.maximum(0, np.arange(1, ranked.shape[1] + 1) - raps.k_reg)
    by_rank = raps.penalty * excess - (tail_mass - u[:, None] * ranked)
    scores = np.empty_like(by_rank)
    np.put_along_axis(scores, order, by_rank, axis=1)
    return scores


def adaptive(log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
    return regularised_adaptive(log_probabilities, u, Raps(0, 0.0))


def ordinal(log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
    """The ordinal score, whose sets are contiguous ranges of grades.

    A range grows from the likeliest grade toward the likelier neighbour, the lower on a tie.
    A grade's score is minus the log of the mass still outside as it joins, itself included.
    """
    count, grades = log_probabilities.shape
    rows = np.arange(count)
    padded = np.pad(log_probabilities, ((0, 0), (1, 1)), constant_values=-np.inf)
    log_cdf = np.logaddexp.accumulate(padded, axis=1)
    log_tail = np.logaddexp.accumulate(padded[:, ::-1], axis=1)[:, ::-1]
    below = log_probabilities.argmax(axis=1)
    above = below + 2
    scores, latest = np.zeros_like(padded), np.zeros(count)
    for _ in range(grades - 1):
        down = (below > 0) & ((above > grades) | (padded[rows, below] >= padded[rows, above]))
        latest = np.maximum(latest, -np.logaddexp(log_cdf[rows, below], log_tail[rows, above]))
        scores[rows, np.where(down, below, above)] = latest
        below, above = below - down, above + ~down
    return scores[:, 1:-1]


@dataclass(frozen=True)
class Score:
    """A method of making prediction sets: how labels are scored, and how that is described."""

    name: str
    function: Callable[[Floats, Floats, Raps], Floats]
    """From log-probabilities, a uniform draw for each case and RAPS's parameters."""
    label: str
    description: str
    randomised: bool = False
    needs_order: bool = False
    """Its sets are unbroken ranges of grades."""


_ADAPTIVE = "A label's score is the probability of the likelier labels, plus a random share of its"
SCORES = {
    score.name: score
    for score in (
        Score(
            "lac",
            lac,
            "Smallest sets (LAC)",
            "A label's score is its own probability (LAC), which gives the smallest sets.",
        ),
        Score(
            "raps",
            regularised_adaptive,
            "Adaptive, capped (RAPS)",
            f"{_ADAPTIVE} own and a penalty on low ranks that was tuned on the tune cases (RAPS).",
            randomised=True,
        ),
        Score("aps", adaptive, "Adaptive (APS)", f"{_ADAPTIVE} own (APS).", randomised=True),
        Score(
            "ordinal",
            ordinal,
            "Range of grades (ordinal)",
            "A set is an unbroken range of grades, grown from the likeliest one.",
            needs_order=True,
        ),
    )
}


def score_named(method: str) -> Score:
    if method not in SCORES:
        raise unknown("method", method, SCORES)
    return SCORES[method]


def nonconformity(method: str, log_probabilities: Floats, u: Floats, raps: Raps) -> Floats:
    """The score of every label of every case."""
    function, scores = score_named(method).function, np.empty_like(log_probabilities)
    for rows in row_blocks(scores):
        scores[rows] = function(log_probabilities[rows], u[rows], raps)
    return scores
