"""Calibration one class at a time."""

from dataclasses import replace

from uqcore.present import wording as say
from uqcore.present.blocks import Row, Section, Text
from uqcore.present.sections.reliability import reliability_chart
from uqcore.present.view import View

_MAX_CLASSES = 40


def class_calibration_section(view: View) -> Section:
    charts = [
        replace(reliability_chart([view], k), name=f"reliability-class-{k + 1}", title=name)
        for k, name in enumerate(view.info.classes[:_MAX_CLASSES])
    ]
    ece = say.with_interval(*view.study.equal_count_ece(view.calibration))
    note = "Each class's own probability, against how often it was the true one."
    note += f" The first {_MAX_CLASSES} classes are shown." * (len(charts) < len(view.info.classes))
    return Section(
        f"Confidence, {view.info.task.terms.kind} by {view.info.task.terms.kind}",
        [
            Text(
                f"Overall ECE with 15 bins of equal count: {ece}, on {view.held_out}.",
                name="equal-count",
            ),
            Text(note, "note"),
            Row(charts, "grid"),
        ],
        folded=True,
    )
