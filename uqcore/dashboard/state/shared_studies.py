"""Studies and payloads, held once for all tabs and bounded in number, and studies in size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from uqcore.dashboard.components.payload import payload
from uqcore.dashboard.state.lru_cache import LruCache, bytes_in
from uqcore.present.blocks import Block
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.store.cache import Cache, StudyFile
from uqcore.study import Study
from uqcore.study.case_search import Cases, Filter

STUDIES_KEPT = 8
STUDY_BYTES_KEPT = 4 * 10**9
PAYLOADS_KEPT = 48
LISTS_KEPT = 16

_studies = LruCache[Study](STUDIES_KEPT, STUDY_BYTES_KEPT)


def current_cache() -> Cache:
    return Cache.at()


def study_of(file: StudyFile) -> Study:
    return _studies.get(file.path, lambda: Study(current_cache(), file))


def room_beside(study: Study) -> int:
    """How many more studies of its size can be kept with it."""
    return max(0, STUDY_BYTES_KEPT // bytes_in(study) - 1)


def found_cases(
    views: Sequence[View], alpha: float, wanted: Filter, including: int | None = None
) -> Ints:
    """The first view's cases. With several views, only those on which their sets differ."""
    key = repr(_key([views, alpha, wanted]))
    return _found_cases(key, views, alpha, wanted, including)


@st.cache_resource(max_entries=LISTS_KEPT, show_spinner=False)
def _found_cases(
    key: str, _views: Sequence[View], alpha: float, _wanted: Filter, including: int | None
) -> Ints:
    first, *rivals = (view.sets for view in _views)
    return Cases(first, alpha, rivals).find(_wanted, including)


def drawn(build: Callable[..., Sequence[Block]], *arguments: object) -> str:
    """The payload of `build(*arguments)`. Each argument is a view, a plain value or a list."""
    return _drawn(repr((build.__module__, build.__name__, _key(arguments))), build, arguments)


def _key(value: object) -> object:
    if isinstance(value, View):
        return value.study.file.path, value.colour, replace(value)
    return [_key(each) for each in value] if isinstance(value, list | tuple) else value


@st.cache_resource(max_entries=PAYLOADS_KEPT, show_spinner=False)
def _drawn(key: str, _build: Callable[..., Sequence[Block]], _arguments: tuple[object, ...]) -> str:
    return payload(_build(*_arguments))
