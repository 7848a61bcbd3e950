"""Models side by side. The first is the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Live, Row, Section, Table, Text, Toolbar
from uqcore.present.links import cases_link
from uqcore.present.sections.case_cards import case_gallery
from uqcore.present.sections.coverage import (
    COVERAGE_TIP,
    SIZE_TIP,
    basis,
    coverage_chart,
    set_size_chart,
)
from uqcore.present.sections.guarantee_cost import lack_of_evidence
from uqcore.present.sections.reliability import RELIABILITY_TIP, ece_floors, reliability_chart
from uqcore.present.view import View
from uqcore.stats.inference.intervals import Estimate
from uqcore.stats.metrics.classification import METRICS, USUAL_MARGIN
from uqcore.study.case_search import disagreements
from uqcore.study.comparison import SET_FIGURES, Contrast, Verdict, compare, margin

FIGURES = {
    "coverage": ("Right answer in the set", COVERAGE_TIP),
    "set_size": ("Labels in a set", SIZE_TIP),
    **{name: say.metric_words(name) for name in METRICS},
}
CASES_SHOWN = 12
_MARKS = {Verdict.BETTER: "▲ ", Verdict.WORSE: "▼ "}
_SHADES = {Verdict.BETTER: 0.4, Verdict.WORSE: -0.4, Verdict.HIGHER: 0.4, Verdict.LOWER: 0.4}

Contrasts = dict[tuple[int, str], Contrast]


def _words(view: View, figure: str) -> tuple[str, str]:
    """Its name and its tooltip."""
    terms = view.info.task.terms
    of_sets = {
        "coverage": (terms.coverage, terms.coverage_tip),
        "set_size": (terms.set_size, SIZE_TIP),
    }
    return of_sets.get(figure) or say.metric_words(figure, view.info, view.sets.positive)


def _figures(views: Sequence[View]) -> list[str]:
    shared = set.intersection(*(set(view.sets.head.metrics) for view in views))
    return [figure for figure in FIGURES if figure in SET_FIGURES or figure in shared]


def _contrasts(views: Sequence[View]) -> Contrasts:
    return compare([view.sets for view in views], _figures(views), views[0].alpha)


def _estimate(view: View, figure: str) -> Estimate:
    if figure in SET_FIGURES:
        found: Estimate = getattr(view.fixed, figure)
        return found
    return Estimate(*np.array([view.sets.metric(figure)]).T)


def _in_text(found: Estimate, figure: str, signed: bool = False, gap: str = " ") -> Live:
    places = 2 if figure == "set_size" else 3
    texts = [
        "+" * (signed and round(value, places) > 0)
        + say.with_interval(value, low, high, places, gap)
        for value, low, high in zip(
            found.value.tolist(), found.low.tolist(), found.high.tolist(), strict=True
        )
    ]
    return texts if figure in SET_FIGURES else texts[0]


def _caveat(view: View, contrast: Contrast, step: int) -> str:
    """What Holm's correction did to a verdict, and how many cases would settle an unclear one."""
    remarks = []
    if contrast.lost_to_correction[step]:
        remarks.append("Clear on its own, but not after allowing for all comparisons (Holm).")
    growth = contrast.units_to_tell[min(step, len(contrast.units_to_tell) - 1)]
    growth /= contrast.difference.units
    if contrast.verdicts[step] == Verdict.UNCLEAR and np.isfinite(growth):
        held_out = int(view.study.pool.units.max()) + 1
        info = say.counted(int(float(f"{growth * held_out:.2g}")), f"held-out {view.info.unit}")
        remarks.append(f"About {info} would tell.")
    return " ".join(remarks)


def _verdict_cell(view: View, figure: str, contrast: Contrast) -> Cell:
    change = _in_text(contrast.difference, figure, signed=True)
    texts = [
        f"{_MARKS.get(verdict, '')}{verdict.capitalize()}\n"
        f"{change if isinstance(change, str) else change[step]}\n"
        f"{_caveat(view, contrast, step)}".rstrip()
        for step, verdict in enumerate(contrast.verdicts)
    ]
    return Cell(texts, np.array([_SHADES.get(own, 0.0) for own in contrast.verdicts]))


def _table(views: Sequence[View], contrasts: Contrasts) -> Table:
    headings: list[Live | Cell] = [""]
    for place, view in enumerate(views):
        headings += [Cell(view.name, colour=view.colour), *["… against the first"] * bool(place)]
    rows: list[list[Live | Cell]] = []
    gap = "\n" if len(views) > 2 else " "  # Leaves the width to the verdicts.
    for figure in _figures(views):
        name, tip = _words(views[0], figure)
        rows.append([Cell(name, tip=tip)])
        for place, view in enumerate(views):
            rows[-1].append(_in_text(_estimate(view, figure), figure, gap=gap))
            if place:
                rows[-1].append(_verdict_cell(view, figure, contrasts[place, figure]))
        if figure == "ece" and not views[0].info.task.multi_label:
            label, first, *others = ece_floors(views)
            rows.append([label, first, *(cell for own in others for cell in (own, ""))])
    return Table(headings, rows, "comparison")


