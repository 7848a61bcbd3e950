"""One new image under one or two models."""

import math
from dataclasses import replace

from uqcore.data.images.decoding import as_jpeg
from uqcore.pipeline.prediction.bag import PreparedBag, is_one_file
from uqcore.pipeline.prediction.opinion import Opinion
from uqcore.pipeline.predictor import Assessment
from uqcore.present import wording as say
from uqcore.present.bags.cards import mosaic
from uqcore.present.blocks import Block, Card, Gallery, Row, Section, Text
from uqcore.present.decide.new_image import call_section
from uqcore.present.sections.case_detail import (
    answer,
    guarantee_note,
    label_table,
    similar_gallery,
    similar_section,
    with_truth,
)
from uqcore.present.view import View
from uqcore.stats.ood.neighbours import MIN_UNITS_TO_CHECK, UNFAMILIAR_P
from uqcore.store.records import StudyInfo
from uqcore.study import Study
from uqcore.study.conformal.prediction_sets import too_few
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.familiarity import weaker_check_note

EXAMPLES = 8
_PICTURE_SIDE = 512
_NOT_SAFE = (
    "Not flagged as unfamiliar does not mean safe: the check catches the wrong kind of image, "
    "and often misses one from another hospital or scanner."
)
_ONE_STRAY = "It judges the {file}s together, so one wrong {file} among the others can pass. "
_CALLS_DIFFER = "The two backbones make different calls, so have a person review this image."
_FITTED_ON = {
    "train": "The model has seen this image: it was trained on it.",
    "tune": "The model has seen this image: its confidence was tuned on it.",
}


def unfamiliar(study: Study) -> str:
    """The warning that takes the place of the answer for an unfamiliar image."""
    return study.info.noun.worded(
        "This image is unlike the training images of {dataset}, so no answer is given. "
        "Check that it is the right kind of image for this data set, and have a person review it. "
        "Another camera, scanner or framing can also cause this."
    ).format(dataset=study.dataset)


def not_safe(study: Study) -> str:
    """The limits of the unfamiliar-image check, for an image that passed it."""
    mixed = "" if is_one_file(study.info) else _ONE_STRAY.format(file=study.info.file_noun)
    return f"{study.info.noun.worded(_NOT_SAFE)} {mixed}{weaker_check_note(study.stored)}".strip()


def known_classes_note(info: StudyInfo) -> str:
    """The reminder that a model knows no condition beyond its labels."""
    terms = info.terms
    known = say.counted(len(info.classes), terms.label)
    return f"The model knows only {known}. Any other condition {terms.other_conditions}."


def not_checked(assessment: Assessment) -> str:
    """Why the unfamiliar-image check did not run in full."""
    reasons = [f"{name} could not be asked. {why}" for name, why in assessment.skip_reasons.items()]
    for opinion in assessment.opinions:
        study = opinion.study
        if not study.stored.neighbours:
            reasons.append(
                f"{study.backbone} has no training {study.info.noun}s to compare it with."
            )
        elif opinion.familiar is None:
            reasons.append(
                f"That needs {MIN_UNITS_TO_CHECK} held-out {study.info.unit}s, and the study has "
                f"{opinion.familiarity.units}."
            )
    info = assessment.opinions[0].study.info
    return (
        f"Could not check whether the {info.noun} is the right kind for {info.dataset}, and for "
        f"the wrong kind the output means nothing. {' '.join(dict.fromkeys(reasons))}"
    )


def false_alarms(assessment: Assessment) -> str:
    """A sentence on how often the unfamiliar-image check flags a suitable image."""
    first, checks = assessment.opinions[0], len(assessment.opinions)
    sentence = (
        f"{'The check also flags' if checks == 1 else 'Together, the two checks also flag'} up to "
        f"{math.ceil(round(100 * assessment.false_alarm_rate, 6))}% of the right kind of "
        f"{first.study.info.noun}."
    )
    if (first.familiarity.false_alarm_rate or 0) <= UNFAMILIAR_P:
        return sentence
    pool = say.counted(first.familiarity.units, f"held-out {first.study.info.unit}")
    return f"With only {pool} to compare with, the check is rough. {sentence}"


def seen_image_warning(opinion: Opinion) -> str:
    """A warning if the model was trained or tuned on the image, and otherwise nothing."""
    if (role := opinion.prepared.role) not in _FITTED_ON:
        return ""
    info, seen = opinion.study.info, _FITTED_ON[role]
    if opinion.prepared.case is None:
        seen = seen.replace("this image", "part of this image")
    return info.noun.worded(f"{seen} The answer says nothing of how it does on new images.")


