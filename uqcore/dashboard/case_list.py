"""The filters and paging of the Cases page."""

from functools import partial

import streamlit as st

from uqcore.dashboard import memory
from uqcore.dashboard.fields import Field, field_row, field_values
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import panel
from uqcore.dashboard.payload import joined, payload
from uqcore.dashboard.selection import CASE_FILTERS, page_file
from uqcore.present import cases as words
from uqcore.present import wording as say
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.study.cases import Cases, Filter
from uqcore.study.spreadsheet import as_csv

PAGE_SIZE = 24
_POSITION = ("page", "case")


def choose_filter(view: View) -> Filter:
    about, terms = view.about, say.terms(view.about)
    classes, of_sets = {"": "Any"} | {name: name for name in about.classes}, (*_POSITION, "set")
    answer = "True findings" if about.multi_label else "Right answer"
    fields = [
        Field("truth", f"True {terms.kind}", classes, of_sets),
        Field("holds", f"{terms.label.capitalize()} {terms.inside}", classes, of_sets),
        Field("size", "Set size", {"": "Any"} | words.size_names(about), of_sets),
        Field("outcome", answer, {"": "Any"} | words.OUTCOMES, of_sets),
        *[Field("patient", "Patient", resets=_POSITION)] * bool(about.patients),
        Field("file", "File name", resets=_POSITION),
        Field("order", "Order", words.ORDERS, _POSITION),
    ]
    if opened_case(view) is None:  # On a phone they would push an open case off the screen.
        field_row(fields, "filters")
    memory.show("set", memory.recall("set"))
    return Filter(**field_values(fields), exactly=memory.recall("set"))


def _number(name: str, limit: int) -> int | None:
    text = memory.recall(name)
    return int(text) if text.isdecimal() and len(text) < 12 and int(text) < limit else None


def opened_case(view: View) -> int | None:
    row = _number("case", len(view.study.pool))
    memory.show("case", "" if row is None else str(row))
    return row


def follow_click(view: View, action: str) -> None:
    kind, *parts = action.split(":")
    if kind in _POSITION:
        memory.remember(kind, parts[0])
        return
    memory.forget(*CASE_FILTERS)
    if kind == "cell":
        memory.remember("truth", view.about.classes[int(parts[0])])
        memory.remember("set", parts[1])


def open_in_cases(action: str) -> None:
    """For a card on another page, which then calls `leave_for_case`."""
    memory.forget(*CASE_FILTERS)
    memory.remember("case", action.removeprefix("case:"))
    st.session_state["leaving_for_case"] = True


def leave_for_case() -> None:
    if st.session_state.pop("leaving_for_case", False):
        st.switch_page(page_file("cases"))


def _step_button(label: str, name: str, to: int | None) -> None:
    st.button(label, disabled=to is None, on_click=memory.remember, args=(name, str(to)))


def page_of_cases(view: View, rows: Ints, page: int) -> str:
    return drawn(words.gallery, view, rows[(page - 1) * PAGE_SIZE :][:PAGE_SIZE].tolist())


def list_cases(view: View, alpha: float, rows: Ints, wanted: Filter) -> None:
    """The table of classes against sets, one page of the cases, and their download."""
    pages = max(1, -(-len(rows) // PAGE_SIZE))
    page = _number("page", pages + 1) or 1
    memory.show("page", str(page) * (page > 1))
    blocks = joined(
        drawn(words.crosstab, view, alpha),
        payload(words.pager(view, wanted, len(rows), page, pages)),
        page_of_cases(view, rows, page),
    )
    panel(blocks, "cases", partial(follow_click, view))
    st.download_button(
        "Download CSV",
        lambda: as_csv(Cases(view.sets, alpha).table(rows)).encode("utf-8-sig"),
        "cases.csv",
        "text/csv",
        on_click="ignore",
    )


def case_buttons(rows: Ints, row: int) -> None:
    listed = rows.tolist()
    place = listed.index(row) if row in listed else None
    with st.container(horizontal=True):
        st.button("Back to the list", on_click=memory.forget, args=("case",))
        for label, step in (("Previous case", -1), ("Next case", 1)):
            there = -1 if place is None else place + step
            _step_button(label, "case", listed[there] if 0 <= there < len(listed) else None)
    memory.show("page", memory.recall("page"))
