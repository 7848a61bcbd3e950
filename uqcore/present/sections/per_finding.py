"""What only a study of findings has: false alarms, uncertain marks and each one's own metrics."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Cells, Section, Table, Text
from uqcore.present.links import cases_link
from uqcore.present.sections.reliability import figure_heading
from uqcore.present.view import View
from uqcore.stats.conformal.false_alarms import FalseAlarms
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.study.case_search import FALSE_ALARM, UNCERTAIN, Cases
from uqcore.study.confusion import finding_counts

FALSE_ALARM_TIP = "The share of test cases with no finding that had any flagged."
_METRICS = ("auroc", "auprc", "balanced_accuracy", "mcc", "ece")


def false_alarm_text(view: View, alarms: FalseAlarms) -> Text:
    flagged, tested = alarms.overall, say.counted(alarms.units, view.tested)
    sentences = [
        f"Of the {view.info.noun}s with no finding, {say.percent(flagged.value[step])} had "
        "something flagged "
        f"(likely {say.span(flagged, step)}, {tested}). The aim does not limit these false alarms."
        if alarms.units
        else f"Every test {view.info.noun} has a finding."
        for step in view.steps
    ]
    return Text(sentences, name="false-alarms")


def how_often_false(view: View, finding: int) -> list[str]:
    """For each α, a sentence on how often a finding is flagged in those who do not have it."""
    alarms, unit = view.headline.false_alarms, view.info.unit
    if not alarms or not alarms.finding_units[finding]:
        return [""] * len(view.steps)
    flagged, tested = alarms.by_finding, say.counted(alarms.finding_units[finding], view.tested)
    return [
        f"The model also flagged it in {say.percent(flagged.value[finding, step])} of {unit}s "
        f"without it (likely {say.span(flagged, finding, step)}, {tested})."
        for step in view.steps
    ]


def uncertain_note(view: View) -> list[Block]:
    """How many marks were left out as uncertain, if any."""
    if not (uncertain := view.study.census.uncertain):
        return []
    images = say.counted(uncertain, "image")
    note = view.info.noun.worded(
        f"In {images} a finding is uncertain: neither present nor absent. That finding of that "
        "image is left out of the fitting and of every figure. Such images are often the hard "
        "ones, so the figures may be better than in practice."
    )
    return [Text(note, "note", "uncertain")]


def _finding_rows(views: Sequence[View], metrics: Sequence[str]) -> list[Cells]:
    """Each finding's held-out images and its metrics under each view, and then their means."""
    counts, classes = finding_counts(views[0].sets), views[0].info.classes

    def cells(suffix: str) -> Cells:
        return [say.with_interval(*v.sets.metric(m + suffix)) for v in views for m in metrics]

    rows: list[Cells] = []
    for k, (cases, units) in enumerate(counts):
        count = f"{cases:,} ({say.TOO_FEW})" if units < MIN_UNITS_TO_TELL else f"{cases:,}"
        rows.append([classes[k], count, *cells(f":{k}")])
    return [*rows, ["Mean over findings", "", *cells("")]] if len(classes) > 1 else rows


def _with_it(view: View) -> str:
    return f"{view.info.noun.capitalize()}s with it"


def metrics_section(view: View) -> Section:
    headings: Cells = ["Finding", _with_it(view), *(figure_heading(m, view) for m in _METRICS)]
    key = (
        f"On {view.held_out}, with 95% intervals. "
        "These do not follow α: balanced accuracy and MCC take a probability over 50% as a yes."
    )
    if any(np.isnan(view.sets.metrics[f"auroc:{k}"]) for k in range(len(view.info.classes))):
        key += (
            f" A {say.NOTHING} needs {view.info.noun}s with and without the finding, and is "
            "not in the mean."
        )
    table = Table(headings, _finding_rows([view], _METRICS), "finding-metrics")
    tip = "Each finding is a yes or no of its own."
    return Section("Each finding on its own", [table, Text(key, "note")], tip)


def compared_section(views: Sequence[View]) -> Section:
    """Each finding's AUROC under each model, which the mean over findings hides."""
    names = (Cell(view.name, colour=view.colour) for view in views)
    table = Table(
        ["Finding", _with_it(views[0]), *names], _finding_rows(views, ["auroc"]), "findings"
    )
    key = f"On {views[0].held_out}, with 95% intervals. The verdicts above are on the mean."
    return Section(f"{say.figure_name('auroc')} of each finding", [table, Text(key, "note")])


def flag_counts(view: View, alpha: float) -> list[Block]:
    """Each finding's hits and misses: findings combine in too many ways for a table of sets."""
    tally, rows = Cases(view.sets, alpha).flag_counts(), list[Cells]()
    for name, numbers in zip(view.info.classes, tally.tolist(), strict=True):
        actions = [
            cases_link(truth=name),
            cases_link(truth=name, outcome="covered"),
            cases_link(truth=name, outcome="missed"),
            cases_link(holds=name, outcome=FALSE_ALARM),
            *([cases_link(truth=name, outcome=UNCERTAIN)] if tally[:, -1].any() else []),
        ]
        counts = zip(numbers, actions, strict=False)
        rows.append([name, *(Cell(f"{n:,}", action=action) if n else "0" for n, action in counts)])
    headings = ["Finding", _with_it(view), "Flagged", "Missed", "False alarms", "Uncertain"]
    key = Text(
        f"{view.info.noun.capitalize()}s at α = {alpha:g}. Click a number to see them.", "note"
    )
    table = Table(headings[: len(rows[0])], rows, "crosstab")
    return [Section("Findings flagged and missed", [table, key], folded=True)]
