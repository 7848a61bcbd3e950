"""A study at a new hospital, before and after recalibrating there."""

import shlex
from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Live, Row, Section, Table, Text, Tile, Tiles
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY
from uqcore.present.sections.class_coverage import TOO_FEW
from uqcore.present.sections.coverage import ALPHA_AXIS
from uqcore.present.view import View
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.conformal.resampling import Spread
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.stats.conformal.tail_probability import units_needed
from uqcore.stats.inference.intervals import Estimate
from uqcore.store.cache import StudyFile
from uqcore.study import Study
from uqcore.study.conformal.prediction_sets import too_few
from uqcore.study.external.shift import Shift, falls_short, measure_shift
from uqcore.study.familiarity import Familiarity

_UNCHANGED, _RECALIBRATED = "#d55e00", "#1a7fc1"
_UNFAMILIAR_TIP = "Further from the training images than nearly all the held-out images at home."


RANKING_FAULTS = {
    "chance": "The model does not clearly tell the classes apart here: its AUROC could be 0.5, "
    "as by guessing. Recalibrating cannot mend that.",
    "fell": "The model tells the classes apart less well here: its AUROC fell by more than chance "
    "explains. Recalibrating cannot mend that.",
}


def too_few_local(size: int, unit: str, alpha: float) -> str:
    """Why every recalibrated set is full, or nothing if it is not."""
    if size >= units_needed(max(alpha, 1e-9)):
        return ""
    return (
        f"With only {say.counted(size, f'local {unit}')}, every recalibrated set holds every "
        f"label, so its 100% says nothing. This α needs {units_needed(max(alpha, 1e-9))}."
    )


def how_to_validate(dataset: str) -> list[Block]:
    name = shlex.quote(dataset)
    return [
        Text("Does the model keep its promise at another hospital?", "heading"),
        Text(
            "The promise holds for patients like those that the model was calibrated on. Other "
            "scanners and other patients can break it without any sign. No study here has been "
            "tried elsewhere yet. To try one on another hospital's labelled images:",
            name="no-validation",
        ),
        Text(f"uqcore validate {name} path/to/their/images", "code"),
        Text("Or, if its labels table has a column for the site, hold out each site in turn:"),
        Text(f"uqcore validate {name} --test-on site", "code"),
        Text("This page then shows what the move cost, and what recalibrating there restores."),
    ]


def new_hospital(view: View, home: StudyFile | None) -> list[Block]:
    study = Study(view.study.cache, home) if home else None
    whole = measure_shift(view.study, view.sets, ALPHA_GRID, study)
    at_one = view.alpha is not None
    shift = measure_shift(view.study, view.sets, view.alphas, study) if at_one else whole
    coverage = view.info.task.terms.coverage
    return [
        *_verdict(view, shift),
        _tiles(view, shift),
        Row(
            [
                Section(coverage, [_chart(view, whole, shift)], "Coverage at each α."),
                *([_sizes(view, shift)] if shift.chosen else []),
            ]
        ),
        _classes(view, shift),
        Text(_basis(view, shift), "note"),
    ]


def _mean(spread: Spread) -> Estimate:
    return Estimate(spread.mean, spread.low, spread.high)


def _verdict(view: View, shift: Shift) -> list[Text]:
    site, found, after = view.info.origin["site"], shift.site.coverage, shift.chosen
    goal = f"include the right answer for {{}} of 100 {view.info.unit}s"
    goal = "flag {} of 100 true findings" if view.info.task.multi_label else goal
    before = [
        f"Aiming to {goal.format(say.aim(alpha))}: at {site}, unchanged, it did for "
        f"{say.of_100(found.value[step])} (likely {say.span(found, step).removesuffix('%')})."
        for step, alpha in enumerate(view.alphas)
    ]
    short = f"That is lower than chance explains: do not rely on these sets at {site}."
    texts = [
        Text(before, "lead", "before"),
        Text([short * bool(each) for each in shift.short], "warning", "falls-short"),
        Text([_too_few_at_home(view, alpha) for alpha in view.alphas], "warning", "too-few"),
        Text(RANKING_FAULTS.get(shift.ranking_fault or "", ""), "warning", "ranking-fault"),
    ]
    if after:
        sentences = [
            f"Recalibrated on {say.counted(after.size, f'local {shift.local_unit}')}, it did for "
            f"{say.of_100(after.coverage.mean[step])} on average, with "
            f"{after.set_size.mean[step]:.1f} of {len(view.info.classes)} in a set, against "
            f"{shift.site.set_size.value[step]:.1f} unchanged."
            for step in view.steps
        ]
        lacking = [too_few_local(after.size, shift.local_unit, alpha) for alpha in view.alphas]
        sentences = ["" if lack else line for lack, line in zip(lacking, sentences, strict=True)]
        texts += [Text(sentences, "lead", "after"), Text(lacking, "warning", "too-few-local")]
    return texts


def _too_few_at_home(view: View, alpha: float) -> str:
    names = list(too_few(view.sets, alpha))
    if not names:
        return ""
    which = "every label" if len(names) == len(view.info.classes) else say.in_words(names)
    return f"The home study has too few calibration cases at this α, so every set holds {which}."


