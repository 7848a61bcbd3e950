"""Runs in other processes, as they go."""

import streamlit as st

from uqcore.dashboard.auth.permissions import why_read_only
from uqcore.dashboard.auth.visitors import verdict
from uqcore.dashboard.components.errors import in_page_words, show_user_errors
from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.controls.selection import DATASET_PARAMETERS
from uqcore.dashboard.data_page import changes
from uqcore.dashboard.state import address
from uqcore.pipeline.jobs import dataset_of, job_name
from uqcore.store.cache import Cache
from uqcore.store.jobs import Job, read_jobs, read_request

_POLL_SECONDS = 2
_ENDINGS = {
    "finished": "is ready.",
    "cancelled": "was cancelled. If you try again, it goes on from where it was.",
    "stopped": "stopped early, perhaps for lack of memory or because the machine restarted.",
}


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return (
        f", about {seconds:.0f} s left" if seconds < 120 else f", about {seconds / 60:.0f} min left"
    )


def _key(job: Job) -> str:
    """Part of a button's key, so that a press in a stale tab cannot reach a later run."""
    return f"{job.pid}-{job.started}"


def show_job(job: Job) -> None:
    cache, dataset = Cache.at(), dataset_of(job)
    count = f": {job.done:,} of {job.total:,}" if job.total else ""
    row = st.container(horizontal=True, vertical_alignment="center")
    with row.container(width="stretch", gap=None):
        paragraph(f"{job.title}. {job.task}{count}{_time_left(job.seconds_left)}")
        st.progress(min(1.0, job.done / job.total) if job.total else 0.0)
    if dataset and not why_read_only(cache) and row.button("Cancel run", key=f"cancel-{_key(job)}"):
        with show_user_errors():
            changes.cancel(cache, dataset)
            st.rerun()


def show_endings(cache: Cache) -> None:
    """How each run that was started here ended, until someone dismisses it."""
    for job in read_jobs(cache):
        dataset = dataset_of(job)
        if not dataset or job.state == "running":
            continue
        ending = _ENDINGS.get(job.state, f"failed. {in_page_words(job.task)}")
        row = st.container(horizontal=True, vertical_alignment="center")
        with row.container(width="stretch"):
            if job.state == "finished":
                paragraph(f"{dataset} {ending}", "remark")
            else:
                kept = " Its finished studies are below." * bool(cache.files(dataset))
                paragraph(f"The run of {dataset} {ending}{kept}", "warning")
        if job.state == "finished" and row.button(
            "Explore it", key=f"open-{_key(job)}", type="primary"
        ):
            query = address.changed(**dict.fromkeys(DATASET_PARAMETERS, ""), dataset=dataset)
            st.switch_page("pages/explore.py", query_params=query)
        request = job.state != "finished" and read_request(cache, job_name(dataset))
        with show_user_errors():
            if request and row.button("Try again", key=f"again-{_key(job)}"):
                changes.run(cache, request)
                st.rerun()
            if row.button("Dismiss", key=f"dismiss-{_key(job)}"):
                changes.dismiss(cache, dataset)
                st.rerun()


def _state() -> tuple[list[object], list[Job]]:
    cache = Cache.at()
    running = [job for job in read_jobs(cache) if job.state == "running"]
    return [*cache.files(), *(job.name for job in running)], running


def watch_runs() -> None:
    """Shows running jobs, and redraws the page when one ends or stores a study."""
    seen, running = _state()

    @st.fragment(run_every=_POLL_SECONDS if running or not seen else None)
    def look() -> None:
        now, jobs = _state()
        if now != seen or verdict() != "allowed":  # A fragment skips the page's check.
            st.rerun()
        for job in jobs:
            show_job(job)

    look()
