"""How often the sets hold the right answer, and how large they are."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Section, Share, Shares, Text, Tile, Tiles
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY
from uqcore.present.sections.per_finding import false_alarm_text
from uqcore.present.view import View
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.inference.intervals import Estimate, chance_range
from uqcore.tasks import CLASSES_TASK

ALPHA_AXIS = Axis("Misses allowed (α)", 0, float(ALPHA_GRID[-1]), percent=True)
COVERAGE_TIP = CLASSES_TASK.terms.coverage_tip
SIZE_TIP = "Mean set size. At the same coverage, smaller is better."


def headline(view: View) -> Text:
    fixed, unit = view.fixed, view.info.unit
    goal, counted = f"include the right answer for {{}} of 100 {unit}s", "labels"
    if view.info.task.multi_label:
        goal, counted = "flag {} of 100 true findings", "flagged per image"
    covered = fixed.coverage
    sentences = [
        f"Aiming to {goal.format(say.aim(alpha))}: it did for {say.of_100(covered.value[step])} "
        f"(likely {say.span(covered, step).removesuffix('%')}), with "
        f"{fixed.set_size.value[step]:.1f} {counted} on average."
        for step, alpha in enumerate(view.alphas)
    ]
    return Text(sentences, "lead", "headline")


def basis(view: View) -> Text:
    unit, which = view.info.unit, " with a finding" * view.info.task.multi_label
    return Text(
        f"Set on {say.counted(view.sets.calibration_units, f'calibration {unit}')}{which} and "
        f"measured on {say.counted(view.fixed.labelled_units, f'test {unit}')}{which}. "
        + say.guarantee(view.info, view.set_options),
        "note",
    )


def _curves(views: Sequence[View], figure: str) -> tuple[list[Series], list[Marker]]:
    series, markers = [], []
    for variant, view in enumerate(views):
        whole: Estimate = getattr(view.sets.figures.fixed, figure)
        band = {"low": whole.low, "high": whole.high}
        name = view.name if len(views) > 1 else "Measured, with its likely range"
        series.append(
            Series(
                name,
                ALPHA_GRID,
                whole.value,
                view.colour,
                variant=variant,
                counts=None,
                style="line",
                **band,
            )
        )
        markers.append(Marker(view.alphas, getattr(view.fixed, figure).value, view.colour))
    return series, markers


def coverage_chart(views: Sequence[View]) -> Chart:
    series, markers = _curves(views, "coverage")
    lowest = min(0.45, *(np.nan_to_num(own.y, nan=1).min() - 0.03 for own in series))
    return Chart(
        "coverage",
        ALPHA_AXIS,
        Axis(views[0].info.task.terms.coverage, max(0, float(lowest)), 1.01, percent=True),
        [Series("Aim", ALPHA_GRID, 1 - ALPHA_GRID, GREY, "guide"), *series],
        markers,
        rule=views[0].alphas,
    )


def set_size_chart(views: Sequence[View]) -> Chart:
    series, markers = _curves(views, "set_size")
    most = max(1.0, *(float(own.y.max()) for own in series))
    return Chart(
        "set-size",
        ALPHA_AXIS,
        Axis(views[0].info.task.terms.set_size, 0, 1.05 * most),
        series,
        markers,
        views[0].alphas,
    )


def coverage_section(view: View) -> Section:
    fixed, units = view.fixed, view.fixed.labelled_units
    chance = chance_range(view.alphas, view.sets.calibration_units, max(units, 1))
    short = [
        " Below what chance explains." * bool(value < low)
        for value, low in zip(fixed.coverage.value, chance.low, strict=True)
    ]
    tile = Tile(
        "",
        [say.percent(value, 1) for value in fixed.coverage.value],
        [
            f"likely {say.span(fixed.coverage, step)}, {say.counted(units, view.info.unit)}."
            + short[step]
            for step in view.steps
        ],
        name="coverage",
    )
    terms = view.info.task.terms
    return Section(terms.coverage, [Tiles([tile]), coverage_chart([view])], terms.coverage_tip)


def set_size_section(view: View) -> Section:
    size, classes = view.fixed.set_size, len(view.info.classes)
    tile = Tile(
        "",
        [say.decimal(value) for value in size.value],
        [
            f"of {classes}, likely {size.low[step]:.2f} to {size.high[step]:.2f}."
            for step in view.steps
        ],
        name="set-size",
    )
    return Section(view.info.task.terms.set_size, [Tiles([tile]), set_size_chart([view])], SIZE_TIP)


def shares_section(view: View) -> Section:
    fixed, terms = view.fixed, view.info.task.terms
    labels = {
        "single": terms.sizes[1],
        "larger": f"Several {terms.label}s",
        "empty": terms.sizes[0],
    }
    found: dict[str, Estimate] = {name: getattr(fixed, name) for name in labels}
    shares = [
        Share(label, found[name].value, [say.with_span(found[name], s) for s in view.steps], name)
        for name, label in labels.items()
    ]
    return Section(
        "What kind of answer",
        [
            Shares(shares),
            (false_alarm_text if view.info.task.multi_label else single_answers)(view),
        ],
        "The shares of singleton, larger and empty prediction sets.",
    )


def single_answers(view: View) -> Text:
    fixed = view.fixed
    sentences = [
        f"A single label was right {say.percent(fixed.single_correct.value[step])} of the time "
        f"(likely {say.span(fixed.single_correct, step)}, {say.counted(units, view.info.unit)})."
        if units
        else "No case gets a single label at this level."
        for step, units in enumerate(fixed.single_units.tolist())
    ]
    return Text(sentences, name="single-answers")
