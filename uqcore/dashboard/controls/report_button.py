"""The HTML report of the models on a page, as a download."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from uqcore.dashboard.components.download import download_button, file_name
from uqcore.dashboard.components.live_panel import current_alpha
from uqcore.dashboard.components.text import paragraph
from uqcore.present.view import View


def report_button(views: Sequence[View]) -> None:
    """Draws the button. Its file is made on a click, at the slider's α."""
    alpha, info = current_alpha(), views[0].info
    with st.container(horizontal=True, vertical_alignment="center"):
        paragraph(
            f"The report is one file that opens offline and prints, at α = {alpha:g}.", "note"
        )
        # Kept out of the address: a link must not consent to patient images for its reader.
        images = st.checkbox(
            "Include patient images",
            key=f"report-images-{info.dataset}",
            disabled=not info.has_pictures,
            help="A sample of test images, with their file names and sets.",
        )
        name = file_name(views, alpha, "report.html")
        download_button("Download the report", name, lambda: _html(views, alpha, images))


def _html(views: Sequence[View], alpha: float, images: bool) -> str:
    # Matplotlib is slow to import, and browsing does not need it.
    from uqcore.present.report.content import Report
    from uqcore.present.report.files import html_file

    return html_file(Report([replace(view, alpha=alpha) for view in views], images)).decode()
