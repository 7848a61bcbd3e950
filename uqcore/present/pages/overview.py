"""What a prediction set is, and each data set at a glance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Row, Section, Text, Tile, Tiles
from uqcore.present.sections.baseline_warning import pixels_warning
from uqcore.present.sections.case_cards import case_gallery, sample_of_test_cases
from uqcore.present.sections.class_coverage import TOO_FEW, thin_classes
from uqcore.present.sections.per_finding import false_alarms
from uqcore.present.view import View
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.stats.inference.intervals import Estimate
from uqcore.store.cache import StudyFile
from uqcore.study.external.shift import RECALIBRATED, is_validation

_CANDIDATES = 200
_OF_CLASSES = (
    "Instead of one guess, the model gives a prediction set: a short list of the labels that are "
    "still plausible for an image.",
    ", which means: review",
    "The lists are made just long enough to hold the right answer for {aim} of 100 {unit}s on "
    "average, so a long list is the model's way of saying that it is unsure.",
)
_OF_FINDINGS = (
    "An image can have several findings, or none. The model gives a prediction set: a short list "
    "of the findings that it flags.",
    ": no finding flagged",
    "The lists are made just long enough to flag {aim} of 100 true findings, on average over "
    "{unit}s that have one. So they also hold findings that are not there.",
)


def explanation(view: View) -> list[Block]:
    """On a test case whose set, at the usual α, is right and has about two labels."""
    rows, info = sample_of_test_cases(view, _CANDIDATES), view.info
    inside, truth = view.sets.p_values[rows] > DEFAULT_ALPHA, view.study.pool.truth[rows]
    row = rows[np.lexsort([abs(inside.sum(axis=1) - 2), ~(inside & truth).any(axis=1)])[0]]
    p, order = view.sets.p_values[row], np.argsort(-view.sets.head.log_probabilities[row])
    lists = [[info.classes[k] for k in order if p[k] > alpha] for alpha in view.alphas]
    lead, if_empty, guarantee = _OF_FINDINGS if info.task.multi_label else _OF_CLASSES
    if is_validation(info):
        guarantee += " That holds where the thresholds were set, and may not at this new site."
    sentences = [
        Text(lead, "lead"),
        Text(
            [
                f"For this {'synthetic ' * info.synthetic}image from {info.dataset} the list "
                + (f"holds {say.in_words(names)}." if names else f"is empty{if_empty}.")
                for names in lists
            ],
            name="example",
        ),
        Text([guarantee.format(aim=say.aim(alpha), unit=info.unit) for alpha in view.alphas]),
    ]
    example = case_gallery([view], np.array([row]), name="example-case")
    return [Row([example, Section("", sentences)], "picture-first")]


def dataset_card(view: View, rivals: Sequence[StudyFile]) -> list[Block]:
    """`rivals` are those that the view's study is judged against."""
    info, terms = view.info, view.info.task.terms
    worst = [view.figures.worst_class(step) for step in view.steps]
    tiles = [
        *(_finding_tiles(view) if info.task.multi_label else _single_tiles(view)),
        Tile(
            f"Hardest {terms.kind} is {terms.inside}",
            [
                say.NOTHING if k is None else say.percent(view.figures.class_means[k, step])
                for step, k in enumerate(worst)
            ],
            [_worst_detail(view, k, step) for step, k in enumerate(worst)],
            "The lowest class-conditional coverage, as a mean over random splits.",
            "worst-class",
        ),
    ]
    if is_validation(info) and not info.task.multi_label:
        tiles[0] = _coverage_tile(view)
        tiles[1] = replace(tiles[1], label="A single answer is right")
    warnings = [say.SYNTHETIC] * info.synthetic + pixels_warning(rivals)
    return [
        Text(info.dataset, "heading"),
        Text(_facts(view), name="facts"),
        Tiles(tiles),
        Text([thin_classes(view, step) for step in view.steps], "warning", "thin-classes"),
        *(Text(warning, "warning") for warning in [*warnings, *info.warnings]),
    ]


def _facts(view: View) -> str:
    info, origin = view.info, view.info.origin
    modality = say.modality_name(info.modality)
    if is_validation(info):
        home = f"the other sites of {origin['study']}" if "column" in origin else origin["study"]
        images = say.counted(int(view.study.pool.test.sum()), "image")
        return (
            f"{modality}: a validation on {images} of {origin['site']}.\n"
            f"{view.name}, fitted on {home} and applied unchanged."
        )
    if origin.get("kind") == RECALIBRATED:
        local = say.counted(view.sets.calibration_units, info.unit)
        return (
            f"{modality}: recalibrated on {local} of {origin['site']}.\n"
            f"{view.name}, fitted in {origin['study']}."
        )
    patients = say.counted(info.patients, "patient") if info.patients else "no patient ids"
    return (
        f"{modality}: {say.counted(info.images, 'image')}, {patients}, "
        f"{len(info.classes)} {'findings' if info.task.multi_label else 'classes'}.\n"
        f"Recommended: {view.name}."
    )


def _coverage_tile(view: View) -> Tile:
    found, terms = view.fixed.coverage, view.info.task.terms
    details = [_range(say.span(found, step), view.fixed.units, view) for step in view.steps]
    values = [say.percent(value) for value in found.value]
    return Tile(terms.coverage, values, details, terms.coverage_tip, "coverage")


def _single_tiles(view: View) -> list[Tile]:
    fixed = view.fixed
    return [
        Tile(
            "Gives a single answer",
            [say.percent(value) for value in fixed.single.value],
            [_range(say.span(fixed.single, step), fixed.units, view) for step in view.steps],
            name="single",
        ),
        Tile(
            "That answer is right",
            [say.percent(value) for value in fixed.single_correct.value],
            [
                _range(say.span(fixed.single_correct, step), units, view)
                for step, units in enumerate(fixed.single_units)
            ],
            name="single-correct",
        ),
    ]


def _finding_tiles(view: View) -> list[Tile]:
    def tile(label: str, found: Estimate, units: int, tip: str, name: str) -> Tile:
        details = [_range(say.span(found, step), units, view) for step in view.steps]
        return Tile(label, [say.percent(value) for value in found.value], details, tip, name)

    fixed, terms = view.fixed, view.info.task.terms
    alarm_tip = "The share of test cases with no finding that had any flagged."
    return [
        tile(terms.coverage, fixed.coverage, fixed.labelled_units, terms.coverage_tip, "coverage"),
        tile("False alarms", *false_alarms(view), alarm_tip, "false-alarms"),
    ]


def _range(span: str, units: int, view: View) -> str:
    return f"likely {span}, {say.counted(units, view.info.unit)}" if units else "no such case"


def _worst_detail(view: View, k: int | None, step: int) -> str:
    if k is None:
        return TOO_FEW
    found, steady = view.fixed.class_coverage, view.figures.halvings
    ends = steady.class_coverage if steady else found
    span = f"{100 * ends.low[k, step]:.0f} to {100 * ends.high[k, step]:.0f}%"
    return f"{view.info.classes[k]}: {_range(span, view.fixed.class_units[k], view)}"
