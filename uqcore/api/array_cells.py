"""Arrays, lists, pandas objects and tensors as the cells of a table."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcore.data.imports.numeric_table import as_vectors
from uqcore.data.imports.outputs import sum_to_one
from uqcore.data.spelling import class_key, natural_order
from uqcore.errors import UserError, listing


def _untracked(value: Any) -> Any:
    """The value with its tensors as NumPy arrays, whatever their device, type or gradient."""
    if hasattr(value, "detach"):  # So that torch need not be imported.
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if is_narrow else value).detach().cpu().numpy()
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return [_untracked(each)[()] for each in value]
    return value


def as_matrix(
    kind: str, matrix: Any, classes: Sequence[str], findings: bool
) -> tuple[NDArray[Any], list[str]]:
    """The numbers as (cases, columns), and the columns' keys. Named outputs follow `classes`."""
    try:
        values = np.asarray(_untracked(matrix))
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"`{kind}` must be numbers, in rows of one length: {error}") from error
    if values.dtype.kind not in "biuf":
        raise UserError(f"`{kind}` must be numbers, not {values.dtype}.")
    if values.ndim not in (1, 2) or not values.size:
        raise UserError(f"`{kind}` must have the shape (cases, columns), not {values.shape}.")
    values = values.reshape(len(values), -1)
    keys = [str(k) for k in range(values.shape[1])]
    if kind == "features":
        return values, keys
    if kind == "logits" and len(keys) > 1 and sum_to_one(values):
        raise UserError("Every row of `logits` is positive and sums to 1. Give probabilities=.")
    if kind == "logits" and findings and ((values >= 0) & (values <= 1)).all():
        raise UserError("All of `logits` lie between 0 and 1. Give probabilities=.")
    if kind == "probabilities" and ((values < 0) | (values > 1 + 1e-6)).any():
        raise UserError("`probabilities` must lie between 0 and 1. For logits, give logits=.")
    if isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex):
        keys = as_class_names(matrix.columns)
        if sorted(map(class_key, keys)) == sorted(map(class_key, classes)):
            order = [list(map(class_key, keys)).index(class_key(name)) for name in classes]
            return values[:, order], list(classes)
    return values, keys


def as_texts(argument: str, entries: Any) -> list[str]:
    """One text for each entry. A missing one is empty, and 2.0 is '2'."""
    try:
        array = np.asarray(_untracked(entries), dtype=object)
    except ValueError as error:
        raise UserError(f"`{argument}` must be a flat list: {error}") from error
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise UserError(f"`{argument}` must be a flat list, not of shape {array.shape}.")
    return [_text(argument, entry) for entry in array.ravel()]


def _text(argument: str, entry: Any) -> str:
    if isinstance(entry, str | PathLike):
        return str(entry).strip()
    if not pd.api.types.is_scalar(entry):
        raise UserError(f"`{argument}` must hold text or numbers, not a {type(entry).__name__}.")
    if pd.isna(entry):
        return ""
    if isinstance(entry, bytes):
        return entry.decode(errors="replace")
    is_whole = isinstance(entry, float | np.floating | bool | np.bool_) and entry % 1 == 0
    return str(int(entry) if is_whole else entry)


def as_class_names(classes: Any) -> list[str]:
    names = as_texts("classes", classes)
    if "" in names or len(set(map(class_key, names))) < len(names):
        raise UserError(f"Each class needs a name of its own, unlike these: {listing(names)}.")
    return names


def as_findings(
    labels: Any, classes: list[str], stated: bool
) -> tuple[list[str], list[str]] | None:
    """Each case's findings as one cell, and their names. None if each case has one class."""
    if isinstance(labels, pd.DataFrame) and labels.shape[1] > 1:
        if not isinstance(labels.columns, pd.RangeIndex):
            names = as_class_names(labels.columns)
            if classes and sorted(map(class_key, names)) == sorted(map(class_key, classes)):
                labels = labels.iloc[
                    :, [list(map(class_key, names)).index(class_key(n)) for n in classes]
                ]
            classes = classes or names
        labels = labels.to_numpy(na_value=np.nan, dtype=object)
    rows = _untracked(labels)
    rows = list(rows) if isinstance(rows, Iterable) and getattr(rows, "ndim", 1) > 0 else []
    if not rows or not all(isinstance(row, list | tuple | set | np.ndarray) for row in rows):
        return None
    if any(getattr(row, "ndim", 1) != 1 for row in rows):
        return None
    if all(isinstance(name, str) for row in rows for name in row):
        if not stated and {len(row) for row in rows} == {1}:
            return None
        classes = classes or sorted({name for row in rows for name in row}, key=natural_order)
        known = set(map(class_key, classes))
        cases = [set(map(class_key, row)) for row in rows]
        if strays := set().union(*cases) - known:
            raise UserError(f"The findings {listing(sorted(strays), 5)} are not among the classes.")
        rows, stated = [[class_key(name) in case for name in classes] for case in cases], True
    elif {len(row) for row in rows} == {1}:
        return None
    fault = "`labels` for findings must be a matrix of 1 and 0, with NaN or -1 where uncertain."
    try:
        marks = np.array([list(row) for row in rows], dtype=float)
    except (TypeError, ValueError):
        raise UserError(fault) from None
    if (
        marks.ndim != 2
        or marks.shape[1] < 2
        or not np.isin(marks[~np.isnan(marks)], (-1, 0, 1)).all()
    ):
        raise UserError(fault)
    if not stated and (marks >= 0).all() and (marks.sum(axis=1) == 1).all():
        raise UserError(
            "Each row of `labels` has a single 1. For one-hot labels, give their argmax. If they "
            "are findings, each with an output of its own, give findings=True."
        )
    return as_vectors(marks), classes
