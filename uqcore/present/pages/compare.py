"""Models side by side. The first is the reference."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cells, Live, Row, Section, Table, Text, Toolbar
from uqcore.present.links import cases_link
from uqcore.present.sections.case_detail import case_gallery
from uqcore.present.sections.coverage import basis, coverage_chart, set_size_chart
from uqcore.present.sections.guarantee_cost import lack_of_evidence
from uqcore.present.sections.per_finding import compared_section
from uqcore.present.sections.reliability import (
    RELIABILITY_TIP,
    ece_floor_row,
    figure_heading,
    reliability_chart,
)
from uqcore.present.sections.verdicts import caveat, model_headings, outcome, verdict_cell
from uqcore.present.view import View
from uqcore.stats.inference.intervals import Estimate
from uqcore.stats.metrics.classification import METRICS, USUAL_MARGIN
from uqcore.study.case_search import disagreements
from uqcore.study.comparison import (
    SET_FIGURES,
    Contrast,
    compare,
    is_by_construction,
    margin,
)

CASES_SHOWN = 12

Contrasts = dict[tuple[int, str], Contrast]


def _figures(views: Sequence[View]) -> list[str]:
    """Coverage where it is measured, set size, and the metrics that all the studies have."""
    shared = set.intersection(*(set(view.sets.metrics) for view in views))
    of_sets = (name for name in SET_FIGURES if not is_by_construction(views[0].sets, name))
    return [*of_sets, *(name for name in METRICS if name in shared)]


def _contrasts(views: Sequence[View]) -> Contrasts:
    return compare([view.sets for view in views], _figures(views), views[0].alpha)


def _estimate(view: View, figure: str) -> Estimate:
    if figure in SET_FIGURES:
        return view.summary.coverage if figure == "coverage" else view.summary.set_size
    return Estimate(*np.array([view.sets.metric(figure)]).T)


def _in_text(estimate: Estimate, figure: str, signed: bool = False, gap: str = " ") -> Live:
    places = 2 if figure == "set_size" else 3
    steps = zip(estimate.value.tolist(), estimate.low.tolist(), estimate.high.tolist(), strict=True)
    texts = [
        ("+" if signed and round(value, places) > 0 else "")
        + say.with_interval(value, low, high, places, gap)
        for value, low, high in steps
    ]
    return texts if figure in SET_FIGURES else texts[0]


def _table(views: Sequence[View], contrasts: Contrasts) -> Table:
    rows: list[Cells] = []
    gap = "\n" if len(views) > 2 else " "  # Leaves the width to the verdicts.
    for figure in _figures(views):
        rows.append([figure_heading(figure, views[0])])
        for place, view in enumerate(views):
            rows[-1].append(_in_text(_estimate(view, figure), figure, gap=gap))
            if place:
                contrast = contrasts[place, figure]
                change = _in_text(contrast.difference, figure, signed=True)
                rows[-1].append(verdict_cell(view, contrast, change))
        if figure == "ece" and not views[0].info.task.multi_label:
            label, first, *others = ece_floor_row(views)
            rows.append([label, first, *(cell for floor in others for cell in (floor, ""))])
    return Table(model_headings(views), rows, "comparison")


def _summary(views: Sequence[View], place: int, contrasts: Contrasts) -> Text:
    """A sentence on where one model is better or worse than the reference."""
    first, sentences = views[0], []
    verdicts = {
        say.mid_sentence(say.figure_words(figure, first.terms, first.sets.positive)[0]): (
            contrasts[place, figure].verdicts
        )
        for figure in _figures(views)
    }
    for step in first.steps:
        words = outcome({name: along_alpha[step] for name, along_alpha in verdicts.items()})
        sentences.append(f"{views[place].name} against {first.name}: {words}.")
    return Text(sentences, "remark", "verdict")


def _unusual_margins(view: View) -> str:
    margins = {say.mid_sentence(view.terms.set_size): margin("set_size")}
    for metric in METRICS.values():
        if metric.margin != USUAL_MARGIN:  # "Surprise (NLL)" is shortened to "NLL".
            margins[metric.label.rpartition("(")[2].removesuffix(")")] = metric.margin
    return ", ".join(f"±{size} for {name}" for name, size in margins.items())


def _rows_along_alpha(view: View) -> str:
    if view.info.cross_validated:
        return (
            f"{say.widened(view.info)} Overall coverage is not compared: with folds, every model "
            "meets the aim by construction. The first row follows α."
        )
    return (
        "The first two rows follow α. Their differences also redraw the calibration cases, so "
        "these intervals can be wider than either model's."
    )


def comparison(views: Sequence[View]) -> list[Block]:
    first, contrasts, charts = views[0], _contrasts(views), []
    for (title, tip), chart in (
        (say.figure_words("coverage", first.terms), coverage_chart(views)),
        (say.figure_words("set_size", first.terms), set_size_chart(views)),
        (("Can their confidence be believed?", RELIABILITY_TIP), reliability_chart(views)),
    ):
        if not is_by_construction(first.sets, chart.name):
            charts.append(Section(title, [replace(chart, name=f"{chart.name}-compared")], tip))
    rules = (
        "Brackets hold 95% intervals. Differences are paired: every model is scored on the same "
        f"resamples of {first.info.unit}s. A verdict allows for all {len(contrasts)} "
        "comparisons (Holm). The number that would tell assumes that a difference stays as it is. "
        f"“No difference” means an interval within ±{USUAL_MARGIN} ({_unusual_margins(first)}). "
        f"{_rows_along_alpha(first)} The other rows count {first.held_out}."
    )
    return [
        *lack_of_evidence(first),
        *(_summary(views, place, contrasts) for place in range(1, len(views))),
        Row(charts),
        basis(first),
        Section("Every figure", [_table(views, contrasts), Text(rules, "note")]),
        *([compared_section(views)] if first.info.task.multi_label else []),
    ]


def comparison_table(views: Sequence[View]) -> pd.DataFrame:
    """The comparison as numbers, a row for each model and figure. The views are at one α."""
    contrasts, rows = _contrasts(views), []
    for (place, view), figure in product(enumerate(views), _figures(views)):
        estimate, difference, verdict, remark = _estimate(view, figure), [np.nan] * 3, "", ""
        if contrast := contrasts.get((place, figure)):
            difference = _at_first_step(contrast.difference)
            verdict, remark = str(contrast.verdicts[0]), caveat(view, contrast, 0)
        if figure == "auprc" and view.sets.positive:
            remark = f"Of {view.sets.positive}. {remark}".rstrip()
        rows.append([view.name, figure, *_at_first_step(estimate), *difference, verdict, remark])
    findings = views[0].info.classes if views[0].info.task.multi_label else ()
    for view, (k, name) in product(views, enumerate(findings)):
        auroc = view.sets.metric(f"auroc:{k}")
        rows.append([view.name, f"auroc:{name}", *auroc, *[np.nan] * 3, "", ""])
    columns = ["model", "figure", "value", "low", "high"]
    columns += ["difference", "difference_low", "difference_high", "verdict", "remark"]
    return pd.DataFrame(rows, columns=columns)


def _at_first_step(estimate: Estimate) -> list[float]:
    return [estimate.value[0], estimate.low[0], estimate.high[0]]


def disagreement(views: Sequence[View], alpha: float) -> list[Block]:
    """The first few cases whose sets differ. The Cases page lists them all, in the same order."""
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
