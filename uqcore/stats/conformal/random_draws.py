"""Random numbers that depend on a case and a seed alone, never on its place in a batch."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats

Words = NDArray[np.uint64]


def _scramble(words: Words) -> Words:
    """One step of the SplitMix64 generator."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _uniform(columns: Words, seed: int) -> Floats:
    state = _scramble(np.full(columns.shape[1], seed % 2**64, dtype=np.uint64))
    for column in columns:
        state = _scramble(state ^ column)
    return (state >> np.uint64(11)) / 2.0**53


def uniform_from_rows(rows: Floats, seed: int) -> Floats:
    # Adding zero turns -0.0 into 0.0: equal rows must have equal bits.
    return _uniform(np.ascontiguousarray(rows.T + 0.0).view(np.uint64), seed)


def uniform_from_hashes(hashes: Iterable[str], seed: int, stream: int = 0) -> Floats:
    """One draw for each hexadecimal hash. Each stream is independent of the others."""
    words = np.array([int(digest[:16], 16) for digest in hashes], dtype=np.uint64)
    return _uniform(np.stack([np.full_like(words, stream), words]), seed)
