"""Timing, and one line for each result."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The seconds of the quickest repeat, and the result. Other programs only add time."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def row(work: str, beside: str, seconds: float, peer_seconds: float, target: float) -> None:
    ratio = peer_seconds / seconds
    print(
        f"{work}, beside {beside}: {seconds:.3g} s against {peer_seconds:.3g} s, "
        f"{ratio:.2f}x ({'reaches' if ratio >= target else 'SHORT of'} {target:g}x)",
        flush=True,
    )
