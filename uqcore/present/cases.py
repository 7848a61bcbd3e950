"""The held-out cases: a table of them, a page of them, and one of them."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Live, Row, Section, Table, Text, Toolbar
from uqcore.present.cards import case_gallery
from uqcore.present.case import label_table, similar_section
from uqcore.present.per_finding import flag_counts
from uqcore.present.promises import lack_of_evidence
from uqcore.present.view import View
from uqcore.store.records import About
from uqcore.study.cases import OTHER_SETS, Cases, Filter, labels_of
from uqcore.study.cases import SIZES as SIZE_KEYS

ORDERS = {
    "uncertain": "Most uncertain first",
    "wrong": "Confidently wrong first",
    "name": "By file name",
}
OUTCOMES = {"missed": "Missed", "covered": "In the set"}
_MOST_IN_HEADING = 3


def size_names(about: About | None = None) -> dict[str, str]:
    return dict(zip(SIZE_KEYS, say.terms(about).sizes, strict=True))


def set_name(key: str, classes: Sequence[str]) -> str:
    if key == OTHER_SETS:
        return "Other sets"
    names = [classes[k] for k in labels_of(key) if k < len(classes)]
    if len(names) == len(classes) > 2:
        return "Every label"
    return say.in_words(names, _MOST_IN_HEADING + 1) if names else "No label"


def crosstab(view: View, alpha: float) -> list[Block]:
    """A click sends `cell:<true class>:<set>`."""
    if view.about.multi_label:
        return flag_counts(view, alpha)
    found, classes = Cases(view.sets, alpha).crosstab(), view.about.classes
    rows: list[list[Live | Cell]] = []
    for k, counts in enumerate(found.counts):
        rows.append([Cell(classes[k], action=f"cell:{k}:")])
        for key, count, missed in zip(found.keys, counts, found.missed[k], strict=True):
            mark = " ✕" if missed == count else f" ({missed:,} ✕)" * bool(missed)
            cell = Cell(f"{count:,}{mark}", count / max(counts.sum(), 1), f"cell:{k}:{key}")
            rows[-1].append(cell if count else "")
    table = Table(["True class", *(set_name(key, classes) for key in found.keys)], rows, "crosstab")
    key_line = f"Images at α = {alpha:g}. Click a number to see them. ✕ marks a miss."
    return [Section("True class against set", [table, Text(key_line, "note")], folded=True)]


def pager(view: View, wanted: Filter, found: int, page: int, pages: int) -> list[Block]:
    """A click sends `page:<number>` or `clear`."""
    with_set = f", with the set: {set_name(wanted.exactly, view.about.classes)}"
    count = f"{found:,} of {view.held_out}{with_set * bool(wanted.exactly)}."
    buttons = [
        *[("Clear filters", "clear")] * (wanted != Filter(order=wanted.order)),
        ("Previous", f"page:{page - 1}" * (page > 1)),
        ("Next", f"page:{page + 1}" * (page < pages)),
    ]
    if not found:
        return [Toolbar(count, buttons), Text("No case fits these filters at this α.", "remark")]
    return [Toolbar(f"{count} Page {page:,} of {pages:,}. Click one to open it.", buttons)]


def gallery(view: View, rows: Sequence[int]) -> list[Block]:
    cards = case_gallery([view], np.array(rows, dtype=np.int64))
    return [*lack_of_evidence(view), cards, Text(say.guarantee(view.about, view.rule), "note")]


def one_case(views: Sequence[View], row: int) -> list[Block]:
    """Under the first view in full, and under the others in brief."""
    view, study = views[0], views[0].study
    case = study.pool.cases.iloc[row]
    whose = f"Patient {case['patient']}. " * bool(case["patient"])
    role = (
        "A test case: nothing was fitted or set on it."
        if case["role"] == "test"
        else f"A calibration case: its set is made without its own {view.about.unit}."
    )
    labels = label_table(view, view.sets.p_values[row], view.sets.head.log_probabilities[row])
    details: list[Block] = [
        Text(whose + role, name="case-facts"),
        labels,
        Text(say.guarantee(view.about, view.rule), "note"),
    ]
    picture = case_gallery(views, np.array([row]), "large", "case")
    near = study.stored.neighbours
    similar = [similar_section(study, near.similar[row])] if near else []
    return [
        *lack_of_evidence(view),
        Row([picture, Section(view.name, [*details, *similar])], "one-case"),
    ]
