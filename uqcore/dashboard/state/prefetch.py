"""Computing a large study's likely next views in the background, while the user reads."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import streamlit as st

from uqcore.dashboard.components.live_panel import current_alpha
from uqcore.dashboard.controls.case_filters import page_of_cases
from uqcore.dashboard.controls.selection import stored_files
from uqcore.dashboard.state.shared_studies import (
    cached_payload,
    matching_cases,
    spare_capacity,
    study_of,
)
from uqcore.errors import UserError
from uqcore.present.pages.cases import crosstab
from uqcore.present.pages.compare import comparison, disagreement
from uqcore.present.pages.explore import explore
from uqcore.present.pages.new_hospital import new_hospital
from uqcore.present.pages.upload import examples
from uqcore.present.view import View
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import StudyFile
from uqcore.study.benchmark.scores import entry_of
from uqcore.study.case_search import Filter
from uqcore.study.external.shift import home_file, is_validation
from uqcore.study.first_views.storing import store_first_views
from uqcore.study.study_choice import rivals_of

_MIN_SCORES = 100_000
"""A smaller study opens at once anyway."""
_MAX_BACKBONES = 2
_worker = ThreadPoolExecutor(1, "prefetch")
_latest: Iterator[object] | None = None


def prefetch_next_views(view: View) -> None:
    """Starts prefetching. A later call, from any tab, takes over after the current step."""
    global _latest
    if not view.study.scope and view.sets.scored.scores.size < _MIN_SCORES:
        return
    alpha = current_alpha()
    key = view.study.file.path, view.calibration, view.set_options, view.by, alpha
    if st.session_state.get("prepared") == key:
        return  # Even finding it all done would take time from the page that is being drawn.
    st.session_state["prepared"] = key
    _latest = _steps(view, stored_files(), alpha)
    _worker.submit(_run_steps, _latest)


def _run_steps(steps: Iterator[object]) -> None:
    with suppress(UserError, StopIteration):  # The page that needs a study will say what is wrong.
        while steps is _latest:
            next(steps)


def _steps(view: View, files: list[StudyFile], alpha: float) -> Iterator[object]:
    """Computes one view at each step, the likeliest first."""
    study = view.study
    if study.scope:  # These are stored, and whatever the user does next needs the study's file.
        yield from _pages_of(view, alpha)
        yield view.sets.p_values
        yield study.cache.thumbnails(study.dataset).index()
    spare_entries = spare_capacity(study)  # A guess must not evict it.
    rivals = rivals_of(study.file, files)
    others = rivals[: min(_MAX_BACKBONES, spare_entries)]
    yield from _pages_of(view, alpha)
    for file in others:
        rival = View(study_of(file), file.info.recommended, view.set_options, by=view.by)
        yield from _pages_of(rival, alpha)
        if file == others[0]:
            for pair in ([view, rival], [rival, view]):
                yield cached_payload(comparison, pair)
                yield cached_payload(disagreement, pair, alpha)
        yield rival.sets.p_values  # An open case shows every backbone's answer.
    if study.scope and os.access(study.cache.root, os.W_OK):  # They may be of an earlier uqcore.
        partners = [study_of(file) for file in others[:1]] if rivals else [study]
        with suppress(CannotWrite):
            store_first_views(study, *partners)
        yield None
    if spare_entries >= len(others) + 2:  # These open a study or two more, for a moment.
        yield from _pages_across_studies(view, files, others)


def _pages_of(view: View, alpha: float) -> Iterator[object]:
    yield cached_payload(explore, view)
    yield page_of_cases([view], matching_cases([view], alpha, Filter()), 1)
    yield cached_payload(crosstab, view, alpha)
    yield cached_payload(examples, view, False)


def _pages_across_studies(
    view: View, files: list[StudyFile], others: list[StudyFile]
) -> Iterator[object]:
    sites = (file for file in files if is_validation(file.info))
    home = view.study.dataset, view.study.backbone
    if site := next((f for f in sites if (f.info.origin["study"], f.backbone) == home), None):
        at_site = View(study_of(site), view.calibration, view.set_options)
        yield cached_payload(new_hospital, at_site, home_file(at_site.study))
    for file in (view.study.file, *others):
        yield entry_of(view.study.cache, file, view.set_options.method)