def _summary(views: Sequence[View], place: int, contrasts: Contrasts) -> Text:
    sentences = []
    for step in views[0].steps:
        verdicts = {f: own.verdicts[step] for (k, f), own in contrasts.items() if k == place}
        parts = [
            f"{verdict} on {say.in_words(names, 4)}"
            for verdict in (Verdict.BETTER, Verdict.WORSE)
            if (
                names := [
                    say.mid_sentence(_words(views[0], f)[0])
                    for f in verdicts
                    if verdicts[f] == verdict
                ]
            )
        ]
        if parts:
            finding = ", but ".join(parts)
        elif set(verdicts.values()) == {Verdict.SAME}:
            finding = "no difference"
        else:
            finding = "neither is clearly better on these cases"
        sentences.append(f"{views[place].name} against {views[0].name}: {finding}.")
    return Text(sentences, "remark", "verdict")


def comparison(views: Sequence[View]) -> list[Block]:
    contrasts = _contrasts(views)
    reliability = replace(reliability_chart(views), name="reliability-compared")
    charts = [
        Section(title, [replace(chart, name=f"{chart.name}-compared")], tip)
        for title, tip, chart in (
            (*_words(views[0], "coverage"), coverage_chart(views)),
            (*_words(views[0], "set_size"), set_size_chart(views)),
        )
    ]
    rules = (
        "Brackets hold 95% intervals. Differences are paired: every model is scored on the same "
        f"resamples of {views[0].info.unit}s. A verdict allows for all {len(contrasts)} "
        "comparisons (Holm). The number that would tell assumes that a difference stays as it is. "
        f"“No difference” means an interval within ±{USUAL_MARGIN} (±{margin('set_size')} for "
        f"labels in a set, ±{margin('nll')} for NLL). The first two rows follow α. Their "
        "differences also redraw the calibration cases, so these intervals can be much wider than "
        f"either model's. The other rows count {views[0].held_out}."
    )
    return [
        *lack_of_evidence(views[0]),
        *(_summary(views, place, contrasts) for place in range(1, len(views))),
        Row(
            [*charts, Section("Can their confidence be believed?", [reliability], RELIABILITY_TIP)]
        ),
        basis(views[0]),
        Section("Every figure", [_table(views, contrasts), Text(rules, "note")]),
    ]


def comparison_table(views: Sequence[View]) -> pd.DataFrame:
    """The views are at one α."""
    contrasts, rows = _contrasts(views), []
    for place, view in enumerate(views):
        for figure in _figures(views):
            own, contrast = _estimate(view, figure), contrasts.get((place, figure))
            row = [view.name, figure, own.value[0], own.low[0], own.high[0]]
            if contrast:
                found = contrast.difference
                row += [found.value[0], found.low[0], found.high[0], str(contrast.verdicts[0])]
                remark = _caveat(view, contrast, 0)
            else:
                row += [np.nan, np.nan, np.nan, ""]
                remark = ""
            if figure == "auprc" and view.sets.positive:
                remark = f"Of {view.sets.positive}. {remark}".rstrip()
            rows.append([*row, remark])
    columns = ["model", "figure", "value", "low", "high"]
    columns += ["difference", "difference_low", "difference_high", "verdict", "remark"]
    return pd.DataFrame(rows, columns=columns)


def disagreement(views: Sequence[View], alpha: float) -> list[Block]:
    """The first few. Each opens on Cases, where the list holds them all in the same order."""
    rows = disagreements([view.sets for view in views], alpha)
    count = f"At α = {alpha:g} the sets differ on {len(rows):,} of {views[0].held_out}."
    if not len(rows):
        return [Section("Where they disagree", [Text(count, name="disagreements")])]
    gallery = case_gallery(views, rows[:CASES_SHOWN])
    cards = [
        replace(card, action=cases_link(differ=1, order="", case=row))
        for card, row in zip(gallery.cards, rows, strict=False)
    ]
    blocks: list[Block] = [
        Text(f"{count} Those that only some models miss come first.", name="disagreements"),
        replace(gallery, cards=cards),
        Toolbar("", [(f"List all {len(rows):,}", cases_link(differ=1, order=""))]),
    ]
    return [Section("Where they disagree", blocks)]
