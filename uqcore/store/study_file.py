"""One study as one DuckDB file. docs/cache.md describes the tables."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from uqcore.backbones.record import Backbone
from uqcore.data.steps import Step
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.stats.arrays import IGNORED
from uqcore.stats.conformal.scores import Raps
from uqcore.stats.linear import Linear
from uqcore.stats.pooling import POOLING_TYPES, Pooling
from uqcore.store.atomic import digest_of
from uqcore.store.connections import connection_to
from uqcore.store.records import Appearance, FoldHead, Head, Neighbours, StoredStudy, StudyInfo
from uqcore.tasks import TASKS

FORMAT = 2
"""The latest format. A study is written in the first one that can hold it."""
HEADER_BYTES, BLOCK_BYTES = 3 * 4096, 65536
CASE_FIELDS = ["image", "hash", "patient", "split", "role", "group"]
MARKS = {"labels": 1, "ignored": IGNORED}
"""The columns of `cases` that list classes, and the target that each stands for."""
_CURRENT = "database_name = current_database()"
_PROOFS_OF_DAMAGE = ("Corrupt database file", "not a valid DuckDB", "Could not read enough bytes")
"""DuckDB's words for a wrong checksum, a wrong signature and a file cut short."""


class UnreadableStudy(UserError):
    """A study file that cannot be opened, for now or for good."""


class DamagedStudy(UnreadableStudy):
    """A study file whose bytes are proven wrong, so nothing is lost by making it again."""


class NewerStudy(UnreadableStudy):
    """A study written by a later uqcore."""


def has_table(database: duckdb.DuckDBPyConnection, name: str) -> bool:
    query = f"SELECT 1 FROM duckdb_tables() WHERE table_name = ? AND {_CURRENT}"
    return bool(database.execute(query, [name]).fetchall())


def _matrix(column: pa.ChunkedArray) -> NDArray[Any]:
    width = column.type.list_size
    flat = [chunk.flatten().to_numpy() for chunk in column.chunks]
    return np.concatenate(flat or [np.empty(0)]).reshape(-1, width)


def names_in(path: Path) -> tuple[str, str]:
    """The data set and the backbone in a study's path, which even a damaged file has."""
    return unquote(path.parent.name), unquote(path.name.split(".")[0])


def _title(path: Path) -> str:
    dataset, backbone = names_in(path)
    return f"The study of {dataset} with {backbone} ({path.name})"


@contextmanager
def _opened(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with connection_to(path) as database:
            [(version,)] = database.execute("SELECT format FROM study").fetchall()
            if version > FORMAT:
                raise NewerStudy(
                    f"{_title(path)} is in format {version}. Upgrade uqcore to open it."
                )
            yield database
    except NewerStudy:
        raise
    except Exception as error:  # One study that fails must not hide the others.
        raise _explained(error, path) from error


def _explained(error: Exception, path: Path) -> UnreadableStudy:
    """The error to show. A run overwrites a damaged study, so only proof counts as damage."""
    title = _title(path)
    if not os.path.exists(path):
        return UnreadableStudy(f"{title} has been removed or replaced. Open it again.")
    if not os.access(path, os.R_OK):
        return UnreadableStudy(f"{title} may not be read by this user. Ask its owner.")
    if "Could not set lock" in str(error):
        return UnreadableStudy(
            f"{title} is open for writing in another program. Close it there, or open it read-only."
        )
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
        return UnreadableStudy(f"{title} does not fit in the memory that is free.")
    if "newer version of DuckDB" in str(error):
        return NewerStudy(f"{title} is in a newer format. Upgrade uqcore to open it.")
    if isinstance(error, duckdb.Error) and any(proof in str(error) for proof in _PROOFS_OF_DAMAGE):
        return DamagedStudy(f"{title} is damaged. Run it again to rebuild it.")
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return UnreadableStudy(
        f"{title} could not be opened ({cause}). The file may be whole: try the version of "
        "uqcore that wrote it."
    )


def _info(database: duckdb.DuckDBPyConnection) -> StudyInfo:
    [(text,)] = database.execute("SELECT about FROM study").fetchall()
    keys = json.loads(text)
    by_flags = "findings" if keys["multi_label"] else "grades" if keys["ordered"] else "classes"
    keys["task"] = TASKS[keys.get("task", by_flags)]
    keys["model"] = Backbone.from_fields(keys["model"]) if keys["model"] else None
    keys["notices"] = [Notice(**_fields_of(Notice, notice)) for notice in keys.get("notices", ())]
    keys["steps"] = [Step(**_fields_of(Step, step)) for step in keys.get("steps", ())]
    return StudyInfo(**_fields_of(StudyInfo, keys))


def _fields_of(record: type[StudyInfo | Notice | Step], keys: dict[str, Any]) -> dict[str, Any]:
    """The keys that the record knows: a later uqcore may add others without raising the format."""
    known = {field.name for field in fields(record)}
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in keys.items()
        if name in known
    }


