"""Distance to the training images: the basis of the unfamiliar-image check."""

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import DECIMALS, Bools, Floats, Ints
from uqcore.stats.backend import NUMPY, Backend
from uqcore.stats.conformal.tail_probability import tail_p

Vectors = NDArray[np.float32]

MAX_REFERENCES = 20_000
NEIGHBOUR_RANK = 5
UNFAMILIAR_P = 0.02
MIN_UNITS_TO_CHECK = 5
_ROWS_AT_ONCE = 1024


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-30), dtype=np.float32)


def nearest(
    references: Vectors,
    vectors: Vectors,
    groups: tuple[Ints, Ints] | None = None,
    backend: Backend = NUMPY,
) -> tuple[Ints, Floats]:
    """Each vector's five nearest unit-length `references`, and its cosine distance to the last.

    `groups` holds those of the references and of the vectors. A vector's own is passed over.
    """
    largest_group = np.bincount(groups[0]).max() if groups else 0
    count = min(NEIGHBOUR_RANK, max(1, len(references) - largest_group))
    neighbours, distances = np.empty((len(vectors), count), dtype=np.int64), np.empty(len(vectors))
    columns, left = backend.put_floats(references).T, np.arange(len(vectors))
    if backend.quick_search:
        neighbours, distances = backend.quick_search(references, vectors, groups, count)
        left = np.flatnonzero(np.isnan(distances))
    for start in range(0, len(left), _ROWS_AT_ONCE):
        rows = left[start : start + _ROWS_AT_ONCE]
        cosines = backend.put_floats(unit_length(vectors[rows])) @ columns
        if groups:  # -2 is below any cosine.
            cosines[backend.put(groups[1][rows, None]) == backend.put(groups[0])] = -2
        row_indices, ranked = backend.put(np.arange(len(cosines))), []
        for _ in range(count):  # Five passes of argmax beat one partition.
            ranked.append(cosines.argmax(1))
            last = cosines[row_indices, ranked[-1]]
            cosines[row_indices, ranked[-1]] = -np.inf
        neighbours[rows] = backend.fetch(backend.xp.stack(ranked, 1))
        distances[rows] = backend.fetch(1 - last)
    return neighbours, distances


def false_alarm_rate(pool_units: int) -> float | None:
    """The bound on the share of in-distribution images flagged. None if the pool is too small.

    Under 49 units the check is rougher: it flags what lies further out than the whole pool.
    """
    if pool_units < MIN_UNITS_TO_CHECK:
        return None
    return max(UNFAMILIAR_P, 1 / (pool_units + 1))


def unfamiliar(
    pool_distances: Floats, pool_units: Ints, distances: Floats, left_out: Ints | None = None
) -> Bools | None:
    """Which distances are unusually far. `left_out` names the pool's unit that each belongs to."""
    units = len(np.unique(pool_units))
    if false_alarm_rate(units) is None:
        return None
    smallest_p = round(1 / (units + (left_out is None)), DECIMALS)
    p = tail_p(pool_distances, pool_units, distances[:, None], left_out)[:, 0]
    return p <= max(UNFAMILIAR_P, smallest_p)


def familiar_limit(pool_distances: Floats, pool_units: Ints) -> float | None:
    """The furthest that a new image may lie and not be `unfamiliar`."""
    flagged = unfamiliar(pool_distances, pool_units, pool_distances)
    return None if flagged is None else float(pool_distances[~flagged].max())
