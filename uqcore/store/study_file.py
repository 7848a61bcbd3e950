"""One study as one DuckDB file. docs/cache.md describes the tables."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from uqcore.errors import UserError
from uqcore.stats.linear import Linear
from uqcore.stats.scores import Raps
from uqcore.store.records import POOL, About, Head, Neighbours, StoredStudy

FORMAT = 1
_CASE_FIELDS = ["image", "hash", "patient", "split", "role", "group"]
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_CREATE: dict[str, Any] = {"storage_compatibility_version": "v1.4.0", "default_block_size": 65536}


class UnreadableStudy(UserError):
    """A study file that is damaged or gone."""


class NewerStudy(UnreadableStudy):
    """A study written by a later uqcore."""


def write_study(study: StoredStudy, path: Path) -> None:
    with duckdb.connect(path, config=_OFFLINE | _CREATE) as database:
        for name, table in _tables(study):
            verb = "INSERT INTO" if _has_table(database, name) else "CREATE TABLE"
            database.register("incoming", table)
            database.execute(f"{verb} {name} {'AS' * (verb[0] == 'C')} SELECT * FROM incoming")
        database.unregister("incoming")
        database.execute("CHECKPOINT")  # Closing would do it too, but would hide a full disk.


def _has_table(database: duckdb.DuckDBPyConnection, name: str) -> bool:
    query = "SELECT 1 FROM duckdb_tables() WHERE table_name = ?"
    return bool(database.execute(query, [name]).fetchall())


def _tables(study: StoredStudy) -> Iterator[tuple[str, pa.Table]]:
    """Users' text is only ever a value here, never a table or column name."""
    numbers = np.arange(len(study.cases))
    names = list(study.columns.columns)
    about = json.dumps(asdict(study.about))
    yield "study", pa.table({"format": [FORMAT], "about": [about], "columns": [json.dumps(names)]})
    offsets = np.append(0, study.truth.sum(axis=1).cumsum()).astype(np.int32)
    labels = pa.ListArray.from_arrays(offsets, np.nonzero(study.truth)[1].astype(np.int32))
    fields = {name: pa.array(study.cases[name]) for name in _CASE_FIELDS}
    extra = {f"column_{k}": _user_column(study.columns[name]) for k, name in enumerate(names)}
    yield "cases", pa.table({"number": numbers, **fields, "labels": labels, **extra})
    images, reasons = (
        pa.array(v, pa.string()) for v in (list(study.skipped), list(study.skipped.values()))
    )
    yield "skipped", pa.table({"image": images, "reason": reasons})
    tune, pool = numbers[study.cases["role"] == "tune"], numbers[study.cases["role"].isin(POOL)]
    for name, head in study.heads.items():
        linear, settings = head.linear, {**asdict(head.raps), "parameters": head.parameters}
        yield (
            "heads",
            pa.table(
                {
                    "head": [name],
                    "temperature": [float(linear.temperature)],
                    "settings": [json.dumps(settings)],
                    "weights": _optional(linear.weights),
                    "bias": _optional(linear.bias),
                }
            ),
        )
        yield (
            "metrics",
            pa.table(
                {
                    "head": [name] * len(head.metrics),
                    "metric": list(head.metrics),
                    "value": list(head.metrics.values()),
                    "replicates": _rows(
                        np.array([head.replicates[metric] for metric in head.metrics])
                    ),
                }
            ),
        )
        for cases, values in ((tune, head.tune_log_probabilities), (pool, head.log_probabilities)):
            heads = pa.repeat(name, len(cases))
            yield (
                "log_probabilities",
                pa.table({"head": heads, "number": cases, "value": _rows(values)}),
            )
    if near := study.neighbours:
        yield (
            "reference_images",
            pa.table({"number": near.reference_cases, "embedding": _rows(near.references)}),
        )
        yield (
            "neighbours",
            pa.table({"number": pool, "nearest": _rows(near.similar), "distance": near.distances}),
        )
        yield (
            "usual_distances",
            pa.table({"unit": near.usual_units, "distance": near.usual_distances}),
        )


def _user_column(column: pd.Series) -> pa.Array:
    """A spreadsheet's column may mix numbers and words, and is then kept as text."""
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("string"))


def _rows(matrix: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(matrix).ravel(), matrix.shape[1])


def _optional(values: NDArray[Any] | None) -> pa.Array:
    return pa.array([None if values is None else values.ravel()], pa.list_(pa.float64()))


