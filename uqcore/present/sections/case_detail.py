"""Cases as pictures with their sets, and one image in full, whether held out or uploaded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqcore.present import wording as say
from uqcore.present.bags.cards import as_bag_cards
from uqcore.present.blocks import Answer, Card, Cell, Cells, Gallery, Section, Table, Text
from uqcore.present.links import link
from uqcore.present.sections.per_finding import how_often_false
from uqcore.present.view import View
from uqcore.stats.arrays import IGNORED, Floats, Ints
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.study import Study

_TRUTHS = {1: "Present", 0: "Absent", IGNORED: "Uncertain"}


def answer(view: View, p: Floats, log_probabilities: Floats, named: bool = False) -> Answer:
    order = np.argsort(-log_probabilities, kind="stable").tolist()
    model = view.name if named else ""
    return Answer(p, order, model, view.colour, is_range=view.sets.guarantee.contiguous)


def _held_out_answers(view: View, rows: Ints, named: bool) -> list[Answer]:
    sets = view.sets
    answers = [answer(view, *sets.of_case(row), named) for row in rows]
    if not view.set_options.is_strict:
        return answers
    bounded = zip(answers, *sets.floor_and_plain(rows), strict=True)
    return [replace(bare, floor=floor, plain_p=plain) for bare, floor, plain in bounded]


def with_truth(card: Card, study: Study, number: int) -> Card:
    """The card with the true and the uncertain labels of a case, by its number in the study."""
    case = study.case(number)
    return replace(card, truth=case.truth, uncertain=case.uncertain)


def labelled_cards(study: Study, numbers: Ints) -> list[Card]:
    """The pictures and true labels of cases, by their numbers in the whole study."""
    cases = [study.case(number) for number in numbers]
    pictures = study.thumbnails([case.hash for case in cases])
    cards = [
        Card(case.image, picture, truth=case.truth, uncertain=case.uncertain)
        for case, picture in zip(cases, pictures, strict=True)
    ]
    return as_bag_cards(cards, study, cases)


def case_gallery(
    views: Sequence[View], rows: Ints, size: str = "medium", name: str = "gallery"
) -> Gallery:
    """Cards that link to their cases. `rows` number the held-out pool, which the views share."""
    study = views[0].study
    bare_cards = labelled_cards(study, np.array([study.number_of(row) for row in rows], np.int64))
    by_view = [_held_out_answers(view, rows, named=len(views) > 1) for view in views]
    cards = [
        replace(card, answers=answers, action=link("cases", case=row))
        for card, row, *answers in zip(bare_cards, rows, *by_view, strict=True)
    ]
    terms = views[0].terms
    return Gallery(cards, study.classes, terms.empty_set, size, name, terms.marks)


def guarantee_note(view: View) -> Text:
    return Text(say.guarantee(view.info, view.set_options), "note")


def label_table(view: View, p: Floats, log_probabilities: Floats, case: int | None = None) -> Table:
    """Each label's probability and p-value, likeliest first. A case's findings get their truth."""
    terms, rows = view.terms, list[Cells]()
    has_truth = case is not None and view.info.task.multi_label
    for k in np.argsort(-log_probabilities, kind="stable"):
        share, inside = float(np.exp(log_probabilities[k])), p[k] > view.alphas
        outcomes = zip(inside, how_often_false(view, k), how_often_missed(view, k), strict=True)
        status = [
            ". ".join(filter(None, [terms.inside.capitalize(), false]))
            if is_inside
            else f"{terms.outside}. {missed}"
            for is_inside, false, missed in outcomes
        ]
        truth = [_TRUTHS[int(view.study.stored.targets[case, k])]] if has_truth else []
        probability = Cell(say.percent(share, 1), share)
        p_value = "never" if p[k] >= 1 else f"{p[k]:.3g}"
        rows.append([view.info.classes[k], *truth, probability, p_value, Cell(status, inside / 2)])
    p_value_heading = Cell(
        "Leaves at α",
        tip=f"The conformal p-value: the {terms.label} is {terms.inside} below this α.",
    )
    headings: Cells = [terms.label.capitalize(), "Probability", p_value_heading, "At this α"]
    if has_truth:
        headings.insert(1, "Truth")
    return Table(headings, rows, "labels")


def how_often_missed(view: View, label: int) -> list[str]:
    """A sentence for each α."""
    units, unit = int(view.summary.class_units[label]), view.info.unit
    if not units:
        return [f"No {view.tested} has it, so how often it is missed is unknown."] * len(view.steps)
    missed = view.summary.class_coverage.complement
    tested = say.counted(units, view.tested)
    if units < MIN_UNITS_TO_TELL:
        tested += f": {say.TOO_FEW}"
    return [
        f"The model missed it in {say.percent(missed.value[label, step])} of {unit}s with it "
        f"(likely {say.span(missed, label, step)}, {tested})."
        for step in view.steps
    ]


def similar_gallery(study: Study, references: Ints) -> Gallery:
    """Training images, by their rows among the study's reference images."""
    assert study.stored.neighbours is not None
    cards = labelled_cards(study, study.stored.neighbours.reference_cases[references])
    return Gallery(cards, study.classes, "", "small", "similar")


def similar_section(study: Study, references: Ints) -> Section:
    info = study.info
    title = f"The most similar training {info.noun}s, with their true {info.terms.label}s"
    tip = "Nearest by the cosine distance between this backbone's embeddings."
    return Section(title, [similar_gallery(study, references)], tip)
