"""Coverage class by class, which the overall figure hides."""

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Bar, Bars, Section, Text
from uqcore.present.view import View
from uqcore.stats.intervals import Estimate
from uqcore.stats.summary import FEWEST_TO_TELL

TOO_FEW = "too few to tell"
_NOTABLE_SHORTFALL = 0.02


def worst_class(view: View) -> list[Text]:
    """A warning where it falls short of the aim, and a plain remark where it does not."""
    warnings, remarks = [], []
    for step, alpha in enumerate(view.alphas):
        worst = view.figures.worst_class(step)
        short = worst is not None and view.figures.class_means[worst, step] < 1 - alpha - _NOTABLE_SHORTFALL
        sentence = _worst_sentence(view, worst, step)
        warnings.append(sentence * bool(short))
        remarks.append(sentence * (not short))
    return [Text(warnings, "warning", "worst-class"), Text(remarks, "remark", "worst-class")]


def _worst_sentence(view: View, worst: int | None, step: int) -> str:
    unit, fixed = view.about.unit, view.fixed
    if worst is None:
        return f"Worst class: {TOO_FEW}. No class has {FEWEST_TO_TELL} test {unit}s."
    here = (
        f"{say.percent(fixed.class_coverage.value[worst, step])} of its "
        f"{say.counted(fixed.class_units[worst], f'test {unit}')} "
        f"(likely {say.span(fixed.class_coverage, worst, step)})"
    )
    sentence = f"Worst class: {view.about.classes[worst]}. It was in the set for {here}"
    if steady := view.figures.halvings:
        mean = say.percent(steady.class_coverage.mean[worst, step])
        sentence += f", and for {mean} on average over {steady.count} other splits"
    return sentence + "."


def coverage_bar(
    view: View, label: str, units: int, found: Estimate, row: int, flags: list[str], target: np.ndarray
) -> Bar:
    few = units < FEWEST_TO_TELL
    return Bar(
        label,
        say.counted(units, view.about.unit),
        Estimate(found.value[row], found.low[row], found.high[row]),
        target,
        [say.with_span(found, row, step) for step in view.steps],
        [TOO_FEW if few else flag for flag in flags],
        faint=few,
    )


def class_section(view: View) -> Section:
    fixed = view.fixed
    worst = [view.figures.worst_class(step) for step in view.steps]
    aims = 1 - np.array([view.sets.levels(alpha) for alpha in view.alphas]).T
    bars = [
        coverage_bar(
            view,
            name,
            int(fixed.class_units[k]),
            fixed.class_coverage,
            k,
            ["worst" * (each == k) for each in worst],
            aims[k],
        )
        for k, name in enumerate(view.about.classes)
    ]
    key = "The upright line is the aim. The thin line is the likely range."
    return Section(
        "In the set, by true class",
        [Bars(bars, view.colour, "classes"), Text(key, "note")],
        "Class-conditional coverage, with 95% Wilson intervals.",
    )
