"""`uqcore.from_arrays`: a study of outputs or features that are already in memory."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from uqcore.api.study import Study
from uqcore.data.imports.memory_table import MemoryTable
from uqcore.data.imports.outputs import sum_to_one
from uqcore.data.source import class_key, natural_order
from uqcore.data.tables.columns import NO_COLUMN
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.options import FilePath
from uqcore.pipeline.run import run_studies

_REMEDIES = {
    "unseen": "Give split= (train, val or test for each case), or unseen=True to state that it "
    "saw none of them.",
    "replace": "Give replace=True to overwrite it, or choose another name.",
}
"""By the option that mends an error, in place of the command line's words."""


def from_arrays(
    name: str,
    labels: ArrayLike | None = None,
    *,
    logits: ArrayLike | None = None,
    probabilities: ArrayLike | None = None,
    features: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    images: ArrayLike | Sequence[FilePath] | None = None,
    split: ArrayLike | None = None,
    unseen: bool = False,
    cache: FilePath | None = None,
    **options: Any,
) -> Study:
    """Stores the study of a model's `logits`, `probabilities` or `features`, one row a case.

    Each may be a NumPy array, a list, a pandas object or a torch tensor, and rows pair by position.
    `labels` are class names or positions in `classes`, which also names the outputs in order.
    `images` are ids or paths. `options` are keywords of `run`, such as `backbone` or `replace`.
    """
    if not isinstance(name, str):
        raise UserError(f"The first argument is the data set's name, not a {type(name).__name__}.")
    matrices = {"logits": logits, "probabilities": probabilities, "features": features}
    kinds = [kind for kind, matrix in matrices.items() if matrix is not None]
    if len(kinds) != 1 or labels is None:
        raise UserError("Give labels=, and exactly one of logits=, probabilities= and features=.")
    if of_tables := [key for key in options if key == "outputs" or key.endswith("_column")]:
        raise UserError(
            f"`{of_tables[0]}` describes a table. Here the arrays go in logits=, probabilities= or "
            "features=, and in labels=, patients=, images= and split=."
        )
    [kind] = kinds
    class_names = [] if classes is None else _class_names(classes)
    values, keys = _matrix(kind, matrices[kind], class_names)
    fields = {"label": labels, "patient": patients, "image": images, "split": split}
    texts = {}
    for column, argument in zip(fields, ("labels", "patients", "images", "split"), strict=True):
        if fields[column] is not None:
            texts[column] = _texts(argument, fields[column])
            if len(texts[column]) != len(values):
                counts = f"{len(texts[column])} entries, and `{kind}` has {len(values)} rows"
                raise UserError(f"`{argument}` has {counts}. Give one for each case.")
    if "" in texts["label"]:
        raise UserError(f"labels[{texts['label'].index('')}] is missing. Leave that case out.")
    if classes is None and kind != "features":
        # Positions name every output, even that of a class with no cases.
        positions = [str(k) for k in range(max(2, len(keys)))]
        class_names = positions if set(texts["label"]) <= set(positions) else []
        if not class_names and set(keys) <= set(positions):
            _refuse_two_orders(labels)
    if class_names:
        texts["label"] = _positions(texts["label"], class_names)
    flags: dict[str, Any] = {f"{c}_column": c if c in texts else NO_COLUMN for c in fields}
    flags["outputs"] = None if kind == "features" else kind
    config = RunConfig("", name=name, unseen=unseen, cache=cache, **flags, **options)
    try:
        [study] = run_studies(config, MemoryTable(kind, values, keys, texts, class_names))
    except UserError as error:
        if remedy := _REMEDIES.get(error.notice.option):
            raise UserError(replace(error.notice, remedy=remedy)) from None
        raise
    return Study.of(study)


def _refuse_two_orders(labels: Any) -> None:
    """Unnamed outputs follow the sorted labels, but a model learns a categorical's own codes."""
    if isinstance(dtype := getattr(labels, "dtype", None), pd.CategoricalDtype):
        names = _texts("labels", dtype.categories)
        if names != sorted(names, key=natural_order):
            raise UserError(
                f"The outputs may follow the labels' categories ({listing(names)}) or their "
                "sorted names. Give classes=, in the order of the outputs."
            )


def _untracked(value: Any) -> Any:
    """The value with its tensors as NumPy arrays, whatever their device, type or gradient."""
    if hasattr(value, "detach"):  # So that torch need not be imported.
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if is_narrow else value).detach().cpu().numpy()
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return [_untracked(each)[()] for each in value]
    return value


def _matrix(kind: str, matrix: Any, classes: Sequence[str]) -> tuple[NDArray[Any], list[str]]:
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
    if kind == "probabilities" and ((values < 0) | (values > 1 + 1e-6)).any():
        raise UserError("`probabilities` must lie between 0 and 1. For logits, give logits=.")
    if isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex):
        keys = _class_names(matrix.columns)
        if sorted(map(class_key, keys)) == sorted(map(class_key, classes)):
            order = [list(map(class_key, keys)).index(class_key(name)) for name in classes]
            return values[:, order], list(classes)
    return values, keys


def _texts(argument: str, entries: Any) -> list[str]:
    """One text for each entry. A missing one is empty, and 2.0 is '2'."""
    try:
        array = np.asarray(_untracked(entries), dtype=object)
    except ValueError as error:
        raise UserError(f"`{argument}` must be a flat list: {error}") from error
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        hint = " For one-hot labels, give their argmax." if argument == "labels" else ""
        raise UserError(f"`{argument}` must be a flat list, not of shape {array.shape}.{hint}")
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


def _class_names(classes: Any) -> list[str]:
    names = _texts("classes", classes)
    if "" in names or len(set(map(class_key, names))) < len(names):
        raise UserError(f"Each class needs a name of its own, unlike these: {listing(names)}.")
    return names


def _positions(labels: list[str], classes: Sequence[str]) -> list[str]:
    """Each label's position in `classes`. Labels are names if all of them can be."""
    by_name = {class_key(name): str(k) for k, name in enumerate(classes)}
    names = {label: class_key(label) for label in set(labels)}
    if set(names.values()) <= set(by_name):
        return [by_name[names[label]] for label in labels]
    if set(names) <= set(by_name.values()):
        return labels
    known = {*by_name, *by_name.values()}
    strays = [label for label, name in names.items() if name not in known] or list(names)
    raise UserError(
        f"The labels {listing(sorted(strays), 5)} are not all among the classes "
        f"({listing(classes)}), nor their positions, from 0 to {len(classes) - 1}."
    )
