"""A study's results as plain data: the rows of `report` and the table of `export`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uqcore.stats.arrays import Bools, distinct_rows
from uqcore.stats.conformal.resampling import Spread
from uqcore.stats.conformal.set_summary import SIZE_BANDS
from uqcore.stats.conformal.tail_probability import units_needed
from uqcore.stats.inference.intervals import Estimate
from uqcore.store.records import StoredStudy
from uqcore.study.conformal.prediction_sets import Figures, PredictionSets


def number(value: Any) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def _span(found: Estimate | Spread, *place: int) -> list[float | None]:
    return [number(found.low[*place, 0]), number(found.high[*place, 0])]


def too_few(
    sets: PredictionSets, alpha: float, subgroup: int | None = None
) -> dict[str, tuple[int, int]]:
    """Labels that are in every set for lack of calibration units: how many they have, and need."""
    rows = zip(sets.info.classes, sets.evidence(subgroup), sets.levels(alpha), strict=True)
    wants = {name: (int(has), units_needed(max(level, 1e-9))) for name, has, level in rows}
    return {name: (has, needs) for name, (has, needs) in wants.items() if has < needs}


def report_row(sets: PredictionSets, alpha: float, halvings: int | None = None) -> dict[str, Any]:
    info, head, figures = sets.info, sets.head, sets.at(alpha, halvings)
    fixed, classes, worst = figures.fixed, list(enumerate(info.classes)), figures.worst_class()
    metrics = {name: list(map(number, sets.metric(name))) for name in head.metrics}
    overall = [name for name in metrics if ":" not in name]
    shares = {"empty": fixed.empty, "single": fixed.single, "larger": fixed.larger}
    estimates = {"coverage": fixed.coverage, "set_size": fixed.set_size}
    estimates |= shares | {"single_correct": fixed.single_correct}
    estimates |= {"review": fixed.review, "single_error": fixed.single_error}
    row = {
        "dataset": info.dataset,
        "backbone": info.backbone,
        "calibration": sets.calibration,
        "method": sets.set_options.method,
        "alpha": alpha,
        "per_class": sets.set_options.per_class,
        "must_not_miss": dict(sets.set_options.must_not_miss),
        "calibrate_by": sets.set_options.calibrate_by,
        "recommended": sets.calibration == info.recommended,
        "synthetic": info.synthetic,
        "unit": info.unit,
        "calibration_units": sets.calibration_units,
        "test_units": fixed.labelled_units,
        **{name: number(found.value[0]) for name, found in estimates.items()},
        "set_intervals": {name: _span(found) for name, found in estimates.items()},
        "class_coverage": {name: number(fixed.class_coverage.value[k, 0]) for k, name in classes},
        "class_intervals": {name: _span(fixed.class_coverage, k) for k, name in classes},
        "class_units": {name: int(fixed.class_units[k]) for k, name in classes},
        "worst_class": None if worst is None else info.classes[worst],
        "too_few": {
            name: {"has": has, "needs": needs}
            for name, (has, needs) in too_few(sets, alpha).items()
        },
        "size_coverage": {
            f"{size}{'+' * (size == SIZE_BANDS[-1])}": {
                "units": int(fixed.size_units[band, 0]),
                "coverage": number(fixed.size_coverage.value[band, 0]),
                "interval": _span(fixed.size_coverage, band),
            }
            for band, size in enumerate(SIZE_BANDS)
        },
        "halvings": _halvings(figures, info.classes),
        "metrics": {name: metrics[name][0] for name in overall},
        "intervals": {name: metrics[name][1:] for name in overall},
        "positive": sets.positive,
        "parameters": head.parameters,
        "warnings": list(info.warnings),
    }
    if info.task.multi_label:
        for key, part in (("finding_metrics", 0), ("finding_intervals", slice(1, None))):
            row[key] = {
                name: {metric: metrics[f"{metric}:{k}"][part] for metric in overall}
                for k, name in classes
            }
    return row


def _halvings(figures: Figures, classes: Sequence[str]) -> dict[str, Any] | None:
    steady = figures.halvings
    if steady is None:
        return None
    by_class = steady.class_coverage
    return {
        "count": steady.count,
        "coverage": number(steady.coverage.mean[0]),
        "coverage_range": _span(steady.coverage),
        "set_size": number(steady.set_size.mean[0]),
        "set_size_range": _span(steady.set_size),
        "class_coverage": {name: number(by_class.mean[k, 0]) for k, name in enumerate(classes)},
        "class_ranges": {name: _span(by_class, k) for k, name in enumerate(classes)},
    }


def joined_names(marks: Bools, classes: Sequence[str]) -> np.ndarray:
    """The marked classes of each row, as one text."""
    first, back = distinct_rows(marks)
    names = ["; ".join(classes[k] for k in np.flatnonzero(marks[row]).tolist()) for row in first]
    return np.array(names, dtype=object)[back]


def export_table(stored: StoredStudy, sets: PredictionSets) -> pd.DataFrame:
    classes = stored.info.classes
    cases = stored.cases[["image", "patient", "role"]]
    held_out = pd.DataFrame(
        np.hstack([np.exp(sets.head.log_probabilities), sets.p_values]),
        index=sets.pool.numbers,
        columns=[f"{kind}:{name}" for kind in ("probability", "p_value") for name in classes],
    )
    return cases.assign(label=joined_names(stored.truth, classes)).join(held_out)
