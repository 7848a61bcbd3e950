"""Large things that all tabs share: one copy of each, bounded in number and in bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary, finalize

import numpy as np
import pandas as pd

T = TypeVar("T")

_ALWAYS_KEPT = 2
"""However large they are, or a page that compares two would load both at every click."""
_table_bytes: dict[int, int] = {}


class LruCache(Generic[T]):
    """The least recently used go first. One that a tab still holds is found again, not remade."""

    def __init__(self, most: int, most_bytes: int | None = None) -> None:
        self._most, self._most_bytes = most, most_bytes
        self._kept: OrderedDict[Hashable, T] = OrderedDict()
        self._alive: WeakValueDictionary[Hashable, T] = WeakValueDictionary()
        self._making: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            turn = self._making.setdefault(key, Lock())
        with turn:  # Tabs that want the same thing wait for the first. Others go on.
            found = self._alive.get(key)
            if found is None:
                found = make()
            with self._lock:
                self._kept[key] = self._alive[key] = found
                self._kept.move_to_end(key)
                while self._overfull():
                    self._kept.popitem(last=False)
        return found

    def _overfull(self) -> bool:
        if len(self._kept) > self._most:
            return True
        if self._most_bytes is None or len(self._kept) <= _ALWAYS_KEPT:
            return False
        # Weighed anew each time, since a study grows with every view of it.
        return bytes_in(self._kept) > self._most_bytes


def bytes_in(thing: object) -> int:
    """Of the arrays and tables that it holds, each counted once."""
    total, seen, waiting = 0, set[int](), [thing]
    while waiting:
        own = waiting.pop()
        if id(own) in seen:
            continue
        seen.add(id(own))
        if isinstance(own, np.ndarray):
            if isinstance(own.base, np.ndarray):
                waiting.append(own.base)
            else:
                total += own.nbytes
        elif isinstance(own, pd.DataFrame):
            total += _bytes_in_table(own)
        elif isinstance(own, dict):
            waiting += dict.values(own)  # In one step: another tab may be adding to it.
        elif isinstance(own, list | tuple):
            waiting += own
        elif type(own).__module__.startswith("uqcore."):
            waiting += getattr(own, "__dict__", {}).values()
    return total


def _bytes_in_table(table: pd.DataFrame) -> int:
    """Remembered: a study's tables never change, and weighing them would slow every click."""
    if (key := id(table)) not in _table_bytes:
        _table_bytes[key] = sum(column.nbytes for _, column in table.items())
        finalize(table, _table_bytes.pop, key, None)
    return _table_bytes[key]
