"""Embeddings and thumbnails: Parquet files of (hash, value, note) that are only ever added to."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uqcore.errors import UserError
from uqcore.stats.arrays import Ints
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.atomic import commit, digest_of, scratch_file, stamp_of
from uqcore.temporary import sweep

ROWS_PER_SHARD = 2048
SECONDS_PER_SHARD = 10.0
_ROWS_PER_GROUP = 64
_DAMAGE = (OSError, pa.ArrowException, LookupError, ValueError)

Place = tuple[str, int]
"""A shard's name and a row. The name is a hash of its bytes, so a place never holds another."""


class Shards:
    """A folder of Parquet files, each named by the hash of its bytes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self) -> tuple[Path, ...]:
        return tuple(sorted(self.folder.glob("[!.]*.parquet")))

    def index(self) -> pd.DataFrame:
        """The `file`, `row` and `note` of each value, indexed by image hash."""
        files = self.files()
        return _index(files, tuple(map(stamp_of, files)))

    def is_whole(self) -> bool:
        return all(map(_is_whole, self.files()))

    def drop_damaged(self) -> int:
        sweep(self.folder)
        damaged = [file for file in self.files() if _is_whole(file) is False]
        for file in damaged:
            with suppress(OSError):
                file.unlink()
        return len(damaged)

    def add(self, hashes: Sequence[str], values: Sequence[bytes], notes: Sequence[str]) -> None:
        table = pa.table({"hash": hashes, "value": pa.array(values, pa.binary()), "note": notes})
        with scratch_file(self.folder) as scratch:
            pq.write_table(
                table,
                scratch,
                row_group_size=_ROWS_PER_GROUP,
                compression="none",
                use_dictionary=False,
                write_statistics=False,
                write_page_checksum=True,
            )
            commit(scratch, self.folder / f"{digest_of(scratch)}.parquet")

    @contextmanager
    def writer(self) -> Iterator[Callable[[str, bytes, str], None]]:
        """Takes one row at a time, and writes beside the caller. An error keeps what came first."""
        rows: list[tuple[str, bytes, str]] = []
        writing: Future[None] | None = None
        began = time.monotonic()

        def flush() -> None:
            nonlocal rows, writing, began
            if writing:
                writing.result()
            if rows:
                writing = background.submit(self.add, *map(list, zip(*rows, strict=True)))
            rows, began = [], time.monotonic()

        def put(content_hash: str, value: bytes, note: str) -> None:
            rows.append((content_hash, value, note))
            if len(rows) >= ROWS_PER_SHARD or time.monotonic() - began > SECONDS_PER_SHARD:
                flush()

        with ThreadPoolExecutor(1) as background:
            try:
                yield put
            finally:
                flush()
                flush()  # Waits for the last write, and raises its error.

    def values(self, hashes: Sequence[str]) -> Iterator[tuple[int, bytes]]:
        """(position in `hashes`, value) for those that are here and readable, in any order."""
        return _one_by_one(self._by_file(hashes))

    def _by_file(self, hashes: Sequence[str]) -> Iterator[tuple[Ints, pa.Array]]:
        index = self.index()
        places = index.index.get_indexer(pd.Index(hashes))
        return _values(index.iloc[places[places >= 0]].assign(position=np.flatnonzero(places >= 0)))

    def values_at(self, places: Sequence[Place]) -> Iterator[tuple[int, bytes]]:
        """As `values`, without an index of every shard."""
        files = {file.stem: str(file) for file in self.files()}
        rows = [(files[name], row, k) for k, (name, row) in enumerate(places) if name in files]
        return _one_by_one(_values(pd.DataFrame(rows, columns=["file", "row", "position"])))

    def vectors(self, hashes: Sequence[str], others: Sequence["Shards"] = ()) -> Vectors:
        """The values as rows. Those that are not here are looked for in `others`."""
        vectors, found = np.empty((len(hashes), 0), np.float32), np.zeros(len(hashes), bool)
        for shards in (self, *others):
            for positions, values in shards._by_file(hashes):
                floats = np.frombuffer(values.buffers()[2], "<f4", values.total_values_length // 4)
                rows = floats.reshape(len(values), -1)
                if not vectors.size:
                    vectors = np.empty((len(hashes), rows.shape[1]), dtype=np.float32)
                vectors[positions], found[positions] = rows, True
            if found.all():
                return vectors
        raise UserError("Some embeddings are missing or damaged. Run the data set again.")

    def missing(self, hashes: Sequence[str]) -> list[str]:
        wanted = pd.Index(hashes).unique()
        return list(wanted[self.index().index.get_indexer(wanted) < 0])

    def adopt(self, others: Sequence["Shards"], hashes: Sequence[str]) -> None:
        """Copies what other data sets already hold, so that each can be removed on its own."""
        wanted = self.missing(hashes)
        for other in others:
            if not wanted or other.folder == self.folder:
                continue
            rows = other.index().reindex(wanted).dropna()
            # Parquet's own checksums leave out its headers, and a copy gets a hash that fits it.
            whole = [file for file in rows["file"].unique() if _is_whole(Path(file))]
            notes = rows["note"][rows["file"].isin(whole)]
            copied, texts = notes.index.tolist(), notes.tolist()
            with self.writer() as put:
                for position, value in other.values(copied):
                    put(copied[position], value, texts[position])
            wanted = self.missing(wanted)


def place_in(index: pd.DataFrame, content: str) -> Place | None:
    """Where the value of this hash is, by a `Shards.index`."""
    if content not in index.index:
        return None
    return Path(str(index.at[content, "file"])).stem, int(str(index.at[content, "row"]))


def _values(located: pd.DataFrame) -> Iterator[tuple[Ints, pa.Array]]:
    """For each `file` that can be read, the `position` and the value of each `row`."""
    for file, rows in located.groupby("file", observed=True):
        groups, slot = np.unique(rows["row"] // _ROWS_PER_GROUP, return_inverse=True)
        wanted = slot * _ROWS_PER_GROUP + rows["row"].to_numpy() % _ROWS_PER_GROUP
        try:
            with pq.ParquetFile(str(file), page_checksum_verification=True) as opened:
                column = opened.read_row_groups(groups.tolist(), ["value"], False)["value"]
            values = column.take(wanted).combine_chunks()
        except _DAMAGE:
            continue
        yield rows["position"].to_numpy(), values


def _one_by_one(files: Iterator[tuple[Ints, pa.Array]]) -> Iterator[tuple[int, bytes]]:
    for positions, values in files:
        yield from zip(positions.tolist(), values.to_pylist(), strict=True)


def _is_whole(file: Path) -> bool | None:
    """Whether the bytes match the name, or None if they cannot be read, which proves nothing."""
    try:
        return digest_of(file) == file.stem
    except OSError:
        return None


@lru_cache(maxsize=8)
def _index(files: tuple[Path, ...], stamps: object) -> pd.DataFrame:
    tables = [pa.table({"hash": pa.array([], pa.string()), "note": pa.array([], pa.string())})]
    readable = []
    for file in files:
        with suppress(*_DAMAGE), pq.ParquetFile(file, page_checksum_verification=True) as opened:
            table = opened.read(["hash", "note"], use_threads=False)
            tables.append(table.cast(tables[0].schema).combine_chunks())
            readable.append(str(file))
    sizes = [len(table) for table in tables]
    index: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    numbers = np.repeat(np.arange(len(readable)), sizes[1:])
    index["file"] = pd.Categorical.from_codes(numbers, pd.Index(readable))
    index["row"] = np.concatenate([np.arange(size) for size in sizes])
    return index.drop_duplicates("hash").set_index("hash")
