"""Work in other processes, for when threads would queue for Python's lock.

They are plain subprocesses: multiprocessing would either run the user's script again in each, or
fork a process that has threads and a GPU open.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.threads import attempt, in_groups, in_threads, usable_cores
from uqcore.errors import UserError

T = TypeVar("T")
Worker = subprocess.Popen[bytes]

MIN_CORES = 4
_GROUP = 16
_SERVE = "import sys; sys.path = sys.argv[1:]; from uqcore.data.processes import serve; serve()"


def in_processes(work: Iterable[Callable[[], T]], ahead: int) -> Iterator[T | UnreadableImage]:
    """As `in_threads`, for tasks that can be pickled. Starting takes about a second."""
    idle: SimpleQueue[Worker] = SimpleQueue()
    with ExitStack() as stack:
        for _ in range(usable_cores()):
            worker = subprocess.Popen(
                [sys.executable, "-c", _SERVE, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the parent, which then ends them.
            )
            stack.callback(_end, worker)
            idle.put(worker)
        asks = (partial(_ask, idle, group) for group in in_groups(work, _GROUP))
        with closing(in_threads(asks, max(ahead // _GROUP, 2 * usable_cores()))) as answers:
            for results in answers:
                assert isinstance(results, list)
                yield from results


def serve() -> None:
    """Ends when its input does, so a killed run leaves no process behind."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            tasks = pickle.load(sys.stdin.buffer)
            pickle.dump([attempt(task) for task in tasks], answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _ask(idle: SimpleQueue[Worker], tasks: list[Callable[[], T]]) -> list[Any]:
    worker = idle.get()
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(pickle.dumps(tasks))
        worker.stdin.flush()
        return list(pickle.load(worker.stdout))
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        raise UserError(
            "A process that was reading images ended early, perhaps for lack of memory. "
            "Run the command again: it goes on from where it stopped."
        ) from error
    finally:
        idle.put(worker)


def _end(worker: Worker) -> None:
    with suppress(OSError), worker:
        worker.kill()
