"""Working out a large study's likely next views while the user reads this one."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import streamlit as st

from uqcore.dashboard.case_list import page_of_cases
from uqcore.dashboard.library import drawn, found_cases, room_beside, study_of
from uqcore.dashboard.live import released_alpha
from uqcore.dashboard.selection import comparable, stored_files
from uqcore.errors import UserError
from uqcore.present.cases import crosstab
from uqcore.present.compare import comparison, disagreement
from uqcore.present.explore import explore
from uqcore.present.view import View
from uqcore.store.cache import StudyFile
from uqcore.study.cases import Filter

_FEWEST_SCORES = 100_000
"""A smaller study opens at once anyway."""
_MOST_BACKBONES = 2
_worker = ThreadPoolExecutor(1, "ahead")
_last: Future[None] | None = None


def prepare_next(view: View) -> None:
    global _last
    if view.sets.scored.scores.size < _FEWEST_SCORES or (_last and not _last.done()):
        return
    alpha = released_alpha()
    wanted = view.study.file.path, view.calibration, view.rule, view.by, alpha
    if st.session_state.get("prepared") == wanted:
        return  # Even finding it all done would take time from the page that is being drawn.
    st.session_state["prepared"] = wanted
    others = [f for f in comparable(view.study.file, stored_files()) if f != view.study.file]
    others.sort(key=lambda file: min(file.about.tune_nll.values()))
    most = min(_MOST_BACKBONES, room_beside(view.study))  # A guess must not push this one out.
    _last = _worker.submit(_prepare, view, others[:most], alpha)


def _prepare(view: View, others: list[StudyFile], alpha: float) -> None:
    with suppress(UserError):  # The page that needs the study will say what is wrong with it.
        rivals = [
            View(study_of(file), file.about.recommended, view.rule, by=view.by) for file in others
        ]
        for own in (view, *rivals):
            drawn(explore, own)
            page_of_cases(own, found_cases(own, alpha, Filter()), 1)
            drawn(crosstab, own, alpha)
        if rivals:
            for pair in ([view, rivals[0]], [rivals[0], view]):
                drawn(comparison, pair)
                drawn(disagreement, pair, alpha)
