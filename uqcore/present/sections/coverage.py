"""How often the sets hold the right answer, and how large they are."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import (
    Block,
    Cells,
    Row,
    Section,
    Share,
    Shares,
    Table,
    Text,
    Tile,
    Tiles,
)
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.sections.per_finding import false_alarm_text
from uqcore.present.view import GREY, View
from uqcore.stats.arrays import Ints
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.inference.intervals import Estimate
from uqcore.study.external.shift import falls_short

ALPHA_AXIS = Axis("Misses allowed (α)", 0, float(ALPHA_GRID[-1]), percent=True)
AIM_LINE = Series("Aim", ALPHA_GRID, 1 - ALPHA_GRID, GREY, "guide")


def aim_and_result(view: View, covered: Estimate, where: str = "") -> list[str]:
    """For each α, a sentence without its full stop: what the sets aimed at and what they did."""
    return [
        f"Aiming to {view.terms.goal.format(aim=say.aim(alpha), unit=view.info.unit)}: "
        f"{where}it did for {say.of_100(covered.value[step])} "
        f"(likely {say.span(covered, step).removesuffix('%')})"
        for step, alpha in enumerate(view.alphas)
    ]


def headline(view: View) -> Text:
    summary, members = view.summary, view.terms.set_members
    if not summary.labelled_units:
        unmeasured = f"No test {view.info.unit} has a finding, so the aim cannot be checked."
        return Text(unmeasured, "lead", "headline")
    size = summary.set_size
    if view.info.cross_validated:  # Coverage is at the aim for any model, so its cost leads.
        sentences = [
            f"Aiming to {view.terms.goal.format(aim=say.aim(alpha), unit=view.info.unit)} takes "
            f"{size.value[k]:.2f} {members} on average "
            f"(likely {size.low[k]:.2f} to {size.high[k]:.2f})."
            for k, alpha in enumerate(view.alphas)
        ]
    else:
        results = zip(aim_and_result(view, summary.coverage), size.value, strict=True)
        sentences = [f"{result}, with {mean:.1f} {members} on average." for result, mean in results]
    return Text(sentences, "lead", "headline")


def basis(view: View) -> Text:
    """The cases that the figures rest on, and what the aim promises."""
    unit, labelled, units = view.info.unit, view.terms.labelled, view.summary.labelled_units
    if view.info.cross_validated:
        cases = (
            f"Measured on all {say.counted(units, unit)}{labelled}, each scored by a model that "
            f"never saw it and judged against the others. That puts {_set_by_aim(view)} at the "
            "aim or above for any model, so it is no evidence."
        )
    elif halvings := view.headline.halvings:
        cases = (
            f"Averaged over {say.counted(halvings, 'random split')} of "
            f"{say.counted(units, f'held-out {unit}')}{labelled}: half set the threshold, and "
            "half measure it."
        )
    else:
        cases = (
            f"Set on {say.counted(view.sets.calibration_units, f'calibration {unit}')}{labelled} "
            f"and measured on {say.counted(units, f'test {unit}')}{labelled}."
        )
    return Text(f"{cases} {say.guarantee(view.info, view.set_options)}", "note", "basis")


def _set_by_aim(view: View) -> str:
    """The coverage that the thresholds fix, where the same cases set them and are measured."""
    options = view.set_options
    parts = [name for name, _ in options.must_not_miss]
    if options.per_class:
        parts = [f"each {view.terms.kind}"]
    if options.calibrate_by:
        parts.append(f"each subgroup of {options.calibrate_by}")
    return f"coverage, overall and of {say.join_names(parts)}," if parts else "overall coverage"


def share_tile(
    view: View, label: str, share: Estimate, units: int | Ints, name: str, tip: str = ""
) -> Tile:
    """A share with its interval and its count. `units` may change with α."""
    counts = np.broadcast_to(units, len(view.steps)).tolist()
    details = [
        say.interval_note(say.span(share, k), n, view.info.unit) for k, n in enumerate(counts)
    ]
    return Tile(label, [say.percent(value) for value in share.value], details, tip, name)


def _curves(views: Sequence[View], figure: str) -> tuple[list[Series], list[Marker]]:
    series, markers = [], []
    for variant, view in enumerate(views):
        name = view.name if len(views) > 1 else "Measured, with its likely range"
        curve = getattr(view.sets.headline.summary, figure)
        series.append(Series.along_alpha(name, curve, view.colour, variant))
        markers.append(Marker(view.alphas, getattr(view.summary, figure).value, view.colour))
    return series, markers


def against_aim(name: str, view: View, series: list[Series], markers: list[Marker]) -> Chart:
    """A chart of curves of coverage, beside the line that they aim at."""
    lowest = min(0.45, *(np.nan_to_num(curve.y, nan=1).min() - 0.03 for curve in series))
    axis = Axis(view.terms.coverage, max(0, float(lowest)), 1.01, percent=True)
    return Chart(name, ALPHA_AXIS, axis, [AIM_LINE, *series], markers, view.alphas)


def coverage_chart(views: Sequence[View]) -> Chart:
    return against_aim("coverage", views[0], *_curves(views, "coverage"))


def size_axis(title: str, series: Sequence[Series]) -> Axis:
    return Axis(title, 0, 1.05 * max(1.0, *(float(curve.y.max()) for curve in series)))


def set_size_chart(views: Sequence[View]) -> Chart:
    series, markers = _curves(views, "set_size")
    axis = size_axis(views[0].terms.set_size, series)
    return Chart("set-size", ALPHA_AXIS, axis, series, markers, views[0].alphas)


def coverage_section(view: View) -> Section:
    covered, units = view.summary.coverage, view.summary.labelled_units
    flags = [""] * len(view.steps) if view.headline.halvings else _below_chance(view)
    details = [
        f"likely {say.span(covered, step)}, {say.counted(units, view.info.unit)}.{flag}"
        for step, flag in enumerate(flags)
    ]
    tile = Tile("", [say.percent(value, 1) for value in covered.value], details, name="coverage")
    title, tip = say.figure_words("coverage", view.terms)
    return Section(title, [Tiles([tile]), coverage_chart([view])], tip)


def set_size_tile(view: View, label: str = "") -> Tile:
    size, classes = view.summary.set_size, len(view.info.classes)
    details = [f"of {classes}, likely {size.low[k]:.2f} to {size.high[k]:.2f}." for k in view.steps]
    return Tile(label, [say.decimal(value) for value in size.value], details, name="set-size")


def set_size_section(view: View) -> Section:
    title, tip = say.figure_words("set_size", view.terms)
    return Section(title, [Tiles([set_size_tile(view)]), set_size_chart([view])], tip)


def shares_section(view: View) -> Section:
    """How many sets hold one label, several and none."""
    summary, terms = view.summary, view.terms
    kinds = (
        ("single", terms.sizes[1], summary.single),
        ("larger", f"Several {terms.label}s", summary.larger),
        ("empty", terms.sizes[0], summary.empty),
    )
    shares = [Share(label, part.value, say.with_spans(part), name) for name, label, part in kinds]
    if len(view.info.classes) == 1:
        del shares[1]
    alarms = view.headline.false_alarms
    remark = false_alarm_text(view, alarms) if alarms else _single_answers(view)
    tip = "The shares of singleton, larger and empty prediction sets."
    return Section("What kind of answer", [Shares(shares), remark], tip)


def _single_answers(view: View) -> Text:
    right = view.summary.single_correct
    sentences = [
        f"A single label was right {say.percent(right.value[step])} of the time "
        f"({say.interval_note(say.span(right, step), units, view.info.unit)})."
        if units
        else "No case gets a single label at this level."
        for step, units in enumerate(view.summary.single_units.tolist())
    ]
    return Text(sentences, name="single-answers")


def stored_split_section(view: View) -> list[Block]:
    """The one split that single cases are judged by, where the page gives a mean over many."""
    if not view.headline.halvings or not view.fixed.labelled_units:
        return []
    fixed, terms, unit = view.fixed, view.terms, view.info.unit
    why = (
        f"Which {unit}s set the threshold is a matter of luck, so the figures above are averages "
        "over many splits. The ranges of coverage and set size hold 95 in 100 of those splits. "
        f"The sets of single {view.info.noun}s, here and in exports and predictions, "
        "come from one stored "
        f"split, with {say.counted(view.sets.calibration_units, f'calibration {unit}')}"
        f"{terms.labelled}. These are its figures."
    )
    covered = zip(say.with_spans(fixed.coverage), _below_chance(view), strict=True)
    ends = zip(fixed.set_size.value, fixed.set_size.low, fixed.set_size.high, strict=True)
    rows: list[Cells] = [
        [terms.coverage, f"{fixed.labelled_units:,}", [share + flag for share, flag in covered]],
        [terms.set_size, f"{fixed.units:,}", [say.with_interval(*size, places=2) for size in ends]],
    ]
    for k, name in enumerate(view.info.classes if view.info.classes[1:] else ()):
        units = say.count_or_too_few(fixed.class_units[k])
        rows.append([f"{name} {terms.inside}", units, say.with_spans(fixed.class_coverage, k)])
    table = Table(["", f"Test {unit}s", "In the stored split"], rows, "stored-split")
    return [Section("Why an average, and what one split gave", [Text(why), table], folded=True)]


def _below_chance(view: View) -> list[str]:
    """For each α, a sentence if the stored split's coverage is lower than luck can make it."""
    short = falls_short(view.sets, view.fixed)
    return [" Below what chance explains." if is_short else "" for is_short in short]


def review_section(view: View) -> Section:
    """How α trades cases that are answered with one label against cases sent for review."""
    summary, curves = view.summary, view.sets.headline.summary
    wrong = summary.single_error
    tiles = [
        share_tile(view, "Answered with one label", summary.single, summary.units, "answered"),
        share_tile(view, "Wrong among those", wrong, summary.single_units, "answered-wrong"),
        share_tile(view, "Sent for review", summary.review, summary.units, "review"),
    ]
    series = [
        Series("Sent for review", ALPHA_GRID, curves.review.value, view.colour),
        Series(
            "Wrong among single answers", ALPHA_GRID, curves.single_error.value, GREY, variant=1
        ),
    ]
    markers = [
        Marker(view.alphas, summary.review.value, view.colour),
        Marker(view.alphas, wrong.value, GREY),
    ]
    axis = Axis("Share", 0, 1.02, percent=True)
    chart = Chart("trade", ALPHA_AXIS, axis, series, markers, view.alphas)
    note = (
        "A case with one label is answered, and the rest go for review. α does not limit the "
        "error among the answered cases: read it here."
    )
    row = Row([Section("", [Tiles(tiles), Text(note, "note")]), chart])
    return Section("Choosing α: answers against reviews", [row], folded=True)