def read_info(path: Path) -> StudyInfo:
    """A study's description, read quickly. It notices a file cut short, but not all damage."""
    with _opened(path) as database:
        info = _info(database)
        query = f"SELECT total_blocks FROM pragma_database_size() WHERE {_CURRENT}"
        [(blocks,)] = database.execute(query).fetchall()
        is_short = path.stat().st_size < HEADER_BYTES + blocks * BLOCK_BYTES
    return read_study(path).info if is_short else info


def check_study(path: Path) -> None:
    """Raises what `read_study` would. A file that matches the hash in its name is not read so.

    A mismatch proves nothing: the first release stored no hash, and DuckDB may have rewritten it.
    """
    with suppress(OSError):
        if path.stem.endswith(digest_of(path)):
            return
    read_study(path)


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

        info = _info(database)
        names = json.loads(table("SELECT columns FROM study")[0][0].as_py())
        rows = table("FROM cases")
        cases = rows.select(CASE_FIELDS).to_pandas()
        if "fold" in rows.column_names:
            cases["fold"] = rows["fold"].to_numpy().astype(np.int64)
        columns = rows.select([f"column_{k}" for k in range(len(names))]).to_pandas()
        targets = np.zeros((len(cases), len(info.classes)), dtype=np.int8)
        for column, mark in MARKS.items():
            if column in rows.column_names:
                lists = rows[column].combine_chunks()
                targets[lists.value_parent_indices().to_numpy(), lists.flatten().to_numpy()] = mark
        tune = int((cases["role"] == "tune").sum())
        heads, poolings = {}, {}
        if has_table(database, "poolings"):
            poolings = {row["fold"]: _pooling(row) for row in table("FROM poolings").to_pylist()}
        for row in table("FROM heads").to_pylist():
            name = row["head"]
            values = table("SELECT value FROM log_probabilities WHERE head = ?", name)
            metrics = table("FROM metrics WHERE head = ?", name)
            heads[name] = _head(row, _matrix(values[0]), tune, metrics, poolings.get(0))
            if has_table(database, "fold_heads"):
                folds = table("FROM fold_heads WHERE head = ? ORDER BY fold", name).to_pylist()
                classifiers = (_classifier(each, poolings.get(each["fold"])) for each in folds)
                heads[name] = replace(heads[name], folds=tuple(classifiers))
            if has_table(database, "fold_log_probabilities"):
                query = (
                    "SELECT value FROM fold_log_probabilities WHERE head = ? ORDER BY number, fold"
                )
                shape = -1, len(heads[name].folds), len(info.classes)
                by_fold = _matrix(table(query, name)[0]).reshape(shape)
                heads[name] = replace(heads[name], fold_log_probabilities=by_fold)
        neighbours = None
        if has_table(database, "neighbours"):
            references, held_out, usual = (
                table(f"FROM {name}")
                for name in ("reference_images", "neighbours", "usual_distances")
            )
            neighbours = Neighbours(
                references["number"].to_numpy(),
                _matrix(references["embedding"]),
                _matrix(held_out["nearest"]),
                held_out["distance"].to_numpy(),
                usual["distance"].to_numpy(),
                usual["unit"].to_numpy(),
            )
            if has_table(database, "appearance"):
                [fit] = table("FROM appearance").to_pylist()
                distances = (each["appearance"].to_numpy() for each in (held_out, usual))
                appearance = Appearance(np.array(fit["moments"]), fit["alone"], *distances)
                neighbours = replace(neighbours, appearance=appearance)
        skipped = dict(database.execute("SELECT image, reason FROM skipped").fetchall())
        members = table("FROM members").to_pandas() if has_table(database, "members") else None
    return StoredStudy(
        info, cases, targets, columns.set_axis(names, axis=1), skipped, heads, neighbours, members
    )


def _pooling(row: dict[str, Any]) -> Pooling:
    kind = POOLING_TYPES[row["name"]]
    return kind(*(np.array(row[field.name], np.float32) for field in fields(kind)))


def _classifier(row: dict[str, Any], pooling: Pooling | None) -> FoldHead:
    """A row of `heads` or of `fold_heads`."""
    settings = json.loads(row["settings"])
    bias = None if row["bias"] is None else np.array(row["bias"])
    weights = None if bias is None else np.array(row["weights"]).reshape(len(bias), -1)
    groups = tuple(map(tuple, settings.get("groups", ())))
    linear = Linear(weights, bias, row["temperature"], groups, pooling)
    return FoldHead(linear, settings["parameters"], Raps(settings["k_reg"], settings["penalty"]))


def _head(
    row: dict[str, Any], values: NDArray[Any], tune: int, metrics: pa.Table, pooling: Pooling | None
) -> Head:
    classifier, names = _classifier(row, pooling), metrics["metric"].to_pylist()
    return Head(
        linear=classifier.linear,
        parameters=classifier.parameters,
        raps=classifier.raps,
        tune_log_probabilities=values[:tune],
        log_probabilities=values[tune:],
        metrics=dict(zip(names, metrics["value"].to_pylist(), strict=True)),
        replicates=dict(zip(names, _matrix(metrics["replicates"]), strict=True)),
    )
