"""Telling segmentation masks from the images that they lie beside."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from uqcore.data.images.decoding import UnreadableImage, decode, read_file
from uqcore.data.images.mask_pairs import named_masks, paired_masks
from uqcore.data.spelling import alphanumeric_key

LOOKS_LIKE_A_MASK = "looks like a mask"

_MASK_FOLDER = re.compile(
    r"(lung|gt|seg|segmentation|binary|manual|infection|lesion|tumou?r|roi|train|val|test)?"
    r"(masks?|segmentations?|annotations?)"
)
_MASK_FILE = re.compile(
    r"[ _.-](mask|seg|segmentation)([ _-]?\d+)?$|^mask([ _.-]|\d|$)", re.IGNORECASE
)
_MASK_WORD = re.compile("mask|seg|annotation")
_LAST_WORD = re.compile(r"[ _.-]+[^ _.-]*$")
_SAMPLE_SIZE, _MAX_FAMILIES, _SIDE = 3, 100, 128


def is_mask(image: str) -> bool:
    """Whether its name or its folder's says that it is a mask."""
    if not _MASK_WORD.search(image.lower()):
        return False
    *folders, name = image.split("/")
    in_mask_folder = any(_MASK_FOLDER.fullmatch(alphanumeric_key(folder)) for folder in folders)
    return in_mask_folder or bool(_MASK_FILE.search(os.path.splitext(name)[0]))


def are_masks(images: "pd.Series[str]") -> "pd.Series[bool]":
    """`is_mask` of each image, quickly where there are many."""
    suspects = images[images.str.contains(_MASK_WORD.pattern, case=False)]
    return images.isin(list(filter(is_mask, suspects)))


def find_masks(root: Path, images: list[str], names: str | None = None) -> set[str]:
    """The files that are named as masks, or are named after another image and look like one.

    `names` is the user's --masks: further masks, or `none`. With it, nothing is asked.
    """
    if names and names.casefold() == "none":
        return set()
    named = set(filter(is_mask, images)) | named_masks(images, names or "")
    others = [image for image in images if image not in named]
    flat = _flat_companions(root, others)
    return named | flat | paired_masks(root, others, flat, ask=not names)


def _flat_companions(root: Path, images: list[str]) -> set[str]:
    """The files with sharp flat regions that share a name with another, wherever that lies."""
    families = _companions(images)
    flat: list[str] = []
    for family in sorted(families, key=len, reverse=True)[:_MAX_FAMILIES]:
        sample = family[:: max(1, len(family) // _SAMPLE_SIZE)][:_SAMPLE_SIZE]
        if all(_looks_flat(root / image) for image in sample):
            flat += [image for image in family if _looks_flat(root / image)]
    # Where every picture is flat, such as drawings or ECG traces, that says nothing.
    others = sorted(set(images) - set(flat))[:: max(1, len(images) // _MAX_FAMILIES)]
    return set(flat) if flat and not all(_looks_flat(root / image) for image in others) else set()


def _companions(images: list[str]) -> list[list[str]]:
    """Files such as `7_gt.png` or `outlines/7.png` beside a `7.jpg`, grouped by naming pattern."""
    names = [os.path.splitext(image.rpartition("/")[2]) for image in images]
    stems = Counter(stem for stem, _ in names)
    families = defaultdict(list)
    for image, (stem, suffix) in zip(images, names, strict=True):
        shorter = _LAST_WORD.sub("", stem)
        if stems[stem] > 1:
            families[_without_numbers(image.rpartition("/")[0]), suffix].append(image)
        elif shorter != stem and shorter in stems:
            families[_without_numbers(stem[len(shorter) :]), suffix].append(image)
    return list(families.values())


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _looks_flat(path: Path) -> bool:
    """Whether it shows flat regions with sharp edges. A JPEG's are only nearly flat."""
    try:
        image = decode(read_file(path), _SIDE * 8).image
    except UnreadableImage:
        return False
    if colours := image.getcolors(8):
        return len(colours) > 1 or colours[0][1] == (0, 0, 0)
    values = np.asarray(image.resize((_SIDE, _SIDE), 0))
    black, white = (values < 16).all(axis=2).mean(), (values > 239).all(axis=2).mean()
    return bool(black + white > 0.98 and min(black, white) > 0.001)
