"""Models against a reference, on the same cases and the same resamples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from uqcore.errors import UserError
from uqcore.stats.arrays import Bools, Floats, as_alphas
from uqcore.stats.inference.differences import (
    LEVEL,
    UNSEEN_IN_COUNTS,
    UNSEEN_IN_PROBABILITIES,
    Difference,
    holm,
    paired,
)
from uqcore.stats.metrics.classification import METRICS, USUAL_MARGIN
from uqcore.store.records import StudyInfo
from uqcore.study.conformal.prediction_sets import PredictionSets

SET_FIGURES = ("coverage", "set_size")
_SET_SIZE_MARGIN = 0.1
_COSTS = ("set_size", "review")


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    HIGHER = "higher"
    LOWER = "lower"
    SAME = "no difference"
    UNCLEAR = "too few cases to tell"
    UNDEFINED = "not comparable"


@dataclass(frozen=True)
class Contrast:
    """One figure of one model less the reference's, along α."""

    difference: Difference
    verdicts: list[Verdict]
    lost_to_correction: Bools
    """Where it would count as real on its own, but not among all that are shown."""
    units_to_resolve: Floats


def margin(figure: str) -> float:
    """A difference in this figure that is smaller than its margin is no difference."""
    if figure in METRICS:
        return METRICS[figure].margin
    return _SET_SIZE_MARGIN if figure == "set_size" else USUAL_MARGIN


def lower_is_better(figure: str) -> bool:
    return METRICS[figure].lower_is_better if figure in METRICS else figure in _COSTS


def check_comparable(model: StudyInfo, reference: StudyInfo) -> None:
    if model.fingerprint != reference.fingerprint:
        raise UserError(
            f"{model.backbone} and {reference.backbone} were run on different cases, "
            "labels or roles, so they cannot be compared. Run both again with the same settings."
        )


def difference(
    model: PredictionSets, reference: PredictionSets, figure: str, alpha: float | None
) -> Difference:
    """A model's figure less the reference's, at one α or along the grid. A metric has one entry."""
    check_comparable(model.info, reference.info)
    (value, draws), (reference_value, reference_draws) = (
        _with_resamples(sets, figure, alpha) for sets in (model, reference)
    )
    exact = figure in METRICS and METRICS[figure].of_likeliest_label
    exact = exact and _only_rescaled(model, reference)
    units = np.inf if exact else units_behind(reference, figure)
    classes = len(reference.info.classes)
    with np.errstate(invalid="ignore"):  # An infinite NLL less another.
        gap, gaps = value - reference_value, draws - reference_draws
        return paired(gap, gaps, units, classes, unseen_in(figure), reference.info.widening)


def is_by_construction(sets: PredictionSets, figure: str) -> bool:
    """Whether the figure is no measurement: with folds, the cases set the threshold themselves."""
    return figure == "coverage" and sets.info.cross_validated


def unseen_in(figure: str) -> float:
    """The spread to allow for in a figure's difference, however little the cases show."""
    counts_answers = figure not in METRICS or METRICS[figure].of_likeliest_label
    return UNSEEN_IN_COUNTS if counts_answers else UNSEEN_IN_PROBABILITIES


def units_behind(sets: PredictionSets, figure: str) -> float:
    """The independent observations that a figure rests on."""
    if figure in SET_FIGURES:
        # No patient may have a finding.
        return max(1, min(sets.calibration_units, sets.test_units))
    return sets.effective_units


def _only_rescaled(model: PredictionSets, reference: PredictionSets) -> bool:
    """Whether two heads differ by a temperature alone, which never changes the likeliest label."""
    if model.info.backbone != reference.info.backbone:
        return False
    return {model.calibration, reference.calibration} == {"none", "temperature"}


def _with_resamples(
    sets: PredictionSets, figure: str, alpha: float | None
) -> tuple[Floats, Floats]:
    if figure not in SET_FIGURES:
        value, resampled = sets.resampled_metric(figure)
        return np.array([value]), resampled[:, None]
    figures = sets.figures if alpha is None else sets.at(alpha)
    if alpha is None:
        replays = sets.resampled_means if figures.halvings else sets.resampled
    else:
        replays = (sets.resample_means if figures.halvings else sets.resample)(as_alphas(alpha))
    return figures.mean(figure), getattr(replays, figure)


def judged(
    differences: Sequence[tuple[str, Difference]], neutral: Collection[str] = ("coverage",)
) -> list[Contrast]:
    """Verdicts on figures that are shown together, with Holm's correction over all of them.

    A `neutral` figure is higher or lower, never better: every model aims at the same coverage.
    """
    steps = max((len(change.value) for _, change in differences), default=1)
    stands = holm([np.broadcast_to(change.p, steps) for _, change in differences])
    with np.errstate(invalid="ignore"):  # An exact difference has infinitely many units.
        return [
            Contrast(
                change,
                _verdicts(figure, change, real, figure in neutral),
                (change.p <= LEVEL) & ~real,
                change.units_to_resolve(margin(figure), len(differences)),
            )
            for (figure, change), real in zip(differences, stands, strict=True)
        ]


def _verdicts(figure: str, change: Difference, real: Bools, is_neutral: bool) -> list[Verdict]:
    up, down = Verdict.BETTER, Verdict.WORSE
    if is_neutral:
        up, down = Verdict.HIGHER, Verdict.LOWER
    elif lower_is_better(figure):
        up, down = down, up
    chosen = np.select(
        [real & (change.value > 0), real, change.within(margin(figure))],
        [up, down, Verdict.SAME],
        np.where(np.isnan(change.value), Verdict.UNDEFINED, Verdict.UNCLEAR),
    )
    return [Verdict(word) for word in chosen.tolist()]


def compare(
    models: Sequence[PredictionSets], figures: Sequence[str], alpha: float | None = None
) -> dict[tuple[int, str], Contrast]:
    """Each later model against the first, keyed by its place and the figure."""
    keys = [(place, figure) for place in range(1, len(models)) for figure in figures]
    differences = [(figure, difference(models[k], models[0], figure, alpha)) for k, figure in keys]
    # Smaller sets are better only where the models are alike in coverage.
    neutral = ["coverage"] if models[0].is_one_site else SET_FIGURES
    return dict(zip(keys, judged(differences, neutral), strict=True))
