"""Work on several threads, with results in order and bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import psutil

from uqcore.data.images.decoding import UnreadableImage

T = TypeVar("T")


def usable_cores() -> int:
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None
    return allowed or psutil.cpu_count() or 1


def in_threads(work: Iterable[Callable[[], T]], ahead: int = 64) -> Generator[T | UnreadableImage]:
    """Each result, or the reason that its image could not be read."""
    pending: deque[Future[T | UnreadableImage]] = deque()
    pool = ThreadPoolExecutor(usable_cores())
    try:
        for task in work:
            pending.append(pool.submit(attempt, task))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while group := list(islice(rest, size)):
        yield group


def attempt(task: Callable[[], T]) -> T | UnreadableImage:
    try:
        return task()
    except UnreadableImage as error:
        return error
