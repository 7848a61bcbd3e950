"""Finding the pictures that are copies of one another, exactly and without forming all pairs.

Standardised, two pictures correlate above r when they lie within sqrt(2 - 2r) of each other. No
projection moves them further apart, so a few principal axes rule out nearly every pair.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from uqcore.stats.arrays import Bools, Ints
from uqcore.stats.backend import NUMPY, Array, Backend

Pictures = NDArray[np.uint8]
"""(pictures, height, width, 3)."""
Points = NDArray[np.float32]

MIN_CORRELATION = 0.999
_RADIUS = (2 - 2 * MIN_CORRELATION) ** 0.5 + 1e-3  # The margin covers rounding in float32.
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_MIN_CONTRAST = 1.0
"""A picture is blank if its grey levels have a lower standard deviation."""
_AXES, _SAMPLE, _ROWS, _COLUMNS = 48, 1000, 256, 4096
_CROWD_SIZE, _CROWD_SHARE = 20, 0.02


def standardised(pictures: Pictures, backend: Backend = NUMPY) -> Array:
    """Each picture's grey levels, centred and of unit length. A blank picture gives zeros."""
    colours = backend.put_floats(pictures).reshape(-1, 3)
    grey = (colours @ backend.put_floats(_LUMA)).reshape(len(pictures), -1)
    grey -= grey.mean(1)[:, None]
    length = backend.xp.sqrt((grey * grey).sum(1))
    length[length < _MIN_CONTRAST * grey.shape[1] ** 0.5] = np.inf
    return grey / length[:, None]


def copy_sets(pictures: Pictures, contents: Ints, backend: Backend = NUMPY) -> Ints:
    """A number for each picture, shared by those that copies join, even through others.

    Pictures with the same number in `contents` are the same file. A blank one has no other copy.
    The backend only rules pairs out, so every device finds the same sets.
    """
    _, distinct, file_of = np.unique(contents, return_index=True, return_inverse=True)
    sets: Ints = np.arange(len(distinct))
    points, joined = _projected(pictures, distinct, backend), backend.put(sets)
    squares = (points * points).sum(1)
    kept = np.flatnonzero(backend.fetch(squares))
    for rows, columns in _nearby_blocks(backend.fetch(points[:, :2]), kept):
        down, across = backend.put(rows), backend.put(columns)
        products = points[down] @ points[across].T
        products -= squares[across] / 2
        close = products > ((squares[down] - _RADIUS**2) / 2)[:, None]
        # Skipping what is already joined keeps thousands of copies of one picture cheap.
        close &= joined[down][:, None] != joined[across]
        if not close.any():
            continue
        rows, columns = rows[backend.fetch(close.any(1))], columns[backend.fetch(close.any(0))]
        one, other = (standardised(pictures[distinct[side]]) for side in (rows, columns))
        first, second = np.nonzero(one @ other.T > MIN_CORRELATION)
        ends = sets[rows[first]], sets[columns[second]]
        links = coo_array((np.ones(len(first), dtype=bool), ends), shape=(len(sets), len(sets)))
        sets = connected_components(links, directed=False)[1].astype(np.int64)[sets]
        joined = backend.put(sets)
    return np.asarray(sets[file_of])


def in_a_crowd(sets: Ints, contents: Ints) -> Bools:
    """Whether each picture's set is too large to be copies: a template, or a placeholder."""
    distinct = np.unique(contents, return_index=True)[1]
    files = np.bincount(sets[distinct])
    return np.asarray(files[sets] > max(_CROWD_SIZE, _CROWD_SHARE * len(distinct)))


def _projected(pictures: Pictures, rows: Ints, backend: Backend) -> Array:
    """These pictures on the principal axes of a sample of them, the widest axis first."""
    sample = standardised(pictures[rows[:: -(-len(rows) // _SAMPLE)]])
    sample -= sample.mean(axis=0)
    # Power iterations. Rough axes only rule out fewer pairs, as long as they are orthonormal.
    axes = np.random.default_rng(0).normal(size=(sample.shape[1], _AXES)).astype(np.float32)
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    parts = (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS))
    axes = backend.put_floats(axes)
    return backend.xp.concatenate([standardised(pictures[part], backend) @ axes for part in parts])


def _nearby_blocks(points: Points, kept: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Blocks of rows and columns that hold every pair within the radius on the first two axes."""
    kept = kept[np.argsort(points[kept, 1])]
    strips, heights = points[kept, 0] // _RADIUS, points[:, 1]
    for strip in np.unique(strips):
        inside, beside = kept[strips == strip], kept[(strips == strip) | (strips == strip + 1)]
        for start in range(0, len(inside), _ROWS):
            rows = inside[start : start + _ROWS]
            reach = heights[rows[0]] - _RADIUS, heights[rows[-1]] + _RADIUS
            low, high = np.searchsorted(heights[beside], reach)
            for left in range(low, high, _COLUMNS):
                yield rows, beside[left : min(left + _COLUMNS, high)]
