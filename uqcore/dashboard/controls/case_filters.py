"""The filters and paging of the Cases page."""

from collections.abc import Sequence
from dataclasses import asdict

import streamlit as st

from uqcore.dashboard.components.download import download_button, file_name
from uqcore.dashboard.components.fields import Field, field_row, field_values
from uqcore.dashboard.components.live_panel import panel
from uqcore.dashboard.components.notices import notice
from uqcore.dashboard.components.payload import joined, payload
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import drawn, found_cases
from uqcore.present.blocks import Text
from uqcore.present.links import CASE_POSITION
from uqcore.present.pages import cases as words
from uqcore.present.pages.cases import PAGE_SIZE
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.study.case_search import BY_DISAGREEMENT, Cases, Filter
from uqcore.study.results.export import joined_names
from uqcore.study.results.spreadsheet import as_csv


def choose_filter(views: Sequence[View], with_controls: bool) -> Filter:
    info, terms = views[0].info, views[0].info.task.terms
    classes, of_sets = {"": "Any"} | {name: name for name in info.classes}, (*CASE_POSITION, "set")
    if address.recall("order") == BY_DISAGREEMENT:
        address.show("order", "")  # It is the default wherever it is offered.
    orders = words.RIVALS_ORDERS if len(views) > 1 else words.ORDERS
    fields = [
        Field("truth", f"True {terms.kind}", classes, of_sets),
        Field("holds", f"{terms.label.capitalize()} {terms.inside}", classes, of_sets),
        Field("size", "Set size", {"": "Any"} | words.size_names(info), of_sets),
        Field("outcome", terms.outcome, {"": "Any"} | words.OUTCOMES, of_sets),
        *([Field("patient", "Patient", resets=CASE_POSITION)] if info.patients else []),
        Field("file", "File name", resets=CASE_POSITION),
        Field("order", "Order", orders, CASE_POSITION),
    ]
    if with_controls:
        field_row(fields, "filters")
    return Filter(**field_values(fields), exactly=address.recall("set"))


def _number(name: str) -> int | None:
    text = address.recall(name)
    return int(text) if text.isdecimal() and len(text) < 12 else None


def opened_case(view: View) -> int | None:
    row = _number("case")
    if row is not None and row < len(view.study.pool):
        return row
    if wanted := address.recall("case"):
        address.correct("case", "", f"There is no case {address.quoted(wanted)}: this is the list.")
    return None


def page_of_cases(views: Sequence[View], rows: Ints, page: int) -> str:
    shown = rows[(page - 1) * PAGE_SIZE :][:PAGE_SIZE].tolist()
    return drawn(words.gallery, views[0], shown, views[1:])


def list_cases(views: Sequence[View], alpha: float, wanted: Filter) -> None:
    """The download of the cases that fit, the table of classes against sets, and one page."""
    rows = found_cases(views, alpha, wanted)
    pages = max(1, -(-len(rows) // PAGE_SIZE))
    page = min(_number("page") or 1, pages)
    address.show("page", str(page) if page > 1 else "")
    # Above the list, where a filter's answer cannot move the button from under a click.
    with st.container(horizontal=True, vertical_alignment="center"):
        notice(words.levels_in_force(views[0]))
        name = _csv_name(views, alpha, wanted)
        download_button("Download CSV", name, lambda: _csv(views, alpha, rows))
    blocks = joined(
        drawn(words.crosstab, views[0], alpha),
        payload(words.pager(views, wanted, len(rows), page, pages)),
        page_of_cases(views, rows, page),
    )
    panel(blocks, "cases", links=True)


def _csv_name(views: Sequence[View], alpha: float, wanted: Filter) -> str:
    details = [f"against-{view.study.backbone}-{view.calibration}" for view in views[1:]]
    for name, value in asdict(wanted).items():
        if value and name != "order":
            details.append(f"{name}-{value}")
    return file_name(views[0], alpha, details, "cases.csv")


def _csv(views: Sequence[View], alpha: float, rows: Ints) -> str:
    table = Cases(views[0].sets, alpha).table(rows)
    for rival in views[1:]:
        inside = Cases(rival.sets, alpha).inside[rows]
        table[f"set:{rival.name}"] = joined_names(inside, rival.info.classes)
    return "\N{BYTE ORDER MARK}" + as_csv(table)  # Excel takes the mark to mean UTF-8.


def step_between_cases(views: Sequence[View], alpha: float, wanted: Filter, row: int) -> None:
    rows = found_cases(views, alpha, wanted)
    if not (fits := row in rows):
        rows = found_cases(views, alpha, wanted, including=row)
    levels = Text(words.levels_in_force(views[0]))
    panel([*words.case_steps(rows, row, fits), levels], "case-steps", links=True)
