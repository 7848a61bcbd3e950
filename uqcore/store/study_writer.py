"""Writing the tables of a study, which `study_file` reads back."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from uqcore.stats.arrays import Bools
from uqcore.stats.pooling import Pooling
from uqcore.store.connections import OFFLINE, QUIET
from uqcore.store.records import POOL, FoldHead, Head, StoredStudy
from uqcore.store.study_file import BLOCK_BYTES, CASE_FIELDS, has_table

_CREATE_SETTINGS: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    "default_block_size": BLOCK_BYTES,
}


def write_study(study: StoredStudy, path: Path) -> None:
    with duckdb.connect(path, config=OFFLINE | _CREATE_SETTINGS) as database:
        database.execute(QUIET)
        for name, columns in _tables(study):
            statement = (
                f"INSERT INTO {name}" if has_table(database, name) else f"CREATE TABLE {name} AS"
            )
            database.register("incoming", pa.table(columns))
            database.execute(f"{statement} SELECT * FROM incoming")
        database.unregister("incoming")
        database.execute("CHECKPOINT")  # Closing would do it too, but would hide a full disk.


def _tables(study: StoredStudy) -> Iterator[tuple[str, Mapping[str, object]]]:
    """Each table's name and columns. Users' text is only ever a value, never a name."""
    numbers = np.arange(len(study.cases))
    names = list(study.columns.columns)
    task = study.info.task  # The two flags are what the first release reads.
    task_fields = {"task": task.name, "ordered": task.ordered, "multi_label": task.multi_label}
    model = {"model": study.info.model.to_fields() if study.info.model else {}}
    info = json.dumps(asdict(study.info) | task_fields | model)
    # The first release would take no notice of these columns, and so misread the study.
    since_format_2 = {"ignored": _class_lists(study.ignored)} if study.ignored.any() else {}
    if "fold" in study.cases:
        since_format_2["fold"] = pa.array(study.cases["fold"], pa.int32())
    new_heads = any(head.linear.groups or head.folds for head in study.heads.values())
    version = 2 if since_format_2 or new_heads or study.members is not None else 1
    yield "study", {"format": [version], "about": [info], "columns": [json.dumps(names)]}
    labels = _class_lists(study.truth)
    fields = {name: pa.array(study.cases[name]) for name in CASE_FIELDS}
    user_columns = {
        f"column_{k}": _user_column(study.columns[name]) for k, name in enumerate(names)
    }
    yield "cases", {"number": numbers, **fields, "labels": labels, **since_format_2, **user_columns}
    images, reasons = (
        pa.array(v, pa.string()) for v in (list(study.skipped), list(study.skipped.values()))
    )
    yield "skipped", {"image": images, "reason": reasons}
    if study.members is not None:
        yield "members", {str(name): pa.array(column) for name, column in study.members.items()}
    # All the calibrations of a fold share its pooling.
    for fold, linear in enumerate(next(iter(study.heads.values())).linears):
        if linear.pooling:
            yield "poolings", {"fold": [fold], **_pooling(linear.pooling)}
    tune, pool = numbers[study.cases["role"] == "tune"], numbers[study.cases["role"].isin(POOL)]
    for name, head in study.heads.items():
        yield "heads", {"head": [name], **_classifier(head)}
        for fold, fold_head in enumerate(head.folds):
            yield "fold_heads", {"head": [name], "fold": [fold], **_classifier(fold_head)}
        if head.fold_log_probabilities is not None:
            tested = numbers[study.cases["role"] == "test"]
            for fold, values in enumerate(head.fold_log_probabilities.swapaxes(0, 1)):
                keys = {"head": pa.repeat(name, len(tested)), "fold": pa.repeat(fold, len(tested))}
                yield (
                    "fold_log_probabilities",
                    {**keys, "number": tested, "value": _list_array(values)},
                )
        replicates = _list_array(np.array([head.replicates[metric] for metric in head.metrics]))
        metrics = {"metric": list(head.metrics), "value": list(head.metrics.values())}
        yield "metrics", {"head": [name] * len(head.metrics), **metrics, "replicates": replicates}
        for cases, values in ((tune, head.tune_log_probabilities), (pool, head.log_probabilities)):
            heads = pa.repeat(name, len(cases))
            yield (
                "log_probabilities",
                {"head": heads, "number": cases, "value": _list_array(values)},
            )
    if neighbours := study.neighbours:
        references, nearest = _list_array(neighbours.references), _list_array(neighbours.similar)
        yield "reference_images", {"number": neighbours.reference_cases, "embedding": references}
        held_out = {"number": pool, "nearest": nearest, "distance": neighbours.distances}
        usual = {"unit": neighbours.usual_units, "distance": neighbours.usual_distances}
        if fit := neighbours.appearance:  # A release that ignores it keeps its own sound check.
            held_out["appearance"], usual["appearance"] = fit.distances, fit.usual_distances
            yield "appearance", {"moments": [fit.moments.tolist()], "alone": [fit.alone]}
        yield "neighbours", held_out
        yield "usual_distances", usual


def _classifier(head: Head | FoldHead) -> Mapping[str, object]:
    """The columns of one row that hold a classifier and its settings."""
    settings = {**asdict(head.raps), "parameters": head.parameters}
    if head.linear.groups:
        settings["groups"] = head.linear.groups
    return {
        "temperature": [float(head.linear.temperature)],
        "settings": [json.dumps(settings)],
        "weights": _nullable_list(head.linear.weights),
        "bias": _nullable_list(head.linear.bias),
    }


def _pooling(pooling: Pooling) -> Mapping[str, object]:
    """The columns of one row that hold a pooling: its name, and each array as nested lists."""
    arrays = {name: [values.tolist()] for name, values in vars(pooling).items()}
    return {"name": [pooling.name], **arrays}


def _class_lists(marks: Bools) -> pa.Array:
    """The marked classes of each case, as lists of their indices."""
    offsets = np.append(0, marks.sum(axis=1).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, np.nonzero(marks)[1].astype(np.int32))


def _user_column(column: pd.Series) -> pa.Array:
    """A user's column as an Arrow array: text, if it mixes numbers and words."""
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("string"))


def _list_array(matrix: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(matrix).ravel(), matrix.shape[1])


def _nullable_list(values: NDArray[Any] | None) -> pa.Array:
    return pa.array([None if values is None else values.ravel()], pa.list_(pa.float64()))
