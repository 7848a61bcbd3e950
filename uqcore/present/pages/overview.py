"""What a prediction set is, and each data set at a glance."""

import numpy as np

from uqcore.data.modalities import OTHER
from uqcore.present import wording as say
from uqcore.present.audit.concerns import technical_notes
from uqcore.present.audit.sections import verdict_blocks
from uqcore.present.audit.verdict import Verdict
from uqcore.present.blocks import Block, Row, Section, Text, Tile, Tiles
from uqcore.present.sections.case_detail import case_gallery
from uqcore.present.sections.class_coverage import below_the_worst
from uqcore.present.sections.coverage import set_size_tile, share_tile
from uqcore.present.sections.per_finding import FALSE_ALARM_TIP
from uqcore.present.view import View
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study.external.shift import RECALIBRATED, is_validation

_MAX_NAMES = 6


def explanation(view: View) -> list[Block]:
    """What a set is, shown on a test case whose set is right and has about two labels."""
    study, info = view.study, view.info

    def unfitness(row: int) -> tuple[bool, int]:
        inside = view.sets.of_case(row)[0] > DEFAULT_ALPHA
        return not inside[study.case(study.number_of(row)).truth].any(), abs(int(inside.sum()) - 2)

    row = min(study.test_sample, key=unfitness)
    p, log_probabilities = view.sets.of_case(row)
    order = np.argsort(-log_probabilities)
    lists = [[info.classes[k] for k in order if p[k] > alpha] for alpha in view.alphas]
    lead, if_empty, guarantee = view.terms.introduction
    if is_validation(info):
        guarantee += " That holds where the thresholds were set, and may not at this new site."
    image = f"{'synthetic ' if info.synthetic else ''}{info.noun} from {info.dataset}"
    contents = [f"holds {say.join_names(names)}" if names else if_empty for names in lists]
    sentences = [
        Text(lead, "lead"),
        Text([f"For this {image} the list {content}." for content in contents], name="example"),
        Text([guarantee.format(aim=say.aim(alpha), unit=info.unit) for alpha in view.alphas]),
    ]
    example = case_gallery([view], np.array([row]), name="example-case")
    return [Row([example, Section("", sentences)], "picture-first")]


def dataset_card(view: View, verdict: Verdict) -> list[Block]:
    """What a model does, the verdict on it, and how often it is right. The rest is folded."""
    notes = [Text(note, "note") for note in (_model(view), *technical_notes(view.info))]
    return [
        Text(view.info.dataset, "heading"),
        Text(f"{_job(view)}{_bags(view)} {_tested_on(view)}", name="facts"),
        *verdict_blocks(verdict),
        Tiles([_coverage_tile(view), *_answer_tiles(view)]),
        Text([_hardest_class(view, step) for step in view.steps], "note", "worst-class"),
        Section("Technical notes", notes, folded=True),
    ]


def _job(view: View) -> str:
    info, names = view.info, say.join_names(view.info.classes, _MAX_NAMES)
    if info.task.multi_label:
        job = f"flags {names}"
    elif info.task.ordered:
        job = f"grades {info.noun.a} from {info.classes[0]} to {info.classes[-1]}"
    else:
        job = f"tells apart {names}"
    if info.modality == OTHER:
        return f"The model {job}."
    return f"{say.modality_name(info.modality)}: the model {job}."


def _bags(view: View) -> str:
    """What gets one answer, where that is several files."""
    info, members = view.info, view.study.census.members
    if members in (None, info.images):
        return ""
    return f" It gives one answer for all the {info.file_noun}s of {info.noun.a}."


def _tested_on(view: View) -> str:
    info, origin = view.info, view.info.origin
    tested = say.counted(view.summary.units, info.unit)
    if is_validation(info):
        return f"Tried unchanged at another site, {origin['site']}, on {tested}."
    if origin.get("kind") == RECALIBRATED:
        local = say.counted(view.sets.calibration_units, info.unit)
        return f"Recalibrated on {local} of {origin['site']}, and tested on {tested}."
    return f"Tested on {tested}."


def _model(view: View) -> str:
    info = view.info
    if info.borrows_heads:
        return f"Model: {view.name}, fitted on {say.home_study(info)}."
    return (
        f"Recommended model: {view.name}. Data: {say.counted(info.images, info.noun)}, "
        f"{say.patients(info.patients)}, {view.terms.counted(len(info.classes))}."
    )


def _coverage_tile(view: View) -> Tile:
    summary, (label, tip) = view.summary, say.figure_words("coverage", view.terms)
    if not view.info.cross_validated:
        return share_tile(view, label, summary.coverage, summary.labelled_units, "coverage", tip)
    tip = "With folds, the same cases set the threshold, so any model's coverage is at the aim."
    aims = [f"{say.aim(alpha)}%" for alpha in view.alphas]
    return Tile(label, aims, "the aim, not a measurement", tip, "aim")


def _answer_tiles(view: View) -> list[Tile]:
    """What the coverage costs."""
    summary = view.summary
    if alarms := view.headline.false_alarms:
        label, name = "False alarms", "false-alarms"
        false = share_tile(view, label, alarms.overall, alarms.units, name, FALSE_ALARM_TIP)
        return [set_size_tile(view, view.terms.set_size), false]
    right, units = summary.single_correct, summary.single_units
    return [
        share_tile(view, "Gives one answer", summary.single, summary.units, "single"),
        share_tile(view, "That answer is right", right, units, "single-correct"),
    ]


def _hardest_class(view: View, step: int) -> str:
    if len(view.info.classes) == 1 or (k := view.headline.worst_class(step)) is None:
        return ""
    covered, terms = view.summary.class_coverage, view.terms
    likely = say.interval_note(
        say.span(covered, k, step), view.summary.class_units[k], view.info.unit
    )
    among = " of those large enough to tell" if below_the_worst(view, step).any() else ""
    return (
        f"Hardest {terms.kind}{among}: {view.info.classes[k]}, {terms.inside} "
        f"{say.percent(covered.value[k, step])} of the time ({likely})."
    )
