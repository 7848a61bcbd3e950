"""Whether the model's stated confidence can be believed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Cell, Cells, Row, Section, Table, Text
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.view import GREY, View
from uqcore.study.first_views.storing import CLASSES_DRAWN

RELIABILITY_TIP = (
    "Reliability diagram: cases binned by the probability of their likeliest answer, with 95% "
    "intervals. It does not depend on α."
)
_DIAGONAL = np.array([0.0, 1.0])


def reliability_chart(views: Sequence[View], label: int | None = None) -> Chart:
    """The reliability diagram of the likeliest label, or of one class's probability."""
    series = [Series("Perfect", _DIAGONAL, _DIAGONAL, GREY, "guide")]
    for variant, view in enumerate(views):
        bins = view.study.reliability(view.calibration, label)
        name, right = view.name if len(views) > 1 else "Measured", bins.accuracy
        points = Series(name, bins.confidence, right.value, view.colour, "points", variant=variant)
        series.append(replace(points, low=right.low, high=right.high, counts=bins.images))
    x = Axis("Stated confidence", -0.03, 1.04, percent=True)
    y = Axis("Right" if label is None else views[0].terms.truly, -0.02, 1.03, percent=True)
    return Chart("reliability", x, y, series, show_counts=len(views) == 1)


def figure_heading(figure: str, view: View) -> Cell:
    name, tip = say.figure_words(figure, view.terms, view.sets.positive)
    return Cell(name, tip=tip)


def ece_floor_row(views: Sequence[View]) -> Cells:
    floors = [view.study.reliability(view.calibration).ece_floor for view in views]
    tip = "Binned ECE is biased upward. A perfectly calibrated model scores this at this n."
    return [Cell("… if perfect", tip=tip), *(say.decimal(floor, 3) for floor in floors)]


def metric_rows(views: Sequence[View], metrics: Sequence[str]) -> list[Cells]:
    rows: list[Cells] = []
    for metric in metrics:
        values = [say.with_interval(*view.sets.metric(metric)) for view in views]
        rows.append([figure_heading(metric, views[0]), *values])
        if metric == "ece" and not views[0].info.task.multi_label:
            rows.append(ece_floor_row(views))
    return rows


def _before_and_after(view: View) -> list[View]:
    """The uncalibrated head and the chosen one, or else the best one on offer."""
    if view.calibration != "none":
        return [replace(view, calibration="none"), view]
    nll = {name: value for name, value in view.info.tune_nll.items() if name != "none"}
    return [view, replace(view, calibration=min(nll, key=nll.__getitem__, default="none"))]


def confidence_section(view: View) -> Section:
    pair, summary, charts = _before_and_after(view), view.summary, []
    titles = ["Before calibration", f"After {say.calibration_name(pair[1].calibration).lower()}"]
    singles = Marker(
        summary.single_confidence, summary.single_correct.value, view.colour, "Single-label cases"
    )
    for head, title in zip(pair, titles, strict=True):
        markers = [singles] if head is view and not view.info.task.multi_label else []
        name = f"reliability-{head.calibration}"
        charts.append(replace(reliability_chart([head]), name=name, title=title, markers=markers))
    counted = view.terms.statements.format(images=view.held_out)
    key = f"{counted}, counted above each point. Below the dashed line, the model is too sure."
    rows = metric_rows(pair, ("ece", "brier", "nll"))
    blocks = Row(charts), Text(key, "note"), Table(["", "Before", "After"], rows, "calibration")
    return Section("Can its confidence be believed?", blocks, RELIABILITY_TIP)


def class_calibration_section(view: View) -> Section:
    charts = [
        replace(reliability_chart([view], k), name=f"reliability-class-{k + 1}", title=name)
        for k, name in enumerate(view.info.classes[:CLASSES_DRAWN])
    ]
    ece = say.with_interval(*view.study.equal_count_ece(view.calibration))
    overall = f"Overall ECE with 15 bins of equal count: {ece}, on {view.held_out}."
    note = f"Each {view.terms.kind}'s own probability, against how often it was true."
    if len(charts) < len(view.info.classes):
        note += f" The first {CLASSES_DRAWN} {view.terms.kinds} are shown."
    blocks = Text(overall, name="equal-count"), Text(note, "note"), Row(charts, "grid")
    return Section(f"Confidence, {view.terms.kind} by {view.terms.kind}", blocks, folded=True)
