"""Decoding one image for every backbone that wants it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from uqcore.backbones.embedding.precision import REDUCTIONS, Mode
from uqcore.backbones.embedding.preprocess import Bytes, model_input
from uqcore.backbones.loading.weights import Model
from uqcore.backbones.record import Preprocessing, Transform
from uqcore.data.images.decoding import Picture, UnreadableImage, as_jpeg
from uqcore.data.parallel import in_threads
from uqcore.data.source import Loader


class Reader(NamedTuple):
    """How one backbone takes an image. Equal readers make equal pixels of it."""

    recipe: Preprocessing | Transform
    min_side: int | None

    @classmethod
    def of(cls, model: Model, mode: Mode) -> "Reader":
        recipe = model.backbone.preprocessing
        unnormalised = replace(recipe, mean=(0, 0, 0), std=(1, 1, 1))  # The engine applies these.
        return cls(model.transform or unnormalised, mode.min_side(recipe))

    def prepare(self, image: Image.Image) -> Bytes:
        if isinstance(self.recipe, Preprocessing):
            return model_input(image, self.recipe)
        return self.recipe(image)


class Decoded(NamedTuple):
    """What a run keeps of one image. Whatever was not wanted is None."""

    inputs: list[Bytes | None]
    thumbnail: bytes | None
    facts: bytes | None
    note: str


class Sample(NamedTuple):
    """One image as a backbone would see it at each of `REDUCTIONS`."""

    inputs: Bytes
    sizes: list[tuple[int, int]]
    """Those at which it was decoded."""


def decoded(
    readers: Sequence[Reader], load: Loader, vectors: Sequence[bool], thumbnail: bool, facts: bool
) -> Decoded:
    """The image for each of the `readers` that lacks its vector. The first makes the thumbnail."""
    sides = [reader.min_side for reader, lacks in zip(readers, vectors, strict=True) if lacks]
    if thumbnail:
        sides.insert(0, readers[0].min_side)
    sides = sides or [1]  # The facts need no pixels.
    pictures = _at_each_side(load, sides)
    first = pictures[sides[0]]

    @cache  # Resizing a large picture takes as long as decoding it.
    def prepared(at: int) -> Bytes:
        return readers[at].prepare(pictures[readers[at].min_side].image)

    return Decoded(
        [
            prepared(readers.index(reader)) if lacks else None
            for reader, lacks in zip(readers, vectors, strict=True)
        ],
        as_jpeg(first.image) if thumbnail else None,
        first.facts.encoded() if facts else None,
        first.note or "",
    )


def readable_samples(
    recipes: Sequence[Preprocessing], loaders: Iterable[Loader]
) -> list[list[Sample]]:
    """For each image that can be read, its `Sample` under each recipe."""
    images = in_threads(partial(_samples, recipes, load) for load in loaders)
    return [image for image in images if not isinstance(image, UnreadableImage)]


def _samples(recipes: Sequence[Preprocessing], load: Loader) -> list[Sample]:
    sides = [[Mode(reduced_jpeg=n).min_side(recipe) for n in REDUCTIONS] for recipe in recipes]
    pictures = _at_each_side(load, (side for each in sides for side in each))
    sampled = []
    for recipe, each in zip(recipes, sides, strict=True):
        images = [pictures[side].image for side in each]
        by_size = {image.size: image for image in images}
        inputs = {size: model_input(image, recipe) for size, image in by_size.items()}
        sizes = [image.size for image in images]
        sampled.append(Sample(np.stack([inputs[size] for size in sizes]), sizes))
    return sampled


def _at_each_side(load: Loader, sides: Iterable[int | None]) -> dict[int | None, Picture]:
    """The picture for each minimum side, decoded again only where that gives other pixels."""
    pictures: dict[int | None, Picture] = {}
    picture = None
    for side in sorted(set(sides), key=lambda side: -(side or np.inf)):
        if picture is None or (side and picture.may_shrink_for(side)):
            picture = load(side)
        pictures[side] = picture
    return pictures
