"""Timing, and one line for each result."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The quickest of the repeats: other programs only ever add time."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def row(work: str, beside: str, ours_seconds: float, peer_seconds: float, reach: float) -> None:
    ratio = peer_seconds / ours_seconds
    print(
        f"{work}, beside {beside}: {ours_seconds:.3g} s against {peer_seconds:.3g} s, "
        f"{ratio:.2f}x ({'reaches' if ratio >= reach else 'SHORT of'} {reach:g}x)",
        flush=True,
    )
