"""The HTML report of the models on a page, as a download."""

import re
from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from uqcore.dashboard.live import released_alpha
from uqcore.dashboard.notices import notice
from uqcore.present.view import View


def report_button(views: Sequence[View]) -> None:
    """The file is made on a click, at the α where the slider was last released."""
    alpha = released_alpha()
    dataset = re.sub(r"[^\w.-]+", "-", views[0].about.dataset)
    with st.container(horizontal=True, vertical_alignment="center"):
        notice(f"The report is one file that opens offline and prints, at α = {alpha:g}.", "note")
        images = st.checkbox(
            "Include patient images",
            key="report-images",
            disabled=not views[0].about.has_pictures,
            help="A sample of test images, with their file names and sets.",
        )
        st.download_button(
            "Download the report",
            lambda: _html([replace(view, alpha=alpha) for view in views], images),
            f"{dataset}-report.html",
            "text/html",
            on_click="ignore",
        )


def _html(views: Sequence[View], images: bool) -> bytes:
    # Matplotlib is slow to import, and browsing does not need it.
    from uqcore.present.printed.files import html_file
    from uqcore.present.printed.report import Report

    return html_file(Report(views, images))
