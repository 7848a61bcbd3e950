"""The images of Parquet files, streamed: a row group may hold gigabytes."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from uqcore.data import limits
from uqcore.data.images.decoding import Picture, UnreadableImage, decode
from uqcore.data.images.hashes import content_hash
from uqcore.data.readers.parquet.files import bytes_leaf, chunks_of, open_parquet
from uqcore.data.source import Loader

_BYTES_AT_ONCE = 4 << 20


def image_name(split: str, row: int, path: str) -> str:
    """As `train/row0000012/a.png`. The row comes first, as paths may be blank or repeat."""
    parts = (part for part in path.replace("\\", "/").split("/") if part not in ("", ".", ".."))
    return "/".join(filter(None, [split, f"row{row:07d}", *parts]))


@dataclass(frozen=True)
class ParquetRows:
    """Images named by `image_name`. Sorted names read each row group once, front to back."""

    root: Path
    column: str
    starts: tuple[tuple[str, str], ...]
    """For each file in sorted order, the `image_name` of its first row and its path from `root`."""

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(_hash, content) for content in self._contents(images))

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (partial(_load, content) for content in self._contents(images))

    def _contents(self, images: Sequence[str]) -> Iterator[bytes | None]:
        firsts = [first for first, _ in self.starts]
        for place, names in groupby(images, key=lambda image: bisect_right(firsts, image) - 1):
            first, name = self.starts[place]
            with open_parquet(self.root / name) as file:
                yield from _cells(file, self.column, (_row(n) - _row(first) for n in names))


def _row(image: str) -> int:
    return int(image.partition("row")[2].partition("/")[0])


def _cells(file: pq.ParquetFile, column: str, rows: Iterable[int]) -> Iterator[bytes | None]:
    """The bytes in these rows. Row groups that hold none of them are not read."""
    leaf = bytes_leaf(file.schema_arrow.field(column)) or column
    sizes = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
    starts = [0, *accumulate(sizes)]
    size = sum(chunk.total_uncompressed_size for chunk in chunks_of(file, leaf))
    batch_size = min(64, max(1, _BYTES_AT_ONCE * starts[-1] // max(size, 1)))
    for group, wanted in groupby(rows, key=lambda row: bisect_right(starts, row) - 1):
        start, cells = starts[-1], pa.nulls(0)
        for row in wanted:
            if row < start:
                batches = file.iter_batches(batch_size, [group], [leaf], use_threads=False)
                start, cells = starts[group], pa.nulls(0)
            while row >= start + len(cells):
                start, cells = start + len(cells), next(batches).column(0)
                cells = cells if leaf == column else cells.flatten()[0]
            yield cells[row - start].as_py()


def _checked(content: bytes | None) -> bytes:
    if not content:
        raise UnreadableImage("its row holds no image bytes")
    if len(content) > limits.MAX_IMAGE_BYTES:
        raise UnreadableImage(limits.TOO_MANY_BYTES)
    return content


def _hash(content: bytes | None) -> str:
    return content_hash(_checked(content))


def _load(content: bytes | None, min_side: int | None) -> Picture:
    return decode(_checked(content), min_side)
