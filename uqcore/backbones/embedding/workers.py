"""One batch for each core. Threads that share a batch wait for each other at every layer, and
a busy machine makes that wait many times longer than the work."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import torch


@cache
def lanes(count: int) -> ThreadPoolExecutor:
    """Threads in which torch uses one core each. Other threads keep their own setting."""
    pool, together = ThreadPoolExecutor(count, "uqcore-lane"), Barrier(count)

    def narrow(_: int) -> None:
        torch.get_num_threads()  # A thread's first call resets it to the process's default.
        torch.set_num_threads(1)
        together.wait()

    default = torch.get_num_threads()
    list(pool.map(narrow, range(count)))
    torch.set_num_threads(default)  # The last call is also the default of threads yet to start.
    return pool
