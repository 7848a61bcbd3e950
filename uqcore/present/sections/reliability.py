"""Whether the model's stated confidence can be believed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Cell, Live, Row, Section, Table, Text
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY
from uqcore.present.view import View

RELIABILITY_TIP = (
    "Reliability diagram: cases binned by the probability of their likeliest answer, with 95% "
    "intervals. It does not depend on α."
)
_DIAGONAL = np.array([0.0, 1.0])


def reliability_chart(views: Sequence[View], label: int | None = None) -> Chart:
    series = [Series("Perfect", _DIAGONAL, _DIAGONAL, GREY, "guide")]
    for variant, view in enumerate(views):
        bins = view.study.reliability(view.calibration, label)
        right = bins.accuracy
        name = view.name if len(views) > 1 else "Measured"
        series.append(
            Series(
                name,
                bins.confidence,
                right.value,
                view.colour,
                "points",
                right.low,
                right.high,
                bins.images,
                variant,
            )
        )
    return Chart(
        "reliability",
        Axis("Stated confidence", -0.03, 1.04, percent=True),
        Axis("Right" if label is None else "Truly this class", -0.02, 1.03, percent=True),
        series,
        show_counts=len(views) == 1,
    )


def metric_heading(metric: str, view: View) -> Cell:
    name, tip = say.metric_words(metric, view.info, view.sets.positive)
    return Cell(name, tip=tip)


def ece_floors(views: Sequence[View]) -> list[Live | Cell]:
    floors = [own.study.reliability(own.calibration).ece_floor for own in views]
    tip = "Binned ECE is biased upward. A perfectly calibrated model scores this at this n."
    return [Cell("… if perfect", tip=tip), *(say.decimal(floor, 3) for floor in floors)]


def metric_rows(views: Sequence[View], metrics: Sequence[str]) -> list[list[Live | Cell]]:
    rows: list[list[Live | Cell]] = []
    for metric in metrics:
        values = [say.with_interval(*view.sets.metric(metric)) for view in views]
        rows.append([metric_heading(metric, views[0]), *values])
        if metric == "ece" and not views[0].info.task.multi_label:
            rows.append(ece_floors(views))
    return rows


def before_and_after(view: View) -> list[View]:
    """With no calibration chosen, 'after' is the best one on offer."""
    nll = {name: value for name, value in view.info.tune_nll.items() if name != "none"}
    if view.calibration != "none":
        return [replace(view, calibration="none"), view]
    return [view, replace(view, calibration=min(nll, key=nll.__getitem__, default="none"))]


def confidence_section(view: View) -> Section:
    pair, fixed = before_and_after(view), view.fixed
    titles = ["Before calibration", f"After {say.calibration_name(pair[1].calibration).lower()}"]
    singles = Marker(
        fixed.single_confidence, fixed.single_correct.value, view.colour, "Single-label cases"
    )
    charts = [
        replace(
            reliability_chart([own]),
            name=f"reliability-{own.calibration}",
            title=title,
            markers=[singles] if own is view and not view.info.task.multi_label else [],
        )
        for own, title in zip(pair, titles, strict=True)
    ]
    images = view.held_out
    if view.info.task.multi_label:
        images = f"A yes or no for each finding of {images}"
    key = f"{images}, counted above each point. Below the dashed line, the model is too sure."
    table = Table(
        ["", "Before", "After"], metric_rows(pair, ("ece", "brier", "nll")), "calibration"
    )
    return Section(
        "Can its confidence be believed?", [Row(charts), Text(key, "note"), table], RELIABILITY_TIP
    )
