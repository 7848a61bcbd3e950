"""Runs in other processes, as they go."""

import streamlit as st

from uqcore.dashboard.library import current_cache
from uqcore.dashboard.notices import notice
from uqcore.store.jobs import Job, read_jobs

_SECONDS_BETWEEN_LOOKS = 2


def show_job(job: Job) -> None:
    count = f": {job.done:,} of {job.total:,}" if job.total else ""
    left = "" if job.seconds_left is None else f", about {job.seconds_left:.0f} s left"
    notice(f"{job.title}. {job.task}{count}{left}", "note")
    st.progress(min(1.0, job.done / job.total) if job.total else 0.0)


def _state() -> tuple[list[object], list[Job]]:
    cache = current_cache()
    running = [job for job in read_jobs(cache) if job.state == "running"]
    return [*cache.files(), *(job.name for job in running)], running


def watch_runs() -> None:
    """Shows running jobs, and redraws the page when one ends or stores a study."""
    seen, running = _state()

    @st.fragment(run_every=_SECONDS_BETWEEN_LOOKS if running or not seen else None)
    def look() -> None:
        now, jobs = _state()
        if now != seen:
            st.rerun()
        for job in jobs:
            show_job(job)

    look()
