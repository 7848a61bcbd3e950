"""Small data sets for tests."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from uqcore.data.images.hashes import content_hash
from uqcore.data.patients.assignment import with_patients
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.dispatch import read_source
from uqcore.data.readers.labels_table import read_labels_table
from uqcore.data.source import labelled_source
from uqcore.data.tables.columns import ColumnFlags


def write_images(root, *names):
    """Each name gets a picture of its own."""
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(path, "PNG")
    return root


def write_npz(path, shape=(6, 5), classes=2, rows=7):
    rng = np.random.default_rng(0)
    arrays = {}
    for split in ("train", "val", "test"):
        arrays[f"{split}_images"] = rng.integers(0, 256, (rows, *shape), dtype=np.uint8)
        arrays[f"{split}_labels"] = (np.arange(rows) % classes)[:, None]
    np.savez_compressed(path, **arrays)
    return arrays


def read(path, labels=None, order=(), **flags):
    """Reads a local path, and cannot start a download by mistake."""
    assert Path(path).exists()
    options = ReadOptions(labels, ColumnFlags(**flags), order)
    return read_source(path, options, Path("unused"), print)


def read_table(table, images, label=None, **options):
    """Reads a table as if it were a CSV file beside these images, none of which need exist."""
    cells = table.astype(str).set_axis(range(2, len(table) + 2))
    options = ReadOptions(flags=ColumnFlags(label=label), **options)
    source = read_labels_table(Path("set"), images, cells, "labels.csv", options)
    return with_patients(replace(source, pixels=None), options)


def findings_of(source):
    pairs = zip(source.cases["image"], source.cases["labels"], strict=True)
    return {image: [source.classes[k] for k in labels] for image, labels in pairs}


def labels_of(source):
    pairs = zip(source.cases["image"], source.cases["labels"], strict=True)
    return {image: source.classes[label] for image, (label,) in pairs}


def column_of(source, name):
    return dict(zip(source.cases["image"], source.cases[name], strict=True))


def hashed(source):
    hashes = [task() for task in source.pixels.hashers(list(source.cases["image"]))]
    return replace(source, cases=source.cases.assign(hash=hashes))


def made_up(count, label=None, patient="", split="", content=None):
    """Hashed cases with no pixels. Each argument holds a value for each case."""
    rows = pd.DataFrame(
        {
            "image": [f"{k:05d}" for k in range(count)],
            "label": label or ["ab"[k % 2] for k in range(count)],
            "patient": patient,
            "split": split,
        }
    )
    source = labelled_source("made-up", rows, None)
    hashes = [content_hash(str(item).encode()) for item in content or range(count)]
    return replace(source, cases=source.cases.assign(hash=hashes))
