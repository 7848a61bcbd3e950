"""Checking, hashing and storing imported features, in batches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.outputs import sum_to_one
from uqcore.data.source import Source
from uqcore.data.tables.columns import named_like
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.stats.arrays import Ints
from uqcore.store.shards import Shards

_SHARED_KEY = "imported"
"""The key of vectors stored under the hash of their own bytes, which any table can share."""
_NOT_FINITE = "A feature must be a finite number. Mend it, or remove the row or the column."
_TOO_LARGE = (
    "That is too large: features are kept as 32-bit floats, which reach ±3.4e38. Rescale the "
    "column or, if the number stands for a missing value, remove the row."
)


def _vectors(table: NumberTable, columns: list[str], rows: Ints) -> Iterator[tuple[int, bytes]]:
    """Each row's number and its features as float32 bytes."""
    for batch_rows, values in table.numbers(columns, rows):
        with np.errstate(over="ignore"):
            vectors = values.astype("<f4", order="C")
        if (bad_cells := np.argwhere(~np.isfinite(vectors))).size:
            row, column = bad_cells[0]
            remedy = _TOO_LARGE if np.isfinite(values[row, column]) else _NOT_FINITE
            raise table.refuse_cell(int(batch_rows[row]), columns[column], remedy)
        vectors += 0  # Turns -0.0 into 0.0: equal rows must have equal bytes.
        yield from zip(batch_rows.tolist(), map(np.ndarray.tobytes, vectors), strict=True)


def read(source: Source, table: NumberTable, columns: list[str], context: RunContext) -> Source:
    """The source with the hash of each case's `numbers`, which is empty where it has no row."""
    if not columns:
        raise UserError(
            f"{table.title} has no numeric column besides its label, patient, split and ids. "
            f"It has: {listing(table.headings)}."
        )
    if any(name.startswith("p_value:") for name in table.headings):
        raise UserError(f"{table.title} is an export of outputs. Give --outputs probabilities.")
    rows, hashes = source.cases["row"], {0: ""}
    for count, (row, vector) in enumerate(_vectors(table, columns, rows.to_numpy())):
        hashes[row] = content_hash(vector)
        if count % 1024 == 0:
            context.reporter.progress(f"Checking {table.title}", count, len(rows))
    note = f"{len(columns):,} features were imported from {table.title} ({listing(columns, 6)})."
    source = replace(
        source, cases=source.cases.assign(numbers=rows.map(hashes)), notes=(*source.notes, note)
    )
    if suspects := [name for name in columns if named_like(name, "label")]:
        summary = f"{listing(suspects)} is used as a feature, but is named like a label"
        remedy = "If it tells the label, every figure is too good: remove it."
        source = source.warn(Notice("label-as-feature", summary, remedy))
    if len(columns) == len(source.classes) and sum_to_one(table.head_numbers[columns].to_numpy()):
        summary = "The features look like probabilities"
        remedy = (
            "To judge them as they are, with no probe fitted on top, give --outputs probabilities."
        )
        source = source.warn(Notice("outputs-as-features", summary, remedy, option="outputs"))
    return source


def store(
    source: Source, table: NumberTable, columns: list[str], context: RunContext
) -> tuple[str, Shards]:
    """Stores the vectors, and returns their key and shards. Identical images share one vector."""
    cases, key = source.cases.drop_duplicates("hash"), _SHARED_KEY
    if (cases["hash"] != cases["numbers"]).any():
        key += "-" + content_hash("".join(cases["hash"] + cases["numbers"]).encode())[:16]
    shards = context.cache.embeddings(source.name, key, "fp32")
    shards.drop_damaged()
    missing = pd.Index(shards.missing(cases["hash"].tolist()), dtype=object)
    todo = cases[missing.get_indexer(pd.Index(cases["hash"])) >= 0]
    if not todo.empty:
        hashes = dict(zip(todo["row"].tolist(), todo["hash"].tolist(), strict=True))
        with shards.writer() as write:
            for count, (row, vector) in enumerate(_vectors(table, columns, todo["row"].to_numpy())):
                write(hashes[row], vector, "")
                if count % 1024 == 0:
                    context.reporter.progress(f"Storing {table.title}", count, len(todo))
    return key, shards
