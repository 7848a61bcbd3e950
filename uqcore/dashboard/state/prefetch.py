"""Working out a large study's likely next views while the user reads this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import streamlit as st

from uqcore.dashboard.components.live_panel import released_alpha
from uqcore.dashboard.controls.case_filters import page_of_cases
from uqcore.dashboard.controls.selection import stored_files
from uqcore.dashboard.state.shared_studies import drawn, found_cases, room_beside, study_of
from uqcore.errors import UserError
from uqcore.present.pages.cases import crosstab
from uqcore.present.pages.compare import comparison, disagreement
from uqcore.present.pages.explore import explore
from uqcore.present.pages.new_hospital import new_hospital
from uqcore.present.pages.upload import examples
from uqcore.present.view import View
from uqcore.store.cache import StudyFile
from uqcore.study.benchmark.scores import entry_of
from uqcore.study.case_search import Filter
from uqcore.study.external.shift import home_file, is_validation
from uqcore.study.study import comparable

_MIN_SCORES = 100_000
"""A smaller study opens at once anyway."""
_MAX_BACKBONES = 2
_worker = ThreadPoolExecutor(1, "ahead")
_latest: Iterator[object] | None = None


def prepare_next(view: View) -> None:
    """A later call, from any tab, takes over once the step in hand is done."""
    global _latest
    if view.sets.scored.scores.size < _MIN_SCORES:
        return
    alpha = released_alpha()
    wanted = view.study.file.path, view.calibration, view.set_options, view.by, alpha
    if st.session_state.get("prepared") == wanted:
        return  # Even finding it all done would take time from the page that is being drawn.
    st.session_state["prepared"] = wanted
    _latest = _steps(view, stored_files(), alpha)
    _worker.submit(_take, _latest)


def _take(steps: Iterator[object]) -> None:
    with suppress(UserError, StopIteration):  # The page that needs a study will say what is wrong.
        while steps is _latest:
            next(steps)


def _steps(view: View, files: list[StudyFile], alpha: float) -> Iterator[object]:
    """The likeliest first."""
    own, room = view.study.file, room_beside(view.study)  # A guess must not push this one out.
    others = [file for file in comparable(own, files) if file != own]
    others.sort(key=lambda file: min(file.info.tune_nll.values()))
    others = others[: min(_MAX_BACKBONES, room)]
    yield from _pages_of(view, alpha)
    for file in others:
        rival = View(study_of(file), file.info.recommended, view.set_options, by=view.by)
        yield from _pages_of(rival, alpha)
        for pair in [[view, rival], [rival, view]] * (file == others[0]):
            yield drawn(comparison, pair)
            yield drawn(disagreement, pair, alpha)
    if room >= len(others) + 2:  # These open a study or two more, for a moment.
        yield from _pages_across_studies(view, files, others)


def _pages_of(view: View, alpha: float) -> Iterator[object]:
    yield drawn(explore, view)
    yield page_of_cases([view], found_cases([view], alpha, Filter()), 1)
    yield drawn(crosstab, view, alpha)
    yield drawn(examples, view, False)


def _pages_across_studies(
    view: View, files: list[StudyFile], others: list[StudyFile]
) -> Iterator[object]:
    sites = (file for file in files if is_validation(file.info))
    home = view.study.dataset, view.study.backbone
    if site := next((f for f in sites if (f.info.origin["study"], f.backbone) == home), None):
        moved = View(study_of(site), view.calibration, view.set_options)
        yield drawn(new_hospital, moved, home_file(moved.study))
    for file in (view.study.file, *others):
        yield entry_of(view.study.cache, file, view.set_options.method)
