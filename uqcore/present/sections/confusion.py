"""The confusion matrix, whose cells open their cases."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Cell, Cells, Section, Table, Text
from uqcore.present.links import cases_link
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.store.records import StudyInfo
from uqcore.study.confusion import FINDING_CELLS, cell_key, confusion_counts

MAX_CLASSES = 20
"""With more, a matrix cannot be read, so this many of its largest mistakes are listed."""
_CELL_NAMES = ("Present, said yes", "Present, said no", "Absent, said yes", "Absent, said no")


def likeliest_names(info: StudyInfo) -> dict[str, str]:
    """The choices of the filter that a cell sets on Cases."""
    if not info.task.multi_label:
        return {name: name for name in info.classes}
    return {
        cell_key(name, cell): f"{name}: {words.lower()}"
        for name in info.classes
        for cell, words in zip(FINDING_CELLS, _CELL_NAMES, strict=True)
    }


_COMMONEST = " Only the commonest mistakes are listed."


def confusion_section(view: View) -> Section:
    counts, classes = confusion_counts(view.sets), view.info.classes
    title, guess = "What is mistaken for what", "The likeliest label"
    if view.info.task.multi_label:
        title, guess = "Right and wrong for each finding", "A yes (a probability over 50%) or no"
        table = _by_finding(counts, classes)
        rest = " Uncertain marks are left out." if view.study.census.uncertain_held_out else ""
    elif len(classes) > MAX_CLASSES:
        table, rest = _largest_mistakes(counts, classes, view.info.noun), _COMMONEST
    else:
        table, rest = _matrix(counts, classes), ""
    rest += " Click a number to see them." if view.alpha is None else ""  # Not in a report.
    key = (
        f"{guess} for each of {view.held_out}, whatever α is. ✕ marks a mistake. "
        f"Percentages are of the {view.info.noun}s with the same truth.{rest}"
    )
    tip = "The model's single best guess against the truth. A set can hold more labels."
    return Section(f"{title} (confusion matrix)", [table, Text(key, "note")], tip, folded=True)


def _cell(count: int, total: int, right: bool, **filters: str) -> Cell | str:
    if not count:
        return "0"
    share = count / total
    text = f"{count:,} ({say.percent(share)}){'' if right else ' ✕'}"
    return Cell(text, share if right else -share, cases_link(**filters))


def _matrix(counts: Ints, classes: Sequence[str]) -> Table:
    rows: list[Cells] = []
    for true, row in zip(classes, counts.tolist(), strict=True):
        cells = (
            _cell(count, sum(row), said == true, truth=true, likeliest=said)
            for said, count in zip(classes, row, strict=True)
        )
        rows.append([true, *cells])
    return Table(["True class", *(f"Taken for {name}" for name in classes)], rows, "confusion")


def _largest_mistakes(counts: Ints, classes: Sequence[str], noun: str) -> Table:
    wrong = counts - np.diag(counts.diagonal())
    largest = np.argsort(-wrong, axis=None, kind="stable")[: min(MAX_CLASSES, (wrong > 0).sum())]
    rows: list[Cells] = []
    for k, j in zip(*np.unravel_index(largest, wrong.shape), strict=True):
        true, said = classes[k], classes[j]
        cell = _cell(wrong[k, j], counts[k].sum(), False, truth=true, likeliest=said)
        rows.append([true, said, cell])
    return Table(["True class", "Taken for", f"{noun.capitalize()}s"], rows, "confusion")


def _by_finding(counts: Ints, findings: Sequence[str]) -> Table:
    totals = np.repeat(counts.reshape(-1, 2, 2).sum(axis=2), 2, axis=1)
    rows: list[Cells] = [[name] for name in findings]
    for (k, j), count in np.ndenumerate(counts):
        cell = FINDING_CELLS[j]
        right, key = cell in ("tp", "tn"), cell_key(findings[k], cell)
        rows[k].append(_cell(int(count), int(totals[k, j]), right, likeliest=key))
    return Table(["Finding", *_CELL_NAMES], rows, "confusion")