def _cautions(opinion: Opinion) -> list[Block]:
    """What bears on trust in the answer. A bag's note may say that it is unlike the study's."""
    note = opinion.prepared.note if opinion.study.info.answer_per else ""
    return [
        Text(seen_image_warning(opinion), "warning", "seen-before"),
        *([Text(note, "warning", "bag-note")] if note else []),
    ]


def examples(view: View, folded: bool) -> list[Block]:
    """Test images to pick from. A click sends the hash, which every backbone shares."""
    study = view.study
    hashes = [study.case(study.number_of(row)).hash for row in study.test_sample[:EXAMPLES]]
    pictures = zip(hashes, view.study.thumbnails(hashes), strict=True)
    cards = [
        Card(f"Example {number}", picture, action=image_hash)
        for number, (image_hash, picture) in enumerate(pictures, 1)
        if picture
    ]
    gallery = Gallery(cards, view.info.classes, "", "small", "examples")
    title = "Or pick an example that the model was not trained on"
    if view.info.folds:
        title = "Or pick an example, scored by a model that was not trained on it"
    return [Section(title, [gallery], folded=folded)] if cards else []


def opinions(
    assessment: Assessment, alpha: float | None = None, decision: DecisionOptions | None = None
) -> list[Block]:
    """Each backbone's answer. One's doubt withholds both, or a reader would believe the other."""
    pairs = [
        (View(o.study, o.sets.calibration, o.sets.set_options, alpha, decision_options=decision), o)
        for o in assessment.opinions
    ]
    blocks: list[Block] = []
    if len(pairs) == 2 and assessment.familiar:
        (view, first), (_, second) = pairs
        lines = [_agreement(view, first, second, level) for level in view.alphas]
        blocks.append(Text(lines, "remark", "agreement"))
        if decision and first.call(decision)[0] != second.call(decision)[0]:
            blocks.insert(0, Text(view.info.noun.worded(_CALLS_DIFFER), "warning", "calls-differ"))
    describe = {True: _answered, False: _withheld, None: _unchecked}[assessment.familiar]
    for name, (view, opinion) in zip(("first", "second"), pairs, strict=False):
        title = f"{'Backbone' if name == 'first' else 'Second backbone'}: {view.study.backbone}"
        blocks.append(Row([Section(title, describe(view, opinion, assessment))], name))
    return blocks


def _agreement(view: View, first: Opinion, second: Opinion, alpha: float) -> str:
    one, other = first.labels_at(alpha), second.labels_at(alpha)
    if set(one) == set(other):
        return "The two backbones give the same set. They can both be wrong."
    shared = [view.info.classes[k] for k in one if k in other]
    label = view.terms.label
    common = f"Both hold {say.join_names(shared)}." if shared else f"They share no {label}."
    return f"The two backbones give different sets. {common}"


def _answered(view: View, opinion: Opinion, assessment: Assessment) -> list[Block]:
    details: list[Block] = [
        label_table(view, opinion.p, opinion.log_probabilities, opinion.prepared.case),
        guarantee_note(view),
        Text(_provenance(view, opinion), "note", "provenance"),
    ]
    if opinion.similar is not None:
        details.append(similar_section(view.study, opinion.similar))
    style = "plain" if view.decision_options else "lead"  # One answer leads.
    return [
        *_cautions(opinion),
        *call_section(view, opinion),
        Text([_verdict(view, opinion, alpha) for alpha in view.alphas], style, "verdict"),
        Text([_too_few_cases(view, opinion, alpha) for alpha in view.alphas], "remark", "too-few"),
        Text(f"{known_classes_note(view.info)} {not_safe(view.study)}", "remark", "limits"),
        Row([_picture(view, opinion, True), Section("", details)], "one-upload"),
    ]


def _unchecked(view: View, opinion: Opinion, assessment: Assessment) -> list[Block]:
    output: list[Block] = [
        *call_section(view, opinion),
        Text([_verdict(view, opinion, alpha) for alpha in view.alphas], name="unchecked-set"),
        Text([_too_few_cases(view, opinion, alpha) for alpha in view.alphas], "remark", "too-few"),
        label_table(view, opinion.p, opinion.log_probabilities),
    ]
    beside = [Text(_provenance(view, opinion), "note", "provenance")]
    return [
        Text(f"This {view.info.noun} could not be checked", "lead", "verdict"),
        Text(not_checked(assessment), "warning", "not-checked"),
        *_cautions(opinion),
        Row([_picture(view, opinion, False), Section("", beside)], "one-upload"),
        Section(
            f"The model's output, if you know that the {view.info.noun} is suitable",
            output,
            folded=True,
        ),
    ]


