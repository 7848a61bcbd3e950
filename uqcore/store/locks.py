"""Runs, imports and validations of one study take turns. Readers and Ray workers never wait.

A lock only saves work and keeps a finished study from being overwritten unasked. Files stay whole
without it, so where none can be had, as in a read-only cache, the run goes on.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def file_lock(path: Path, if_taken: Callable[[], None]) -> Iterator[None]:
    """Waits, unless `if_taken` raises. The system frees a killed run's lock."""
    lock = FileLock(path)
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                if_taken()
                held.enter_context(lock.acquire())
        yield
