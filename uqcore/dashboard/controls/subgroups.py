"""The column to break figures down by, and the reader's own cut-offs for a column of numbers."""

import numpy as np
import streamlit as st

from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.state import address
from uqcore.errors import UserError
from uqcore.present.view import View
from uqcore.study.subgroups import Subgroups


def subgroups_in_address(view: View) -> str | None:
    """The address's `by`, such as 'sex' or 'age:40,65', corrected where it cannot be shown."""
    if not (by := address.get("by")):
        return None
    subgroups = view.study.subgroups
    column = by if by in subgroups.columns else by.rpartition(":")[0]
    if column not in subgroups.columns:
        explanation = f"This data set has no column {address.quoted(by)} to break down by."
        address.correct("by", by := "", explanation)
    elif fault := _fault(subgroups, by):
        address.correct("by", by := column, fault)
    return by or None


def _fault(subgroups: Subgroups, by: str) -> str:
    try:
        subgroups.of(by)
    except UserError as error:
        return str(error)
    return ""


def choose_subgroups(view: View, label: str = "Compare subgroups by", help: str = "") -> None:
    """Draws the menu of columns, if there are any, and a field for a numeric one's cut-offs."""
    subgroups = view.study.subgroups
    if not subgroups.columns:
        return
    column, cut_offs = subgroups.parse(view.by) if view.by else ("", None)
    names = {"": "Nothing"} | {
        view.by if view.by and each == column else each: each for each in subgroups.columns
    }
    tip = f"A column of the labels table. {help}".strip()
    address.selectbox(label, "by", list(names), None, names.__getitem__, tip, resets=("apart",))
    if not column or len(np.unique(subgroups.numbers(column))) < 3:
        return
    key = f"cut-offs-{hash((label, view.by))}"

    def typed() -> str:
        return f"{column}:{text}" if (text := st.session_state[key].strip()) else column

    def on_change() -> None:
        if not _fault(subgroups, typed()):
            address.push(by=typed())

    tip = "Your own bands: 40, 65 gives under 40, 40 to under 65, and 65 and over."
    st.text_input(
        "Cut-offs",
        cut_offs or "",
        key=key,
        help=tip,
        on_change=on_change,
        placeholder="such as 40, 65",
    )
    if fault := _fault(subgroups, typed()):
        paragraph(fault, "warning")
