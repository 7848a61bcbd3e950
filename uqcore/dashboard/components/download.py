"""A download of what the address selects at the moment of the click."""

import re
from collections.abc import Callable, Sequence
from uuid import uuid4

import streamlit as st

from uqcore.dashboard.components.live_panel import script
from uqcore.present.view import View

_LONGEST_STEM = 150


def file_name(view: View, alpha: float, details: Sequence[str], ending: str) -> str:
    """A name that says which view the file holds, and ends as in `cases.csv`."""
    set_options = view.set_options
    parts = [view.info.dataset, view.study.backbone, view.calibration, set_options.method]
    parts.append(f"alpha-{alpha:g}")
    if set_options.per_class:
        parts.append("per-class")
    parts += [f"{name}-{level:g}" for name, level in set_options.must_not_miss]
    if set_options.calibrate_by:
        parts.append(f"by-{set_options.calibrate_by}")
    stem = re.sub(r"[^\w.-]+", "-", "_".join([*parts, *details]))
    return f"{stem.encode()[:_LONGEST_STEM].decode(errors='ignore')}_{ending}"


def download_button(label: str, name: str, make_text: Callable[[], str]) -> None:
    """Makes the file in the run that the click starts.

    `st.download_button` would serve the file of the last finished run, and so miss a filter or a
    tick that was changed just before the click.
    """
    state, wanted = st.session_state, f"wanted-{label}"
    # A flag outlives a run that a later change cuts short, as the button's own value would not.
    st.button(label, on_click=state.update, args=({wanted: True},))
    if state.get(wanted):
        with st.spinner("Making the file"):
            text = make_text()
        st.components.v2.component("download", js=script("download"))(
            data={"name": name, "text": text, "id": uuid4().hex}, key="download"
        )
        del state[wanted]