def _tiles(view: View, shift: Shift) -> Tiles:
    terms = view.info.task.terms

    def tile(label: str, found: Estimate, sizes: Estimate, lead: str, name: str) -> Tile:
        details = [
            f"{lead} {say.span(found, step)}, {say.decimal(sizes.value[step])} in a set"
            for step in view.steps
        ]
        values = [say.percent(value, 1) for value in found.value]
        return Tile(label, values, details, terms.coverage_tip, name)

    tiles = [
        tile("At home", shift.home.coverage, shift.home.set_size, "likely", "home"),
        tile("Here, unchanged", shift.site.coverage, shift.site.set_size, "likely", "unchanged"),
    ]
    if after := shift.chosen:
        figures = _mean(after.coverage), _mean(after.set_size)
        tiles.append(tile("Here, recalibrated", *figures, "most draws", "recalibrated"))
    value, low, high = shift.site_auroc
    if not np.isnan(value):
        detail = f"likely {say.decimal(low)} to {say.decimal(high)}"
        if shift.home_auroc:
            detail += f", against {say.decimal(shift.home_auroc[0])} at home"
        name, tip = say.metric_words("auroc", view.info)
        tiles.append(Tile(f"{name} here", say.decimal(value), detail, tip, "auroc"))
    if (here := shift.site_unfamiliar) and (usual := shift.home_unfamiliar):
        detail = f"likely {say.span(here, 0)}, against {say.percent(usual.value[0])} at home"
        share = say.percent(here.value[0])
        tiles.append(Tile("Unfamiliar images", share, detail, _UNFAMILIAR_TIP, "unfamiliar"))
    return Tiles(tiles)


def _chart(view: View, whole: Shift, shift: Shift) -> Chart:
    lines = [("Unchanged", whole.site.coverage, shift.site.coverage.value, _UNCHANGED)]
    if whole.chosen and shift.chosen:
        band, dots = _mean(whole.chosen.coverage), shift.chosen.coverage.mean
        lines.append(("Recalibrated", band, dots, _RECALIBRATED))
    series = [
        Series(name, ALPHA_GRID, own.value, colour, low=own.low, high=own.high, variant=k)
        for k, (name, own, _, colour) in enumerate(lines)
    ]
    lowest = min(0.45, *(np.nan_to_num(own.y, nan=1).min() - 0.03 for own in series))
    return Chart(
        "new-hospital",
        ALPHA_AXIS,
        Axis(view.info.task.terms.coverage, max(0, float(lowest)), 1.01, percent=True),
        [Series("Aim", ALPHA_GRID, 1 - ALPHA_GRID, GREY, "guide"), *series],
        [Marker(view.alphas, dots, colour) for _, _, dots, colour in lines],
        rule=view.alphas,
    )


def _shares(view: View, found: Estimate, *place: int) -> Live:
    return [say.with_span(found, *place, step) for step in view.steps]


def _sizes(view: View, shift: Shift) -> Section:
    terms, unit = view.info.task.terms, shift.local_unit
    rows = [
        [
            f"{each.size:,}",
            _shares(view, _mean(each.coverage)),
            [say.decimal(value) for value in each.set_size.mean],
        ]
        for each in shift.recalibrations
    ]
    table = Table([f"Local {unit}s", terms.coverage, terms.set_size], rows, "local-sizes")
    note = (
        f"Each row is the mean over {shift.recalibrations[0].draws} random draws, measured on the "
        f"other {unit}s, with the range that holds 95% of the draws. Only the thresholds change: "
        "a model that is worse here pays with larger sets."
    )
    tip = "Split conformal prediction, with a calibration set from the new site."
    return Section(f"How many local {unit}s it takes", [table, Text(note, "note")], tip)


def _classes(view: View, shift: Shift) -> Section:
    terms, after = view.info.task.terms, shift.chosen
    figures = {"At home": shift.home.class_coverage, "Here, unchanged": shift.site.class_coverage}
    if after:
        figures["Here, recalibrated"] = _mean(after.class_coverage)
    rows: list[list[Live]] = []
    for k, (name, count) in enumerate(zip(view.info.classes, shift.site.class_units, strict=True)):
        counted = f"{count:,}" + f" ({TOO_FEW})" * bool(0 < count < MIN_UNITS_TO_TELL)
        rows.append([name, counted, *(_shares(view, own, k) for own in figures.values())])
    headings = [terms.kind.capitalize(), f"{view.info.unit.capitalize()}s here", *figures]
    title = f"{terms.inside.capitalize()}, by true {terms.kind}"
    return Section(title, [Table(headings, rows, "shift-classes")], "Class-conditional coverage.")


def _basis(view: View, shift: Shift) -> str:
    origin, unit = view.info.origin, view.info.unit
    home = f"the other sites of {origin['study']}" if "column" in origin else origin["study"]
    judged = ", each judged against the others" * (shift.home_role == "calibration")
    return (
        f"The model and its thresholds come from {home}. “At home” is measured on "
        f"{say.counted(shift.home.units, f'{shift.home_role} {unit}')} there{judged}, and “here” "
        f"on {say.counted(shift.site.units, unit)} of {origin['site']}. Nothing is promised for "
        f"the unchanged sets. To predict with recalibrated ones, add --save-as NAME to "
        "uqcore validate."
    )


def each_site(views: Sequence[View]) -> list[Block]:
    """The sites of one column, each held out in turn."""
    first, terms = views[0], views[0].info.task.terms
    rows: list[list[Live]] = []
    for view in views:
        fixed, strange = view.fixed, Familiarity(view.study).site_share()
        rows.append(
            [
                view.info.origin["site"],
                f"{fixed.units:,}",
                [
                    say.with_span(fixed.coverage, step) + ", falls short" * bool(short)
                    for step, short in enumerate(falls_short(view.sets, fixed))
                ],
                [say.decimal(value) for value in fixed.set_size.value],
                say.with_interval(*view.sets.metric("auroc"), places=2),
                say.with_span(strange, 0) if strange else say.NOTHING,
            ]
        )
    headings = [first.info.origin["column"], f"{first.info.unit.capitalize()}s"]
    headings += [terms.coverage, terms.set_size, say.metric_words("auroc")[0], "Unfamiliar images"]
    table = Table(headings, rows, "sites")
    return [Section("Each site held out, unchanged", [table], "Leave-one-site-out validation.")]
