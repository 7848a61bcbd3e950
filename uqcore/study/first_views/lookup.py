"""Results that are looked up in a study's stored first views before they are computed."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, is_dataclass
from functools import cache, cached_property, wraps
from inspect import signature
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np

from uqcore.store.atomic import stamp_of
from uqcore.store.first_views import read_first_views
from uqcore.study.first_views.encoding import decoded, encoded, records_in

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_recording: ContextVar[dict[str, object] | None] = ContextVar("recording", default=None)


def _hash_of_code() -> str:
    """A hash of the code that computes results, so that no change to it can meet an old one."""
    package = Path(__file__).parents[2]
    layers = (package / layer for layer in ("stats", "tasks", "store", "study"))
    paths = [path for layer in layers for path in sorted(layer.rglob("*.py"))]
    texts = [path.read_text("utf-8") for path in (*paths, package / "nouns.py") if path.is_file()]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


CODE_VERSION = _hash_of_code()
"""Taken on import: by the end of a long run, the files may be those of a later uqcore."""


class Results:
    """The stored results that bear on one study file, by key."""

    # Without a `__dict__`, so that weighing a study at each click does not walk every result.
    __slots__ = ("_decoded", "_encoded", "_folder", "_lock", "_stamp", "_study_file", "_titles")

    def __init__(self, folder: Path, study_file: Path) -> None:
        self._folder, self._study_file, self._lock = folder, study_file, Lock()
        self._stamp: object = None
        self._encoded: dict[str, object] = {}
        self._decoded: dict[str, object] = {}
        self._titles: set[str] = set()

    def holds(self, title: str) -> bool:
        """Whether there is a sound file of this title, written by this code."""
        self._refresh()
        return title in self._titles

    def find(self, key: str, records: Callable[[], dict[str, type]]) -> object:
        """The stored result, or None."""
        if key not in self._decoded:
            self._refresh()
            with suppress(*_MALFORMED):
                self._decoded[key] = decoded(self._encoded[key], records())
        return self._decoded.get(key)

    def _refresh(self) -> None:
        """Reads the files again if the folder has changed: a later study adds a comparison."""
        with self._lock:
            if (stamp := stamp_of(self._folder)) == self._stamp:
                return
            self._stamp = stamp
            for content in read_first_views(self._folder, self._study_file):
                with suppress(*_MALFORMED):
                    if (file := json.loads(content))["version"] == CODE_VERSION:
                        self._encoded.update(file["results"])
                        self._titles.add(file["title"])


@dataclass(frozen=True)
class Scope:
    """Whose results are meant: a study's, those of one of its heads' sets, and so on."""

    results: Results
    name: str

    def under(self, *choices: object) -> "Scope":
        return Scope(self.results, self.name + json.dumps(choices, default=_plain))


def _plain(value: object) -> object:
    if isinstance(value, Scope):
        return value.name
    if isinstance(value, np.integer):
        return int(value)
    if is_dataclass(value):
        return vars(value)
    raise TypeError


def stored_result(compute: F) -> F:
    """Marks a function whose result may be stored. Its first argument has a `scope`, or None.

    The scope and the other arguments must decide the result, and callers must not change it.
    """
    parameters = signature(compute)
    records = cache(lambda: records_in(get_type_hints(compute)["return"]))

    @wraps(compute)
    def looked_up(owner: Any, *arguments: object, **keywords: object) -> object:
        key = None
        if scope := owner.scope:
            given = parameters.bind(owner, *arguments, **keywords)
            given.apply_defaults()
            with suppress(TypeError):  # Such as a mask of cases, which no first view has.
                key = scope.under(compute.__qualname__, *given.args[1:], given.kwargs).name
        if key is None or (result := scope.results.find(key, records)) is None:
            result = compute(owner, *arguments, **keywords)
        if key and (recorded := _recording.get()) is not None:
            recorded[key] = result
        return result

    return cast(F, looked_up)


def stored_property(compute: Callable[[Any], T]) -> "cached_property[T]":
    """A `cached_property` that is a `stored_result`."""
    memo = cached_property(compute)
    memo.attrname = f"_computed_{compute.__name__}"
    getter = stored_result(wraps(compute)(lambda owner: memo.__get__(owner)))
    return cast("cached_property[T]", property(getter))


@contextmanager
def recording() -> Iterator[dict[str, object]]:
    """Collects every stored result that this thread asks for in the block."""
    recorded: dict[str, object] = {}
    token = _recording.set(recorded)
    try:
        yield recorded
    finally:
        _recording.reset(token)


def as_file(title: str, results: dict[str, object]) -> str:
    entries = {key: encoded(result) for key, result in results.items()}
    return json.dumps({"version": CODE_VERSION, "title": title, "results": entries})
