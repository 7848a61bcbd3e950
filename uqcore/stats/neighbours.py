"""Distance to the training images: the basis of the unfamiliar-image check."""

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.tail import tail_p, units_needed

Vectors = NDArray[np.float32]

MOST_REFERENCES = 20_000
NEIGHBOUR_RANK = 5
UNFAMILIAR_P = 0.02
_ROWS_AT_ONCE = 1024


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-30), dtype=np.float32)


def nearest(references: Vectors, vectors: Vectors) -> tuple[Ints, Floats]:
    """Each vector's five nearest unit-length `references`, and its cosine distance to the last."""
    count = min(NEIGHBOUR_RANK, len(references))
    found, distances = np.empty((len(vectors), count), dtype=np.int64), np.empty(len(vectors))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cosines = unit_length(vectors[rows]) @ references.T
        lines = np.arange(len(cosines))
        for rank in range(count):  # Five passes of argmax beat one partition.
            best = found[rows, rank] = cosines.argmax(axis=1)
            distances[rows] = 1 - cosines[lines, best]
            cosines[lines, best] = -np.inf
    return found, distances


def familiarity(pool_distances: Floats, pool_units: Ints, distances: Floats) -> Floats | None:
    """The p-value of each distance, or None where the pool is too small to flag anything."""
    if len(np.unique(pool_units)) < units_needed(UNFAMILIAR_P):
        return None
    return tail_p(pool_distances, pool_units, distances[:, None])[:, 0]
