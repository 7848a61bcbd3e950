"""Embedding one slide, whose tiles go to the engine as they are cut."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import cast

import numpy as np
from PIL import Image

from uqcore.backbones.embedding.precision import REDUCTIONS
from uqcore.backbones.embedding.preprocess import Bytes, model_input
from uqcore.backbones.loading.weights import Model
from uqcore.data.images.decoding import as_jpeg
from uqcore.data.slides.files import SlideFiles
from uqcore.data.slides.slide import OVERVIEW_SIDE, Slide
from uqcore.data.slides.tiling import Tiling
from uqcore.pipeline.embedding.batches import Batches
from uqcore.store.tiles import Tiles

_QUICK_OVERVIEW_SIDE = 512


def embed_slide(
    slide: Slide,
    model: Model,
    batches_into: Callable[[Callable[[str, bytes, str], None], int], Batches],
    report: Callable[[int, int], None],
) -> Tiles:
    """The slide's tiles. `report` gets how many are done, and their total."""
    tiling = Tiling(slide, *model.backbone.tile_scale)
    count, filled, vectors = len(tiling.corners), 0, np.empty((0, 0), np.float32)

    def keep(_: str, vector: bytes, note: str) -> None:
        nonlocal vectors, filled
        if not filled:
            vectors = np.empty((count, len(vector) // 4), np.float32)
        vectors[filled], filled = np.frombuffer(vector, "<f4"), filled + 1
        report(filled, count)

    batches = batches_into(keep, count)
    with closing(tiling.pictures(partial(tile_input, model))) as pictures:
        for picture in pictures:
            batches.add("", picture, "")
    batches.finish()
    overview = as_jpeg(tiling.overview, OVERVIEW_SIDE)
    return Tiles(vectors, tiling.corners, tiling.side, (slide.width, slide.height), overview)


def tile_input(model: Model, tile: Image.Image) -> Bytes:
    """The whole tile as the model's input."""
    if model.transform:
        side = model.backbone.tile_scale[0]
        return cast(Bytes, model.transform(tile.resize((side, side), Image.Resampling.BICUBIC)))
    return model_input(tile, model.backbone.preprocessing.for_tiles())


def sample_tile(model: Model, files: SlideFiles, image: str) -> Bytes:
    """A tile on which to choose the mode: the same for each of `REDUCTIONS`, which are JPEG's."""
    pixels, mpp = model.backbone.tile_scale
    with files.open(image) as slide:
        tiling = Tiling(slide, pixels, mpp, _QUICK_OVERVIEW_SIDE)
        x, y = tiling.corners[len(tiling.corners) // 2]
        tile = tile_input(model, slide.crop(x, y, tiling.side, pixels))
    return np.stack([tile] * len(REDUCTIONS))
