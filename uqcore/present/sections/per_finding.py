"""What only a multi-label study has: each finding's own metrics, and images with no finding."""

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Cells, Section, Table, Text
from uqcore.present.links import cases_link
from uqcore.present.sections.reliability import figure_heading
from uqcore.present.view import View
from uqcore.stats.conformal.curves import mean_above
from uqcore.stats.inference.intervals import Estimate, share_estimate
from uqcore.study.case_search import Cases

_METRICS = ("auroc", "auprc", "balanced_accuracy", "mcc", "ece")


def false_alarms(view: View) -> tuple[Estimate, int]:
    """The share of test images with no finding that have any flagged, and their units."""
    pool = view.study.pool
    clear = ~pool.truth[pool.test].any(axis=1)
    if not clear.any():
        return Estimate(*np.full((3, len(view.alphas)), np.nan)), 0
    highest = view.sets.test_p[clear].max(axis=1)
    share, units = mean_above(highest, pool.units[pool.test][clear], view.alphas)
    return share_estimate(share, units), units


def false_alarm_text(view: View) -> Text:
    flagged, units = false_alarms(view)
    tested = say.counted(units, f"test {view.info.unit}")
    sentences = [
        f"Of {tested} with no finding, {say.percent(flagged.value[step])} had something flagged "
        f"(likely {say.span(flagged, step)}). The aim does not limit these false alarms."
        if units
        else "Every test image has a finding."
        for step in view.steps
    ]
    return Text(sentences, name="false-alarms")


def metrics_section(view: View) -> Section:
    study = view.study

    def cells(suffix: str) -> Cells:
        return [say.with_interval(*study.metric(view.calibration, m + suffix)) for m in _METRICS]

    counts = study.pool.truth[study.measured].sum(axis=0)
    rows: list[Cells] = [
        [name, say.count_or_too_few(count), *cells(f":{k}")]
        for k, (name, count) in enumerate(zip(study.classes, counts, strict=True))
    ]
    rows.append(["Mean over findings", "", *cells("")])
    headings: Cells = ["Finding", "Images with it", *(figure_heading(m, view) for m in _METRICS)]
    key = (
        f"On {view.held_out}, with 95% intervals. "
        "These do not follow α: balanced accuracy and MCC take a probability over 50% as a yes."
    )
    table = Table(headings, rows, "finding-metrics")
    return Section("Each finding on its own", [table, Text(key, "note")], "One sigmoid each.")


def flag_counts(view: View, alpha: float) -> list[Block]:
    """Each finding's hits and misses: findings combine in too many ways for a table of sets."""
    measured = view.study.measured
    inside, truth = Cases(view.sets, alpha).inside[measured], view.study.pool.truth[measured]
    kinds = (truth, truth & inside, truth & ~inside, ~truth & inside)
    counts = np.stack([marks.sum(axis=0) for marks in kinds], axis=1)
    rows: list[Cells] = [
        [Cell(name, action=cases_link(truth=name)), *(f"{count:,}" for count in counts[k])]
        for k, name in enumerate(view.info.classes)
    ]
    headings = ["Finding", "Images with it", "Flagged", "Missed", "Flagged without it"]
    key = Text(f"Images at α = {alpha:g}. Click a finding to see those that have it.", "note")
    table = Table(headings, rows, "crosstab")
    return [Section("Findings flagged and missed", [table, key], folded=True)]
