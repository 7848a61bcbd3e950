"""What surrounds every page."""

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from uqcore.dashboard.auth import visitors
from uqcore.dashboard.auth.permissions import why_read_only
from uqcore.dashboard.components.errors import redrawn_if_a_study_goes
from uqcore.dashboard.components.live_panel import STATIC, tidy_address, watch_address
from uqcore.dashboard.components.notices import heading, notice
from uqcore.dashboard.controls.selection import NothingToShow, draw_view_controls, page_file
from uqcore.dashboard.data_page.progress import watch_runs
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import current_cache
from uqcore.errors import UserError
from uqcore.present.wording import RESEARCH_ONLY
from uqcore.store.jobs import read_jobs

_PAGES_OF_ONE_VIEW = ("explore", "cases", "compare", "upload")


def run_page(pages: list[StreamlitPage]) -> None:
    """Runs the one that the URL names, if the visitor may see it."""
    verdict = visitors.verdict()
    page = st.navigation(pages, position="top" if verdict == "allowed" else "hidden")
    st.html(STATIC / "style.css")
    if verdict != "allowed":
        visitors.turn_away(verdict)
        return
    address.read_url(page.url_path)
    paths = [each.url_path for each in pages]
    with st.container(key="masthead", gap=None):
        watch_address(paths)
        notice(RESEARCH_ONLY, "note")
        visitors.offer_sign_out()
        watch_runs()
        for fault in current_cache().readable()[1]:
            notice(fault, "warning")
        ending = st.container(gap=None)
    try:
        with redrawn_if_a_study_goes():
            if page.url_path in _PAGES_OF_ONE_VIEW:
                draw_view_controls()
            page.run()
    except NothingToShow:
        _explain_empty_cache()
    except UserError as error:
        notice(str(error), "warning")
    reading = address.finish_reading()
    with ending:
        tidy_address(paths, reading)
        for correction in reading.corrections:
            notice(correction, "warning")


def _explain_empty_cache() -> None:
    jobs = read_jobs(current_cache())
    if any(job.state == "running" for job in jobs):
        heading("The first study is on its way")
        st.write("This page opens it as soon as it is ready.")
        return
    for job in jobs:
        if job.state == "failed":
            notice(f"{job.title} failed. {job.task}", "warning")
    heading("No studies yet")
    if why_read_only(current_cache()):
        st.write("This page fills in when whoever runs the dashboard stores a study.")
        return
    st.page_link(page_file("data"), label="Add a data set on the Data page", icon=":material/add:")
    st.write("Or build the demo, or run a folder that holds one folder of images for each class:")
    st.code("uqcore demo --no-serve\nuqcore run path/to/images", language=None)
    st.write("This page fills in when the first study is stored.")
