"""Coverage class by class, which the overall figure hides."""

import numpy as np

from uqcore.errors import listing
from uqcore.present import wording as say
from uqcore.present.blocks import Bar, Bars, Section, Text
from uqcore.present.view import View
from uqcore.stats.arrays import Bools, Ints
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.stats.inference.intervals import Estimate

TOO_FEW = "too few to tell"
_NOTABLE_SHORTFALL = 0.02


def worst_class(view: View) -> list[Text]:
    """A warning where a class falls short of the aim, and a plain remark where none does."""
    warnings, remarks = [], []
    for step in view.steps:
        short = bool(_falls_short(view, step).any())
        sentence = f"{_worst_sentence(view, step)} {thin_classes(view, step)}".strip()
        warnings.append(sentence * short)
        remarks.append(sentence * (not short))
    return [Text(warnings, "warning", "worst-class"), Text(remarks, "remark", "worst-class")]


def _falls_short(view: View, step: int) -> Bools:
    aims = 1 - view.sets.levels(view.alphas[step])
    return view.figures.class_means[:, step] < aims - _NOTABLE_SHORTFALL


def _worst_sentence(view: View, step: int) -> str:
    unit, fixed, worst = view.info.unit, view.fixed, view.figures.worst_class(step)
    terms = view.info.task.terms
    if worst is None:
        return (
            f"Worst {terms.kind}: {TOO_FEW}. No {terms.kind} has {MIN_UNITS_TO_TELL} test {unit}s."
        )
    here = (
        f"{say.percent(fixed.class_coverage.value[worst, step])} of its "
        f"{say.counted(fixed.class_units[worst], f'test {unit}')} "
        f"(likely {say.span(fixed.class_coverage, worst, step)})"
    )
    if steady := view.figures.halvings:
        mean = say.percent(steady.class_coverage.mean[worst, step])
        here = f"{mean} on average over {steady.count} splits of the cases, and here for {here}"
    return f"Worst {terms.kind}: {view.info.classes[worst]}. It was {terms.inside} for {here}."


def thin_classes(view: View, step: int) -> str:
    """A class too small to be named the worst may still be the one that is missed most."""
    means, worst = view.figures.class_means[:, step], view.figures.worst_class(step)
    lower = means < (1 if worst is None else means[worst])
    thin = np.flatnonzero(
        _falls_short(view, step) & lower & (view.fixed.class_units < MIN_UNITS_TO_TELL)
    )
    names = (f"{view.info.classes[k]} ({say.percent(means[k])})" for k in thin)
    lead = f"Too few {view.info.unit}s to tell, but possibly worse"
    return f"{lead}: {listing(names, 4)}." * bool(thin.size)


def coverage_bar(
    view: View,
    label: str,
    units: int | Ints,
    found: Estimate,
    row: int,
    flags: list[str],
    target: np.ndarray,
) -> Bar:
    """`units` may change with α."""
    counts = np.broadcast_to(units, len(flags))
    texts, few = (
        [say.counted(n, view.info.unit) for n in counts.tolist()],
        counts < MIN_UNITS_TO_TELL,
    )
    return Bar(
        label,
        texts[0] if isinstance(units, int) else texts,
        Estimate(found.value[row], found.low[row], found.high[row]),
        target,
        [say.with_span(found, row, step) for step in view.steps],
        [TOO_FEW if thin else flag for thin, flag in zip(few, flags, strict=True)],
        faint=bool(few.all()),
    )


def class_section(view: View) -> Section:
    fixed = view.fixed
    worst = [view.figures.worst_class(step) for step in view.steps]
    means, steady = view.figures.class_means, bool(view.figures.halvings)
    aims = 1 - np.array([view.sets.levels(alpha) for alpha in view.alphas]).T
    bars = [
        coverage_bar(
            view,
            name,
            int(fixed.class_units[k]),
            fixed.class_coverage,
            k,
            [
                ("worst" + f", {say.percent(means[k, step])} on average" * steady) * (each == k)
                for step, each in enumerate(worst)
            ],
            aims[k],
        )
        for k, name in enumerate(view.info.classes)
    ]
    key = "The upright line is the aim. The thin line is the likely range."
    terms = view.info.task.terms
    return Section(
        f"{terms.inside.capitalize()}, by true {terms.kind}",
        [Bars(bars, view.colour, "classes"), Text(key, "note")],
        "Class-conditional coverage, with 95% Wilson intervals.",
    )
