"""One image in full, whether it is a held-out case or an upload."""

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Card, Cell, Gallery, Live, Section, Table
from uqcore.present.sections.class_coverage import TOO_FEW
from uqcore.present.view import View
from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.stats.inference.intervals import share_estimate
from uqcore.study import Study

OUTSIDE = "Less likely, not ruled out"


def label_table(view: View, p: Floats, log_probabilities: Floats, name: str = "labels") -> Table:
    """Each label, likeliest first."""
    rows: list[list[Live | Cell]] = []
    terms = view.info.task.terms
    inside = terms.inside.capitalize()
    for k in np.argsort(-log_probabilities, kind="stable"):
        probability = float(np.exp(log_probabilities[k]))
        standing = [
            inside if p[k] > alpha else f"{OUTSIDE}. {missed}"
            for alpha, missed in zip(view.alphas, how_often_missed(view, k), strict=True)
        ]
        rows.append(
            [
                view.info.classes[k],
                Cell(say.percent(probability, 1), probability),
                "never" if p[k] >= 1 else f"{p[k]:.3g}",
                Cell(standing, (p[k] > view.alphas) / 2),
            ]
        )
    leaves = Cell("Leaves at α", tip="The conformal p-value: the label is in the set below this α.")
    return Table([terms.label.capitalize(), "Probability", leaves, "At this α"], rows, name)


def how_often_missed(view: View, label: int) -> list[str]:
    """At each α. The mean over splits where there is one, since a single split can flatter."""
    units, unit = int(view.fixed.class_units[label]), view.info.unit
    if not units:
        return [f"No test {unit} has it, so how often it is missed is unknown."] * len(view.steps)
    missed = share_estimate(1 - view.figures.class_means[label], units)
    tested = say.counted(units, f"test {unit}") + f": {TOO_FEW}" * (units < MIN_UNITS_TO_TELL)
    return [
        f"The model missed it in {say.percent(missed.value[step])} of {unit}s with it "
        f"(likely {say.span(missed, step)}, {tested})."
        for step in view.steps
    ]


def similar_section(study: Study, references: Ints) -> Section:
    """`references` are rows of the study's reference images, nearest first."""
    assert study.stored.neighbours is not None
    numbers = study.stored.neighbours.reference_cases[references]
    cases = study.stored.cases.iloc[numbers]
    pictures = study.thumbnails(cases["hash"].tolist())
    cards = [
        Card(image, picture, np.flatnonzero(study.stored.truth[number]).tolist())
        for number, image, picture in zip(numbers, cases["image"], pictures, strict=True)
    ]
    return Section(
        "The most similar training images, with their true labels",
        [Gallery(cards, study.classes, "", "small", "similar")],
        "Nearest by the cosine distance between this backbone's embeddings.",
    )
