"""A decision's figures over many draws of the cases, with the thresholds set afresh in each."""

from collections.abc import Iterable

import numpy as np

from uqcore.stats.arrays import Floats
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.conformal.ladders import ladder_of
from uqcore.stats.conformal.resampling import Draw
from uqcore.stats.decision.operating_points import Outcomes
from uqcore.stats.decision.rule import POSITIVE, REVIEW, RULED_IN, RULED_OUT, Aims, calls_of

FIGURES = ("sensitivity", "specificity", "review")
"""Named as in `OperatingPoints`."""


def replay_calls(
    guarantee: Guarantee,
    calibration: ScoredCases,
    test: ScoredCases,
    draws: Iterable[Draw],
    aims: Aims,
    fold_scores: Floats | None = None,
) -> dict[str, Floats]:
    """Each of `FIGURES` as (draws, 1). A test case that is on neither side is not counted."""
    levels = np.unique(list(aims.levels.values()))
    ladder = ladder_of(guarantee, calibration, test, levels, fold_scores)
    known = test.truth.any(axis=1)
    outcomes, rungs = Outcomes(test.truth[known, POSITIVE], test.units[known]), ladder.rungs[known]
    ill, well = (outcomes.side_weights * rows for rows in (outcomes.ill, ~outcomes.ill))
    shares = []
    for calibrating, testing in draws:
        calls = calls_of(ladder.p_values(calibrating[None])[0, rungs], aims)
        counted = calls != RULED_OUT, calls != RULED_IN, calls == REVIEW
        weights = testing[known] * np.stack([ill, well, outcomes.weights])
        with np.errstate(invalid="ignore"):  # A draw may hold no ill case.
            shares.append((weights * counted).sum(axis=1) / weights.sum(axis=1))
    return dict(zip(FIGURES, np.transpose(shares)[..., None], strict=True))
