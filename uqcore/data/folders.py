"""Class folders, with or without split folders."""

import os
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from uqcore.data.formats import looks_like_image
from uqcore.data.source import Files, Source, labelled_source, plain
from uqcore.data.split_names import split_named
from uqcore.errors import UserError, listing

_SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"})
_MASK_FOLDER = re.compile(r"(lung|gt|seg)?(masks?|segmentations?|annotations?)")
_MASK_FILE = re.compile(r"[ _.-](mask|seg|segmentation)([ _-]?\d+)?$", re.IGNORECASE)
_SAMPLED, _MOST_CLASSES, _DEEPEST = 3, 64, 8


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _SYSTEM_NAMES


def visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))


def find_images(root: Path) -> list[str]:
    """Every image below `root`, as sorted relative paths. Links are followed, but not in loops."""
    images: list[str] = []
    for folder, subfolders, files in os.walk(root, followlinks=True, onerror=_refuse):
        here = Path(folder).relative_to(root)
        above = {(root / step).resolve() for step in (here, *here.parents)}
        subfolders[:] = [
            name
            for name in subfolders
            if not is_hidden(name) and Path(folder, name).resolve() not in above
        ]
        images += [
            (here / name).as_posix()
            for name in files
            if not is_hidden(name) and looks_like_image(Path(folder, name))
        ]
    return sorted(images)


def sample_images(root: Path) -> list[str]:
    """A few images of each folder, and a few of the folders where there are very many."""
    images: list[str] = []
    for folder, subfolders, files in os.walk(root, followlinks=True):
        here = Path(folder).relative_to(root)
        inner = sorted(name for name in subfolders if not is_hidden(name))
        inner = inner[:_SAMPLED] if len(inner) > _MOST_CLASSES else inner
        subfolders[:] = inner if len(here.parts) < _DEEPEST else []
        visible = (name for name in sorted(files) if not is_hidden(name))
        pictures = (name for name in visible if looks_like_image(Path(folder, name)))
        images += [(here / name).as_posix() for name in islice(pictures, _SAMPLED)]
    return sorted(images)


def _refuse(error: OSError) -> None:
    raise UserError(f"Cannot read the folder {error.filename}: {error.strerror}.")


def is_mask(image: str) -> bool:
    *folders, name = image.split("/")
    in_mask_folder = any(_MASK_FOLDER.fullmatch(plain(folder)) for folder in folders)
    return in_mask_folder or bool(_MASK_FILE.search(os.path.splitext(name)[0]))


def place_in_folders(images: list[str]) -> pd.DataFrame:
    """Each image's `split` and `label` by its folders. Either may be empty."""
    splits, paths = [], []
    for image in images:
        folders = image.split("/")[:-1]
        named = [split_named(folder) for folder in folders]
        splits.append(next(filter(None, named), ""))
        paths.append([folder for folder, split in zip(folders, named, strict=True) if not split])
    # A folder that holds everything, such as an unpacked archive's own, is not a class.
    while len({path[0].casefold() for path in paths if path}) == 1 and any(p[1:] for p in paths):
        paths = [path[1:] for path in paths]
    labels = [path[0] if path else "" for path in paths]
    return pd.DataFrame({"image": images, "label": labels, "split": splits})


def _in_placeholder_class(rows: pd.DataFrame) -> "pd.Series[bool]":
    """A competition's `test/images` or `test/unknown`: a split's only folder, and its alone."""
    labels = rows["label"].str.casefold()
    alone = labels.groupby(rows["split"]).transform("nunique") == 1
    unseen = rows["split"].groupby(labels).transform("nunique") == 1
    return alone & unseen & rows["split"].isin(["val", "test"])


def read_class_folders(root: Path, images: list[str]) -> Source:
    skipped = {image: "looks like a mask" for image in images if is_mask(image)}
    rows = place_in_folders([image for image in images if image not in skipped])
    unlabelled = (rows["label"] == "") | _in_placeholder_class(rows)
    if unlabelled.all():
        raise UserError(
            f"The images in {root} have no labels. Put each class in a folder of its own, "
            "or give a table with --labels."
        )
    skipped |= dict.fromkeys(rows["image"][unlabelled], "not in a class folder")
    rows = rows[~unlabelled]
    outside = rows["split"] == ""
    if outside.any() and not outside.all():
        raise UserError(
            f"Some images in {root} are in split folders and others are not "
            f"({listing(rows['image'][outside], 3)}). Move them into one, or out of the folder."
        )
    return replace(labelled_source(root.name, rows, Files(root)), skipped=skipped)
