"""Studies and what is computed from them, memoized for all tabs.

With a `Condition`, tabs that want the same value wait for the first, and the others go on.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Condition
from types import FunctionType

from cachetools import LRUCache, cached

from uqcore.dashboard.components.payload import payload
from uqcore.dashboard.state.shared_cache import SharedCache, deep_nbytes
from uqcore.present.blocks import Block
from uqcore.present.view import View
from uqcore.stats.arrays import Ints
from uqcore.store.cache import Cache, StudyFile
from uqcore.study import Study
from uqcore.study.case_search import Cases, Filter
from uqcore.study.decision.fates import with_fate
from uqcore.study.study import is_large

MAX_STUDIES = 8
MAX_STUDY_BYTES = 4 * 10**9
MAX_PAYLOADS = 48
MAX_SLIDE_PAYLOADS = 6
MAX_CASE_LISTS = 16


@cached(SharedCache(MAX_STUDIES, MAX_STUDY_BYTES), lambda file: file.path, condition=Condition())
def study_of(file: StudyFile) -> Study:
    return Study(Cache.at(), file, lazy=is_large(file.info))


def spare_capacity(study: Study) -> int:
    """How many more studies of its size can be kept with it."""
    return max(0, MAX_STUDY_BYTES // deep_nbytes(study) - 1)


def _key(*arguments: object, **keywords: object) -> str:
    """A cache key that holds no reference to a study, which would keep it in memory."""
    return repr((_identity(arguments), keywords))


def _identity(value: object) -> object:
    if isinstance(value, View):
        return value.study.file.path, value.colour, replace(value)
    if isinstance(value, FunctionType):
        return value.__module__, value.__qualname__
    return [_identity(each) for each in value] if isinstance(value, list | tuple) else value


@cached(LRUCache(MAX_CASE_LISTS), _key, condition=Condition())
def matching_cases(
    views: Sequence[View], alpha: float, case_filter: Filter, including: int | None = None
) -> Ints:
    """The first view's rows that pass the filter. With several views, those where sets differ."""
    first, *rivals = (view.sets for view in views)
    among = None
    if case_filter.fate and (options := views[0].decision_options):
        among = with_fate(views[0].decision, options.aims, case_filter.fate)
    return Cases(first, alpha, rivals).find(case_filter, including, among)


@cached(LRUCache(MAX_PAYLOADS), _key, condition=Condition())
def cached_payload(build: Callable[..., Sequence[Block]], *arguments: object) -> str:
    """The payload of `build(*arguments)`. Each argument is a view, a plain value or a list."""
    return payload(build(*arguments))


@cached(LRUCache(MAX_SLIDE_PAYLOADS), _key, condition=Condition())
def cached_slide_payload(build: Callable[..., Sequence[Block]], *arguments: object) -> str:
    """As `cached_payload`. Overviews take megabytes, so few are kept."""
    return payload(build(*arguments))
