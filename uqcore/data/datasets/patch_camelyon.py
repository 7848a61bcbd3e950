"""PatchCamelyon: an HDF5 array of tiles and one of labels for each split, often gzipped."""

import gzip
import io
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import pandas as pd
from PIL import Image

from uqcore.data.datasets.record import Dataset
from uqcore.data.hdf5.arrays import array_in, open_hdf5
from uqcore.data.images.decoding import UnreadableImage, pixel_hash
from uqcore.data.images.discovery import visible_entries
from uqcore.data.images.hashes import content_hash
from uqcore.data.limits import MEGABYTE
from uqcore.data.source import Loader, Source, in_memory_loader, labelled_source
from uqcore.data.tables.sheets import Sheet
from uqcore.errors import UserError
from uqcore.notices import Notice

_SPLITS = {"train": "train", "val": "valid", "test": "test"}
_TILE = (96, 96, 3)
_MAX_ROWS, _ROW_BYTES = 1_000_000, 30_000
"""A row's bytes allow for HDF5's own."""


def _file(root: Path, split: str, part: str) -> Path | None:
    name = f"camelyonpatch_level_2_split_{_SPLITS[split]}_{part}"
    return next(filter(Path.is_file, (root / name, root / f"{name}.gz")), None)


def _folder(root: Path) -> Path | None:
    """The folder with the files: this one, or the only one that it wraps."""
    if any(_file(root, split, part) for split in _SPLITS for part in ("x.h5", "y.h5")):
        return root
    inner = [entry for entry in visible_entries(root) if entry.is_dir() and not entry.is_symlink()]
    return _folder(inner[0]) if len(inner) == 1 else None


def _gunzip(path: Path, target: IO[bytes], limit: int) -> None:
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(MEGABYTE):
                if target.tell() > limit:
                    raise UserError(f"{path.name} unpacks to more than its tiles could fill.")
                target.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path.name} is damaged or unfinished. Fetch it again.") from error


@dataclass(frozen=True)
class PatchRows:
    """Images named `<split>/<row>`."""

    root: Path
    counts: dict[str, int]
    unpacked: Path | None = None
    """Where a gzipped file is unpacked when first read, as HDF5 must seek."""

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(pixel_hash, image) for image in self._pictures(images))

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (in_memory_loader(image.copy) for image in self._pictures(images))

    def _pictures(self, images: Sequence[str]) -> Iterator[Image.Image]:
        for split, names in groupby(images, key=lambda image: image.split("/")[0]):
            path, shape = _file(self.root, split, "x.h5"), (self.counts[split], *_TILE)
            assert path is not None
            try:
                with open_hdf5(self._plain(path, shape[0])) as file:
                    tiles = array_in(file, "x")
                    if tiles is None or tiles.shape != shape or tiles.dtype != np.uint8:
                        raise UnreadableImage(f"its 'x' must be uint8, shaped {shape}")
                    for name in names:
                        yield Image.fromarray(tiles[int(name.split("/")[1])])
            except UnreadableImage as error:
                raise UserError(f"{path.name}: {error}.") from error

    def _plain(self, path: Path, rows: int) -> Path:
        if path.suffix != ".gz":
            return path
        if self.unpacked is None:
            raise UserError(f"{path.name} is gzipped. Unpack it first.")
        status, limit = path.stat(), rows * _ROW_BYTES + MEGABYTE
        version = content_hash(repr((path, status.st_size, status.st_mtime_ns)).encode())
        target = self.unpacked / f"{version}.h5"
        if not target.exists():
            self.unpacked.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.unpacked).free < limit:
                raise UserError(
                    f"Unpacking {path.name} needs {limit // MEGABYTE:,} MB in {self.unpacked}. "
                    "Free some space, or unpack it where it is."
                )
            with TemporaryDirectory(dir=self.unpacked) as scratch:
                with Path(scratch, "x").open("wb") as file:
                    _gunzip(path, file, limit)
                Path(scratch, "x").replace(target)
        return target


def unpacking_into(source: Source, folder: Path) -> Source:
    """The source, told where it may unpack PatchCamelyon's gzipped files."""
    if not isinstance(source.pixels, PatchRows):
        return source
    return replace(source, pixels=replace(source.pixels, unpacked=folder / PATCH_CAMELYON.name))


def _labels(path: Path) -> list[int]:
    content = io.BytesIO()
    if path.suffix == ".gz":
        _gunzip(path, content, 100 * MEGABYTE)
    try:
        with open_hdf5(content if path.suffix == ".gz" else path) as file:
            labels = array_in(file, "y")
            if labels is None or labels.size != len(labels) or not 0 < labels.size <= _MAX_ROWS:
                raise UnreadableImage(f"its 'y' must be one label a tile, for up to {_MAX_ROWS:,}")
            if not np.isin(codes := labels[()].ravel(), (0, 1)).all():
                raise UnreadableImage("each label in its 'y' must be 0 or 1")
            return list(map(int, codes))
    except UnreadableImage as error:
        raise UserError(f"{path.name}: {error}.") from error


def _slides(path: Path, rows: int) -> list[str]:
    cells = Sheet(path, lambda cell: cell == "wsi").cells
    if "wsi" not in cells or len(cells) != rows:
        raise UserError(
            f"{path.name} must have the column 'wsi', and a row for each of {rows:,} tiles. "
            "Fetch it again."
        )
    return cells["wsi"].tolist()


class PatchFiles:
    """The published files, in one folder. Any of the three splits may be absent."""

    def matches(self, path: Path, images: list[str]) -> bool:
        return not images and path.is_dir() and _folder(path) is not None

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        frames, counts, without_slides = [], {}, []
        name, path = path.name, _folder(path) or path
        for split in _SPLITS:
            tiles, labels, meta = (_file(path, split, p) for p in ("x.h5", "y.h5", "meta.csv"))
            if not (tiles and labels):
                if alone := tiles or labels:
                    lacking = "_y.h5 of labels" if tiles else "_x.h5 of tiles"
                    raise UserError(f"{alone.name} has no {lacking} beside it. Fetch that too.")
                continue
            codes = _labels(labels)
            counts[split] = len(codes)
            rows = {
                "image": [f"{split}/{row:07d}" for row in range(len(codes))],
                "label": [classes[code] for code in codes],
                "patient": _slides(meta, len(codes)) if meta else "",
            }
            frames.append(pd.DataFrame(rows).assign(split=split))
            without_slides += [] if meta else [split]
        table = pd.concat(frames, ignore_index=True)
        source = labelled_source(name, table, PatchRows(path, counts), classes=classes)
        if not without_slides:
            return source
        summary = (
            f"With no _meta.csv for {' or '.join(without_slides)}, tiles of one slide count as "
            "independent, so the intervals are too narrow"
        )
        return source.warn(Notice("no-slide-ids", summary, "Put it beside the .h5 files."))


PATCH_CAMELYON = Dataset(
    name="pcam",
    title="PatchCamelyon: metastases in lymph nodes, 96 px",
    modality="histology",
    classes=("No tumour", "Tumour"),
    licence="CC0",
    citation="Veeling et al., Rotation Equivariant CNNs for Digital Pathology, MICCAI 2018.",
    layout=PatchFiles(),
    access="Get its .h5.gz and _meta.csv files through github.com/basveeling/pcam.",
)
