"""Reading images on several cores, with results in order and bounded memory."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import TypeVar

import psutil

from uqcore.data.images.decoding import UnreadableImage
from uqcore.errors import UserError

T = TypeVar("T")

MIN_CORES = 4
"""With fewer cores, processes are no faster than threads."""
MIN_THUMBNAILS_FOR_PROCESSES = 20_000
"""Fewer would not repay the second that processes take to start."""
_BATCH, _THUMBNAILS_AT_ONCE = 16, 32


def usable_cores() -> int:
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None
    return allowed or psutil.cpu_count() or 1


def attempt(task: Callable[[], T]) -> T | UnreadableImage:
    """The task's result, or the reason that its image could not be read."""
    try:
        return task()
    except UnreadableImage as error:
        return error


def in_threads(work: Iterable[Callable[[], T]], ahead: int = 64) -> Generator[T | UnreadableImage]:
    """The `attempt` of each task, in order. At most `ahead` results wait to be taken."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        yield from _in_order([pool], (partial(attempt, task) for task in work), ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(work: Iterable[Callable[[], T]], ahead: int) -> Generator[T | UnreadableImage]:
    """As `in_threads`, for when threads would queue for the GIL. Starting takes about a second."""
    # multiprocessing would run the user's script again, or fork a process with a GPU open.
    from loky import ProcessPoolExecutor

    # A pool has one pipe and one thread for its results, which many workers' pixels would clog.
    pools = [
        ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),))
        for _ in range(usable_cores())
    ]
    tasks = iter(work)
    batches = (partial(_attempt_all, b) for b in iter(lambda: list(islice(tasks, _BATCH)), []))
    try:
        for results in _in_order(pools, batches, max(ahead // _BATCH, 2 * len(pools))):
            yield from results
    except BrokenExecutor as error:
        raise UserError(
            "A process that was reading images ended early, perhaps for lack of memory. "
            "Run the command again: it goes on from where it stopped."
        ) from error
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def over_thumbnails(
    function: Callable[[list[bytes]], T], numbered: Iterator[tuple[int, bytes]], count: int
) -> Generator[tuple[list[int], T]]:
    """The numbers and the result of each batch of about `count` thumbnails, on every core.

    One thumbnail is too little work for a task, and Pillow holds the GIL for a part of each.
    """
    batches = iter(lambda: dict(islice(numbered, _THUMBNAILS_AT_ONCE)), {})
    is_large = count >= MIN_THUMBNAILS_FOR_PROCESSES and usable_cores() >= MIN_CORES
    work = (partial(_numbered, function, batch) for batch in batches)
    for result in (in_processes if is_large else in_threads)(work, 2 * usable_cores()):
        if isinstance(result, UnreadableImage):
            raise result
        yield result


def _numbered(function: Callable[[list[bytes]], T], batch: dict[int, bytes]) -> tuple[list[int], T]:
    return list(batch), function(list(batch.values()))


def _in_order(
    pools: Sequence[Executor], work: Iterable[Callable[[], T]], ahead: int
) -> Generator[T]:
    """Like `Executor.map`, which would submit all the work at once."""
    pending: deque[Future[T]] = deque()
    for pool, task in zip(cycle(pools), work):
        pending.append(pool.submit(task))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _attempt_all(tasks: list[Callable[[], T]]) -> list[T | UnreadableImage]:
    return [attempt(task) for task in tasks]


def _follow_parent(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends this worker if the parent is killed."""

    def watch() -> None:
        with suppress(psutil.Error):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
