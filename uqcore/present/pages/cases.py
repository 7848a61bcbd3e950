"""The held-out cases: a table of them, a page of them, and one of them."""

from collections.abc import Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Cells, Row, Section, Table, Text, Toolbar
from uqcore.present.links import cases_link, link
from uqcore.present.sections.case_detail import (
    case_gallery,
    guarantee_note,
    label_table,
    similar_section,
)
from uqcore.present.sections.guarantee_cost import lack_of_evidence
from uqcore.present.sections.per_finding import flag_counts
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.store.records import StudyInfo
from uqcore.study import Study
from uqcore.study.case_search import (
    BY_DISAGREEMENT,
    NO_FINDING,
    ORDERS,
    OTHER_SETS,
    UNCERTAIN,
    Cases,
    Filter,
    labels_of,
)
from uqcore.study.case_search import SIZES as SIZE_KEYS

PAGE_SIZE = 24
_MAX_IN_HEADING = 3


def order_names(info: StudyInfo, with_rivals: bool) -> dict[str, str]:
    by_name = "By name" if info.answer_per else "By file name"
    names = info.terms.largest_first, "Confidently wrong first", by_name
    first = {BY_DISAGREEMENT: "Split verdicts first"} if with_rivals else {}
    return first | dict(zip(ORDERS, names, strict=True))


def truth_names(info: StudyInfo) -> dict[str, str]:
    none = {NO_FINDING: "No finding"} if info.task.multi_label else {}
    return none | {name: name for name in info.classes}


def outcome_names(study: Study) -> dict[str, str]:
    names, has_uncertain = study.info.task.terms.outcomes, study.census.uncertain
    return {key: name for key, name in names.items() if key != UNCERTAIN or has_uncertain}


def size_names(info: StudyInfo) -> dict[str, str]:
    return dict(zip(SIZE_KEYS, info.task.terms.sizes, strict=True))


def set_name(key: str, classes: Sequence[str]) -> str:
    if key == OTHER_SETS:
        return "Other sets"
    names = [classes[k] for k in labels_of(key) if k < len(classes)]
    if len(names) == len(classes) > 2:
        return "Every label"
    return say.join_names(names, _MAX_IN_HEADING + 1) if names else "No label"


def crosstab(view: View, alpha: float) -> list[Block]:
    """The table of true class against set. Each cell links to its cases."""
    if view.info.task.multi_label:
        return flag_counts(view, alpha)
    tally, classes = Cases(view.sets, alpha).crosstab(), view.info.classes
    rows: list[Cells] = []
    for k, counts in enumerate(tally.counts):
        rows.append([Cell(classes[k], action=cases_link(truth=classes[k]))])
        for key, count, missed in zip(tally.keys, counts, tally.missed[k], strict=True):
            mark = "" if not missed else " ✕" if missed == count else f" ({missed:,} ✕)"
            action = cases_link(truth=classes[k], set=key)
            cell = Cell(f"{count:,}{mark}", count / max(counts.sum(), 1), action)
            rows[-1].append(cell if count else "")
    table = Table(["True class", *(set_name(key, classes) for key in tally.keys)], rows, "crosstab")
    legend = (
        f"{view.info.noun.capitalize()}s at α = {alpha:g}. Click a number to see them. "
        "✕ marks a miss."
    )
    return [Section("True class against set", [table, Text(legend, "note")], folded=True)]


def guarantee_caption(view: View) -> str:
    """A sentence on what is asked of the sets beyond α, or an empty string."""
    in_words = say.guarantee_in_words(view.set_options, view.terms)
    return f"Guarantee: {in_words}." if in_words else ""


def _page_link(page: int) -> str:
    return link("cases", case="", page=page if page > 1 else "")


def pager(
    views: Sequence[View], case_filter: Filter, matches: int, page: int, pages: int
) -> list[Block]:
    """How many cases fit, and links to the pages before and after."""
    count = f"{matches:,} of {views[0].held_out}"
    if len(views) > 1:
        count += ", on which the models disagree"
    if case_filter.exactly:
        count += f", with the set: {set_name(case_filter.exactly, views[0].info.classes)}"
    buttons = [
        ("Previous", _page_link(page - 1) if page > 1 else ""),
        ("Next", _page_link(page + 1) if page < pages else ""),
    ]
    if len(views) > 1 or case_filter != Filter(order=case_filter.order):
        buttons.insert(0, ("Clear filters", cases_link()))
    if not matches:
        remark = Text("No case fits these filters at this α.", "remark")
        return [Toolbar(f"{count}.", buttons), remark]
    return [Toolbar(f"{count}. Page {page:,} of {pages:,}. Click one to open it.", buttons)]


def case_navigation(rows: Ints, row: int, fits: bool) -> list[Block]:
    """Back, previous and next links for an open case.

    `rows` is the list, with `row` sorted in even if it does not fit the filters.
    """
    position, last = int(np.flatnonzero(rows == row)[0]), len(rows) - 1
    text = f"Case {position + 1:,} of {len(rows):,} in the list."
    before, after = position - 1, position + 1
    if not fits:
        text = f"This case does not fit the list's filters at this α. {last:,} others do."
        if last:  # It may have sorted to either end, with the whole list still to be seen.
            before, after = before % len(rows), after % len(rows)
    buttons = [("Back to the list", _page_link(position // PAGE_SIZE + 1))]
    for label, step in (("Previous case", before), ("Next case", after)):
        buttons.append((label, link("cases", case=rows[step]) if 0 <= step <= last else ""))
    return [Toolbar(text, buttons)]


def gallery(view: View, rows: Sequence[int], rivals: Sequence[View] = ()) -> list[Block]:
    cards = case_gallery([view, *rivals], np.array(rows, dtype=np.int64))
    return [*lack_of_evidence(view), cards, guarantee_note(view)]


def one_case(views: Sequence[View], row: int) -> list[Block]:
    """One case, in full under the first view and in brief under the others."""
    view, study = views[0], views[0].study
    case = study.pool.cases.iloc[row]
    patient = f"Patient {case['patient']}. " if case["patient"] else ""
    role = f"A calibration case: its set is made without its own {view.info.unit}."
    if case["role"] == "test":
        role = "A test case: nothing was fitted or set on it."
    elif view.info.cross_validated:
        role = (
            f"In fold {case['fold'] + 1} of {view.info.folds}: nothing that scored it was "
            f"fitted on that fold, and its set is judged against all other {view.info.unit}s."
        )
    p, log_probabilities = view.sets.p_values[row], view.sets.head.log_probabilities[row]
    labels = label_table(view, p, log_probabilities, int(study.pool.numbers[row]))
    details: list[Block] = [Text(patient + role, name="case-facts"), labels, guarantee_note(view)]
    if neighbours := study.stored.neighbours:
        details.append(similar_section(study, neighbours.similar[row]))
    picture = case_gallery(views, np.array([row]), "large", "case")
    return [*lack_of_evidence(view), Row([picture, Section(view.name, details)], "one-case")]
