"""A download of what the address selects at the moment of the click."""

import re
from collections.abc import Callable, Sequence
from uuid import uuid4

import streamlit as st

from uqcore.dashboard.components.scripts import component
from uqcore.present.view import View

_MAX_STEM_BYTES = 150


def file_name(views: Sequence[View], alpha: float, ending: str, details: Sequence[str] = ()) -> str:
    """A name that says which views the file holds, and ends as in `cases.csv`."""
    view, *rivals = views
    set_options = view.set_options
    parts = [view.info.dataset, view.study.backbone, view.calibration, set_options.method]
    parts.append(f"alpha-{alpha:g}")
    if set_options.per_class:
        parts.append("per-class")
    parts += [f"{name}-{level:g}" for name, level in set_options.must_not_miss]
    if set_options.calibrate_by:
        parts.append(f"by-{set_options.calibrate_by}")
    parts += [f"against-{rival.study.backbone}-{rival.calibration}" for rival in rivals]
    stem = re.sub(r"[^\w.-]+", "-", "_".join([*parts, *details]))
    return f"{stem.encode()[:_MAX_STEM_BYTES].decode(errors='ignore')}_{ending}"


def download_button(label: str, name: str, make_text: Callable[[], str]) -> None:
    """Draws a button whose file is made in the run that its click starts.

    `st.download_button` would serve the file of the last finished run, and so miss a filter or a
    tick that was changed just before the click.
    """
    state, flag = st.session_state, f"download-{label}"
    # A flag outlives a run that a later change cuts short, as the button's own value would not.
    st.button(label, on_click=state.update, args=({flag: True},))
    if state.get(flag):
        with st.spinner("Making the file"):
            text = make_text()
        data = {"name": name, "text": text, "id": uuid4().hex}
        component("download", isolate_styles=True)(data=data, key="download")
        del state[flag]
