"""The keys of a report that need more of a study than one head's sets."""

from typing import TYPE_CHECKING, Any

from uqcore.stats.arrays import as_alphas
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.conformal.review_share import alpha_for_review
from uqcore.study.conformal.set_options import SetOptions
from uqcore.study.results.summary import number, report_row

if TYPE_CHECKING:
    from uqcore.study.study import Study

_GAPS = {-1: "lower", 0: None, 1: "higher"}


def full_row(
    study: "Study",
    sets: PredictionSets,
    alpha: float,
    halvings: int | None = None,
    by: str | None = None,
    max_review: float | None = None,
) -> dict[str, Any]:
    choice = None if max_review is None else alpha_for_review(study, sets, max_review)
    alpha, by = choice.alpha if choice else alpha, by or sets.set_options.calibrate_by
    row = report_row(sets, alpha, halvings)
    value, *ends = map(number, study.equal_count_ece(sets.calibration))
    return row | {
        "alpha_choice": choice
        and {"tune_review": choice.tune_review, "tune_units": choice.tune_units},
        "without_guarantee": _plain(study, sets, row, halvings)
        if sets.set_options.is_strict
        else None,
        "equal_count_ece": {"value": value, "interval": ends},
        "by": by,
        "subgroups": _subgroups(study, sets, by, alpha) if by else None,
    }


def _plain(
    study: "Study", sets: PredictionSets, row: dict[str, Any], halvings: int | None
) -> dict[str, float]:
    plain = study.sets(sets.calibration, SetOptions(sets.set_options.method)).at(
        row["alpha"], halvings
    )
    size = float(plain.mean_size[0])
    return {"set_size": size, "price": (row["halvings"] or row)["set_size"] - size}


def _subgroups(study: "Study", sets: PredictionSets, column: str, alpha: float) -> dict[str, Any]:
    names, found = study.breakdown(sets, column, as_alphas(alpha))
    rows: dict[str, Any] = {
        name: {"units": int(n)} for name, n in zip(names, found.units, strict=True)
    }
    for key, figure, gaps in (
        ("coverage", found.coverage, found.coverage_gap),
        ("set_size", found.set_size, found.size_gap),
    ):
        for k, name in enumerate(names):
            rows[name] |= {
                key: number(figure.value[k, 0]),
                f"{key}_interval": [number(figure.low[k, 0]), number(figure.high[k, 0])],
                f"{key}_gap": _GAPS[gaps[k, 0]],
            }
    return rows