def _withheld(view: View, opinion: Opinion, assessment: Assessment) -> list[Block]:
    warning = unfamiliar(view.study)
    if opinion.familiar is not False:
        warning = (
            f"{assessment.flagged_by[0]} found this {view.info.noun} unfamiliar. This backbone did "
            "not flag it, but the check can miss, so its answer is withheld too."
        )
    beside: list[Block] = [Text(_provenance(view, opinion), "note", "provenance")]
    if opinion.similar is not None and view.info.has_pictures:
        # Their labels would read as an answer.
        gallery = similar_gallery(view.study, opinion.similar)
        cards = [Card("", card.picture) for card in gallery.cards]
        beside[:0] = [
            Text(f"The nearest training {view.info.noun}s:"),
            replace(gallery, cards=cards),
        ]
    caveat = (
        f"{false_alarms(assessment)} "
        "For the wrong kind these figures mean nothing, however confident they look."
    )
    anyway: list[Block] = [
        Text(caveat, "note"),
        label_table(view, opinion.p, opinion.log_probabilities),
    ]
    return [
        Text(f"Unfamiliar {view.info.noun}: no answer", "lead", "verdict"),
        Text(warning, "warning", "unfamiliar"),
        *_cautions(opinion)[1:],
        Row([_picture(view, opinion, False), Section("", beside)], "one-upload"),
        Section("The model's raw output, not to be relied on", anyway, folded=True),
    ]


def _picture(view: View, opinion: Opinion, with_set: bool) -> Gallery:
    """The image as a card. The file's name is left out: it often holds a patient's."""
    prepared, info = opinion.prepared, view.info
    card = Card(
        "As the model saw it" if info.model else "The image",
        as_jpeg(prepared.seen, _PICTURE_SIDE) if prepared.seen else None,
    )
    if isinstance(prepared, PreparedBag):
        pictures = [member.thumbnail for member in prepared.members if member.thumbnail]
        card = Card(say.counted(prepared.size, info.file_noun), mosaic(pictures))
    elif info.answer_per:
        card = replace(card, title=f"The {info.noun}")
    if with_set:
        card = replace(card, answers=[answer(view, opinion.p, opinion.log_probabilities)])
    if with_set and prepared.case is not None:
        card = with_truth(card, view.study, prepared.case)
    return Gallery([card], info.classes, view.terms.empty_set, "large", "answer", view.terms.marks)


def _verdict(view: View, opinion: Opinion, alpha: float) -> str:
    names = [view.info.classes[k] for k in opinion.labels_at(alpha)]
    if view.info.task.multi_label:  # A flag reads as an alarm, even if no image escapes it.
        forced = too_few(view.sets, alpha, opinion.subgroup)
        names = [f"{name} ({view.terms.always})" if name in forced else name for name in names]
    none, one, several, every = view.terms.verdicts
    template = {0: none, 1: one, len(view.info.classes): every}.get(len(names), several)
    return template.format(names=say.join_names(names), count=len(names))


def _too_few_cases(view: View, opinion: Opinion, alpha: float) -> str:
    """A remark on the labels that are in every set for lack of calibration cases."""
    if not (names := list(too_few(view.sets, alpha, opinion.subgroup))):
        return ""
    every = len(names) == len(view.info.classes)
    which = f"any {view.terms.label}" if every else say.join_names(names)
    return (
        f"There are too few calibration {view.info.unit}s to leave out {which} at this level, "
        f"whatever the {view.info.noun} shows."
    )


def _provenance(view: View, opinion: Opinion) -> str:
    prepared, noun, lines = opinion.prepared, view.info.noun, []
    if prepared.share_seen < 0.995 and not view.info.answer_per:
        share = say.percent(prepared.share_seen)
        lines.append(f"The model sees only the central {share} of the picture.")
    if prepared.note and not view.info.answer_per:
        lines.append(prepared.note)
    if prepared.case is None and not view.info.tiled:
        lines.append("Text that is burnt into the picture is not removed.")
    if prepared.role == "calibration" and "fold" in view.study.pool.cases:
        lines.append(
            f"This is one of the study's {noun}s, so its label is known. It is scored by the one "
            "fold's model that never saw it."
        )
    elif prepared.role in ("calibration", "test"):
        lines.append(f"This is one of the study's {prepared.role} {noun}s, so its label is known.")
    if opinion.fold_log_probabilities is not None:
        count = len(opinion.fold_log_probabilities)
        lines.append(f"The probabilities are the mean of the {count} folds' models.")
    if column := view.set_options.calibrate_by:
        names, _ = view.study.subgroups.of(column)
        lines.append(f"Calibrated on the cases whose {column} is {names[opinion.subgroup]}.")
    return " ".join(lines)