def _matrix(column: pa.ChunkedArray) -> NDArray[Any]:
    width = column.type.list_size
    flat = [chunk.flatten().to_numpy() for chunk in column.chunks]
    return np.concatenate(flat or [np.empty(0)]).reshape(-1, width)


@contextmanager
def _opened(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    name = f"{path.parent.name}/{path.name}"
    try:
        # Attached, since connecting would clash with a notebook's own connection to the file.
        with duckdb.connect(":memory:", config=_OFFLINE) as database:
            quoted = str(path).replace("'", "''")
            database.execute(f"ATTACH '{quoted}' AS stored (TYPE DUCKDB, READ_ONLY); USE stored")
            # A cache may come from another machine, so a file gets no access to anything else.
            database.execute("SET enable_external_access = false")
            [(found,)] = database.execute("SELECT format FROM study").fetchall()
            if found > FORMAT:
                raise NewerStudy(
                    f"The study {name} is in format {found}. Upgrade uqcore to open it."
                )
            yield database
    except NewerStudy:
        raise
    except (duckdb.Error, pa.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        fault = "is damaged" if path.exists() else "has been removed or replaced"
        raise UnreadableStudy(f"The study {name} {fault}. Run it again to rebuild it.") from error


def _about(database: duckdb.DuckDBPyConnection) -> About:
    [(text,)] = database.execute("SELECT about FROM study").fetchall()
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in json.loads(text).items()
    }
    return About(**fields)


def read_about(path: Path) -> About:
    with _opened(path) as database:
        return _about(database)


def read_replicates(path: Path, head: str) -> dict[str, NDArray[Any]]:
    """One head's metrics in each resample, without the cost of its cases."""
    with _opened(path) as database:
        rows = database.sql("FROM metrics WHERE head = ?", params=[head]).to_arrow_table()
        return dict(zip(rows["metric"].to_pylist(), _matrix(rows["replicates"]), strict=True))


def read_study(path: Path) -> StoredStudy:
    """Reads everything and closes the file, which may then be removed or replaced."""
    with _opened(path) as database:

        def table(query: str, *values: str) -> pa.Table:
            return database.sql(query, params=values or None).to_arrow_table()

        about = _about(database)
        names = json.loads(table("SELECT columns FROM study")[0][0].as_py())
        rows = table("FROM cases")
        cases = rows.select(_CASE_FIELDS).to_pandas()
        columns = rows.select([f"column_{k}" for k in range(len(names))]).to_pandas()
        labels = rows["labels"].combine_chunks()
        truth = np.zeros((len(cases), len(about.classes)), dtype=bool)
        truth[labels.value_parent_indices().to_numpy(), labels.flatten().to_numpy()] = True
        tune = int((cases["role"] == "tune").sum())
        heads = {}
        for row in table("FROM heads").to_pylist():
            name = row["head"]
            values = table("SELECT value FROM log_probabilities WHERE head = ?", name)
            metrics = table("FROM metrics WHERE head = ?", name)
            heads[name] = _head(row, _matrix(values[0]), tune, metrics)
        neighbours = None
        if _has_table(database, "neighbours"):
            references, near, usual = (
                table(f"FROM {name}")
                for name in ("reference_images", "neighbours", "usual_distances")
            )
            neighbours = Neighbours(
                references["number"].to_numpy(),
                _matrix(references["embedding"]),
                _matrix(near["nearest"]),
                near["distance"].to_numpy(),
                usual["distance"].to_numpy(),
                usual["unit"].to_numpy(),
            )
        skipped = dict(database.execute("SELECT image, reason FROM skipped").fetchall())
    return StoredStudy(
        about, cases, truth, columns.set_axis(names, axis=1), skipped, heads, neighbours
    )


def _head(row: dict[str, Any], values: NDArray[Any], tune: int, metrics: pa.Table) -> Head:
    settings, names = json.loads(row["settings"]), metrics["metric"].to_pylist()
    bias = None if row["bias"] is None else np.array(row["bias"])
    weights = None if bias is None else np.array(row["weights"]).reshape(len(bias), -1)
    return Head(
        linear=Linear(weights, bias, row["temperature"]),
        parameters=settings["parameters"],
        raps=Raps(settings["k_reg"], settings["penalty"]),
        tune_log_probabilities=values[:tune],
        log_probabilities=values[tune:],
        metrics=dict(zip(names, metrics["value"].to_pylist(), strict=True)),
        replicates=dict(zip(names, _matrix(metrics["replicates"]), strict=True)),
    )
