"""The progress of background runs, and how they ended."""

import streamlit as st

from uqcore.dashboard.auth.permissions import why_read_only
from uqcore.dashboard.auth.visitors import verdict
from uqcore.dashboard.components.errors import page_text, show_user_errors
from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.controls.selection import DATASET_PARAMETERS
from uqcore.dashboard.data_page import changes
from uqcore.dashboard.state import address
from uqcore.notices import Notice
from uqcore.pipeline.jobs import dataset_of, saved_config
from uqcore.store.cache import Cache
from uqcore.store.jobs import Job, read_jobs

_POLL_SECONDS = 2
_ENDINGS = {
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


def _show_running(job: Job) -> None:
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


def show_ended_runs(cache: Cache) -> None:
    """Says how each run that was started here ended, until someone dismisses it."""
    for job in read_jobs(cache):
        if (dataset := dataset_of(job)) and job.state != "running":
            with show_user_errors(), st.container(horizontal=True, vertical_alignment="center"):
                if job.state == "finished":
                    _show_finished(job, dataset)
                else:
                    _show_unfinished(cache, job, dataset)
                if st.button("Dismiss", key=f"dismiss-{_key(job)}"):
                    changes.dismiss(cache, dataset)
                    st.rerun()


def _show_finished(job: Job, dataset: str) -> None:
    with st.container(width="stretch"):
        paragraph(f"{dataset} is ready.", "remark")
    if st.button("Explore it", key=f"open-{_key(job)}", type="primary"):
        query = address.changed(**dict.fromkeys(DATASET_PARAMETERS, ""), dataset=dataset)
        st.switch_page("pages/explore.py", query_params=query)


def _show_unfinished(cache: Cache, job: Job, dataset: str) -> None:
    ending = _ENDINGS.get(job.state, f"failed. {page_text(job.failure or Notice.of(job.task))}")
    kept = " Its finished studies are below." if cache.files(dataset) else ""
    with st.container(width="stretch"):
        paragraph(f"The run of {dataset} {ending}{kept}", "warning")
    config = saved_config(cache, dataset)
    if config and st.button("Try again", key=f"again-{_key(job)}"):
        changes.run(cache, config)
        st.rerun()


def _cache_state() -> tuple[list[object], list[Job]]:
    """What the page must be redrawn for if it changes, and the running jobs."""
    cache = Cache.at()
    running = [job for job in read_jobs(cache) if job.state == "running"]
    return [*cache.files(), *(job.name for job in running)], running


def watch_runs() -> None:
    """Shows running jobs, and redraws the page when one ends or stores a study."""
    seen, running = _cache_state()

    @st.fragment(run_every=_POLL_SECONDS if running or not seen else None)
    def poll() -> None:
        now, jobs = _cache_state()
        if now != seen or verdict() != "allowed":  # A fragment skips the page's check.
            st.rerun()
        for job in jobs:
            _show_running(job)

    poll()
