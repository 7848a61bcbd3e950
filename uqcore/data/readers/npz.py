"""MedMNIST's `.npz` layout, streamed: the largest unpacks to 13 GB."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from uqcore.data.images.decoding import pixel_hash
from uqcore.data.limits import MAX_PIXELS, TOO_MANY_PIXELS, check_classes
from uqcore.data.source import Loader, Source, in_memory_loader, labelled_source
from uqcore.errors import UserError, listing
from uqcore.tasks import FINDINGS_TASK

SPLITS = ("train", "val", "test")


@contextmanager
def open_npz(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path.name} is damaged or no .npz file. Fetch it again.") from error


def read_member(archive: zipfile.ZipFile, key: str) -> NDArray[Any]:
    with archive.open(f"{key}.npy") as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except ValueError as error:
            raise UserError(f"Cannot read '{key}' ({error}). Save it as a plain array.") from error


def read_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is column-major, and its type. Leaves `member` at the data."""
    major, _ = np.lib.format.read_magic(member)
    if major == 1:
        return np.lib.format.read_array_header_1_0(member)
    return np.lib.format.read_array_header_2_0(member)


def _image_shape(member: IO[bytes], split: str) -> tuple[int, ...]:
    shape, column_major, dtype = read_header(member)
    if column_major or dtype != np.uint8 or len(shape) < 3 or shape[3:] not in ((), (1,), (3,)):
        raise UserError(
            f"{split}_images must be uint8 in C order, shaped (N, H, W) or (N, H, W, 3), "
            f"not {dtype} {shape}. Volumes are not supported: export the slices."
        )
    if shape[1] * shape[2] > MAX_PIXELS:
        raise UserError(f"Each of {split}_images has {TOO_MANY_PIXELS}.")
    return shape


@dataclass(frozen=True)
class NpzRows:
    """Images named `<split>/<row>`. Sorted names read each member once, front to back."""

    path: Path

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(pixel_hash, image) for image in self._pictures(images))

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (in_memory_loader(image.copy) for image in self._pictures(images))

    def _pictures(self, images: Sequence[str]) -> Iterator[Image.Image]:
        with open_npz(self.path) as archive:
            for split, names in groupby(images, key=lambda image: image.split("/")[0]):
                with archive.open(f"{split}_images.npy") as member:
                    _, height, width, *channels = _image_shape(member, split)
                    start, size = member.tell(), math.prod((height, width, *channels))
                    mode = "RGB" if channels == [3] else "L"
                    for name in names:
                        member.seek(start + int(name.split("/")[1]) * size)
                        image = Image.frombytes(mode, (width, height), member.read(size))
                        yield image.convert("RGB")


def read_npz_labels(path: Path) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Each row's `image` and `split`, and the (rows, columns) label array."""
    frames, labels = [], []
    with open_npz(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        for split in SPLITS:
            if not {f"{split}_images", f"{split}_labels"} <= set(keys):
                continue
            with archive.open(f"{split}_images.npy") as member:
                count = _image_shape(member, split)[0]
            codes = read_member(archive, f"{split}_labels")
            if len(codes) != count or codes.dtype.kind not in "biu":
                raise UserError(f"{split}_labels must hold an integer for each of {count} images.")
            names = [f"{split}/{row:07d}" for row in range(count)]
            frames.append(pd.DataFrame({"image": names, "split": split}))
            labels.append(codes.reshape(count, math.prod(codes.shape[1:])).astype(np.int64))
    if not frames:
        raise UserError(
            f"{path.name} is not in MedMNIST's layout (train_images, train_labels, test_images, "
            f"...). It holds: {listing(keys)}."
        )
    if len({array.shape[1] for array in labels}) > 1:
        raise UserError(f"The splits of {path.name} must have the same number of label columns.")
    return pd.concat(frames, ignore_index=True), np.concatenate(labels)


def read_npz(path: Path, classes: Sequence[str] | None = None, findings: bool = False) -> Source:
    """The file's cases. `classes` names the label codes, or the label columns of `findings`."""
    rows, labels = read_npz_labels(path)
    if labels.shape[1] > 1:
        if not np.isin(labels, (0, 1)).all():
            raise UserError(
                f"{path.name} has {labels.shape[1]} labels for each image, so each must be 0 or 1: "
                "whether the image has that finding."
            )
        if findings or (labels.sum(axis=1) != 1).any():
            fits = classes and findings and len(classes) == labels.shape[1]
            return _with_findings(path, rows, labels, classes if fits else None)
        labels = labels.argmax(axis=1, keepdims=True)  # One-hot.
    codes = labels[:, 0]
    if findings or (classes and not 0 <= codes.min() <= codes.max() < len(classes)):
        classes = None
    rows["label"] = [classes[code] if classes else str(code) for code in codes]
    return labelled_source(path.stem, rows, NpzRows(path), classes=classes)


def _with_findings(
    path: Path, rows: pd.DataFrame, marks: NDArray[np.int64], classes: Sequence[str] | None
) -> Source:
    for split, marked in pd.Series(marks.any(axis=1)).groupby(rows["split"]).any().items():
        if not marked:
            raise UserError(f"No {split} image of {path.name} has a finding. Check its labels.")
    check_classes(marks.shape[1])
    names = tuple(classes or map(str, range(marks.shape[1])))
    labels = pd.Series([tuple(np.flatnonzero(row).tolist()) for row in marks], dtype=object)
    cases = rows.assign(patient="", labels=labels).sort_values("image")
    columns = pd.DataFrame(index=rows.index)
    return Source(path.stem, names, cases, columns, NpzRows(path), task=FINDINGS_TASK)
