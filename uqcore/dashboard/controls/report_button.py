"""The HTML report of the models on a page, as a download."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from uqcore.dashboard.components.download import download_button, file_name
from uqcore.dashboard.components.live_panel import released_alpha
from uqcore.dashboard.components.notices import notice
from uqcore.present.view import View


def report_button(views: Sequence[View]) -> None:
    """The file is made on a click, at the α where the slider was last released."""
    alpha, info = released_alpha(), views[0].info
    rivals = [f"against-{view.study.backbone}-{view.calibration}" for view in views[1:]]
    with st.container(horizontal=True, vertical_alignment="center"):
        notice(f"The report is one file that opens offline and prints, at α = {alpha:g}.", "note")
        # Kept out of the address: a link must not consent to patient images for its reader.
        images = st.checkbox(
            "Include patient images",
            key=f"report-images-{info.dataset}",
            disabled=not info.has_pictures,
            help="A sample of test images, with their file names and sets.",
        )
        download_button(
            "Download the report",
            file_name(views[0], alpha, rivals, "report.html"),
            lambda: _html([replace(view, alpha=alpha) for view in views], images),
        )


def _html(views: Sequence[View], images: bool) -> str:
    # Matplotlib is slow to import, and browsing does not need it.
    from uqcore.present.report.content import Report
    from uqcore.present.report.files import html_file

    return html_file(Report(views, images)).decode()
