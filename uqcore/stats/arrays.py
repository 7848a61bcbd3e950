"""Checks and conversions that every statistic shares."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uqcore.errors import UserError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Targets = NDArray[np.int8] | Bools
"""(cases, classes): 1 for a true label, 0 for a false one, and `IGNORED` where it is not known."""

IGNORED = -1
"""A finding marked uncertain. Nothing is fitted, calibrated or measured on its cell."""

DECIMALS = 12
"""p-values and α are rounded alike, so that a p-value of exactly 1/10 never exceeds 0.1."""

_CELLS_IN_CACHE = 2**15


def as_logits(logits: ArrayLike) -> Floats:
    """Float64 logits. Minus infinity, the log of a zero probability, is allowed."""
    try:
        values = np.asarray(logits, dtype=np.float64)
    except ValueError as error:
        raise UserError("Logits must be an (m, K) array of numbers.") from error
    if values.ndim != 2 or values.shape[1] < 2:
        raise UserError(f"Logits must be an (m, K) array with K >= 2, not shape {values.shape}.")
    if np.isfinite(values).all():
        return values
    bad = np.flatnonzero(~np.isfinite(values.max(axis=1)))
    if bad.size:
        raise UserError(f"Row {bad[0]} of the logits holds NaN, +inf or nothing but -inf.")
    return values


def as_labels(labels: ArrayLike, shape: tuple[int, ...]) -> Ints:
    """One class index for each row of a matrix of this shape."""
    values = np.asarray(labels)
    rows, classes = shape
    if values.shape == (rows, 1):
        values = values[:, 0]
    if values.shape != (rows,):
        raise UserError(f"Expected {rows} labels, one for each row, not shape {values.shape}.")
    if values.dtype.kind not in "biuf" or not np.isin(values, np.arange(classes)).all():
        raise UserError(
            f"Labels must be integers from 0 to {classes - 1}: the column of each row's class."
        )
    return values.astype(np.int64)


def as_alphas(alphas: ArrayLike) -> Floats:
    values = np.atleast_1d(np.asarray(alphas, dtype=np.float64)).round(DECIMALS)
    if values.ndim != 1 or not ((values >= 0) & (values <= 1)).all():
        raise UserError("α is a share between 0 and 1: 0.1 aims at 90% coverage.")
    return values


def as_units(patients: ArrayLike | None, rows: int) -> Ints:
    """Unit codes from 0, in order of first appearance. A row with no patient is its own unit."""
    if patients is None:
        return np.arange(rows)
    ids = np.asarray(patients, dtype=object)
    if ids.shape != (rows,):
        raise UserError(f"Expected {rows} patients, one for each row, not shape {ids.shape}.")
    codes: dict[object, int] = {}
    # NaN is the one value that differs from itself.
    keys = (object() if key is None or key != key else key for key in ids.tolist())
    return np.array([codes.setdefault(key, len(codes)) for key in keys], dtype=np.int64)


def unit_weights(units: Ints) -> tuple[Ints, Floats, int]:
    """Units of a subset: codes from 0, each row's share of its unit, and the number of units."""
    if units.dtype == np.int64 and len(units) and 0 <= units.min() <= units.max() < 8 * len(units):
        sizes = np.bincount(units)  # Counting is several times quicker than sorting.
        codes, sizes = (np.cumsum(sizes > 0) - 1)[units], sizes[sizes > 0]
    else:
        _, codes, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return codes, (1.0 / sizes)[codes], len(sizes)


def row_blocks(matrix: Floats) -> Iterator[slice]:
    """Slices of rows that fit the processor's cache, where a chain of steps runs twice as fast."""
    rows = max(1, _CELLS_IN_CACHE * len(matrix) // max(1, matrix.size))
    return (slice(start, start + rows) for start in range(0, len(matrix), rows))


def log_softmax(logits: Floats) -> Floats:
    # Sorted, so that rows which differ only in class order give the very same numbers.
    ascending = np.sort(logits, axis=1)
    rest = np.exp(ascending[:, :-1] - ascending[:, -1:]).sum(axis=1, keepdims=True)
    return logits - ascending[:, -1:] - np.log1p(rest)


def at_labels(matrix: Floats, labels: Ints) -> Floats:
    return matrix[np.arange(len(labels)), labels]


def distinct_rows(marks: Bools) -> tuple[Ints, Ints]:
    """The `index` and `inverse` of `np.unique` over boolean rows, but faster."""
    packed = np.packbits(marks, axis=1)
    padded = np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))))
    # Whole numbers sort several times faster than bytes.
    keys = padded.view(np.uint64 if padded.shape[1] == 8 else f"V{padded.shape[1]}")[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse
