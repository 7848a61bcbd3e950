"""Embedding the images that the cache lacks, with decoding beside the model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from uqcore.backbones.embedding.engines import (
    SAMPLE_SIZE,
    Engine,
    choose_mode,
    int8_mode,
    start_engines,
)
from uqcore.backbones.embedding.precision import REDUCTIONS, Mode
from uqcore.backbones.loading.weights import Model
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.parallel import in_threads
from uqcore.data.slides.files import SlideFiles
from uqcore.data.source import Pixels
from uqcore.pipeline.embedding.batches import Batches
from uqcore.pipeline.embedding.one_pass import Feed, Outcomes, one_pass
from uqcore.pipeline.embedding.reading import readable_samples
from uqcore.pipeline.embedding.slides import embed_slide, sample_tile
from uqcore.store.shards import Shards
from uqcore.store.tiles import TileFiles, Tiles


class Stores(NamedTuple):
    """Where a run keeps what it makes of each image."""

    vectors: Shards
    thumbnails: Shards
    facts: Shards
    tiles: TileFiles | None = None
    """Takes the place of `vectors` for slides."""


class Embedder:
    """Embeds images on this machine. The model loads only when an image needs it."""

    dataset_size = 0
    """Images in the data set, cached or not, so that a resumed run runs as the first did."""

    def __init__(self, model: Model, devices: str) -> None:
        self.model, self._devices = model, devices
        self.report_tiles: Callable[[int, int], None] = lambda done, total: None

    @cached_property
    def engines(self) -> list[Engine]:
        return start_engines(self.model, self._devices)

    def describe_devices(self) -> str:
        """Where the model runs, in words."""
        if not self.model.is_network:
            return "the CPU"
        from uqcore.backbones.embedding.devices import describe_devices  # It imports torch.

        return describe_devices(self._devices)

    @property
    def uses_openvino(self) -> bool:
        return any(getattr(engine, "converted", None) for engine in vars(self).get("engines", ()))

    def quickest_mode(self, pixels: Pixels, images: Sequence[str], int8: bool = False) -> Mode:
        """The quickest mode that leaves a sample of these images' embeddings unchanged, or int8."""
        if not self.model.is_network:
            return Mode()
        return self._mode_for(pixels, sample_of(images), int8)

    def _mode_for(self, pixels: Pixels, sample: list[str], int8: bool) -> Mode:
        if isinstance(pixels, SlideFiles):
            work = (partial(sample_tile, self.model, pixels, image) for image in sample)
            readable = [tile for tile in in_threads(work) if not isinstance(tile, UnreadableImage)]
        else:
            sampled = readable_samples([self.model.backbone.preprocessing], pixels.loaders(sample))
            readable = [image.inputs for [image] in sampled]
        if not readable:
            return Mode()
        decoded = dict(zip(REDUCTIONS, np.stack(readable, axis=1), strict=True))
        engine, images = self.engines[0], self.dataset_size // len(self.engines)
        if int8:
            return int8_mode(engine, decoded[0], images or 1, self.model.backbone.name)
        return choose_mode(engine, decoded, images)

    def fill(self, pixels: Pixels, todo: pd.DataFrame, mode: Mode, stores: Stores) -> Outcomes:
        """Embeds and stores the rows, and yields each hash with the reason if it is unreadable.

        `todo` has `image`, `hash`, and whether each needs its `vector`, `thumbnail` and `facts`.
        """
        if stores.tiles:
            for row in todo.index:
                yield self._fill_slide(pixels, todo.loc[[row]], mode, stores)
            return
        feed = Feed(self, mode, stores.vectors, todo["vector"].to_numpy())
        yield from one_pass(pixels, todo, [feed], stores.thumbnails, stores.facts)

    def tiles(self, pixels: Pixels, image: str, mode: Mode) -> Tiles:
        """A slide's tiles, embedded as they are cut. A faulty slide raises `UnreadableImage`."""
        assert isinstance(pixels, SlideFiles)
        with pixels.open(image) as slide:
            return embed_slide(slide, self.model, partial(Batches, self, mode), self.report_tiles)

    def _fill_slide(
        self, pixels: Pixels, row: pd.DataFrame, mode: Mode, stores: Stores
    ) -> tuple[str, str | None]:
        """Stores one slide's tiles at once, so that a killed run loses no more than that slide."""
        assert stores.tiles
        image, file_hash, lacks_tiles = row[["image", "hash", "vector"]].iloc[0]
        try:
            if lacks_tiles:
                stores.tiles.add(file_hash, self.tiles(pixels, image, mode))
        except UnreadableImage as error:
            return file_hash, str(error)
        if not row[["thumbnail", "facts"]].any(axis=None):
            return file_hash, None
        [done] = self.fill(pixels, row.assign(vector=False), mode, stores._replace(tiles=None))
        return done


def sample_of(images: Sequence[str]) -> list[str]:
    """The images on which shortcuts are tried, spread evenly over the data set."""
    return list(images[:: max(1, len(images) // SAMPLE_SIZE)][:SAMPLE_SIZE])
