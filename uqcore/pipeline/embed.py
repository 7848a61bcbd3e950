"""Embedding the images that the cache lacks, with decoding on threads beside the model."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from uqcore.backbones.engines import Engine, start_engines
from uqcore.backbones.preprocess import Bytes, model_input
from uqcore.backbones.shortcuts import SAMPLE, Mode, choose_mode
from uqcore.backbones.weights import Model
from uqcore.data.images import UnreadableImage, as_jpeg
from uqcore.data.source import Loader, Pixels
from uqcore.data.threads import in_threads
from uqcore.errors import UserError
from uqcore.stats.neighbours import Vectors
from uqcore.store.shards import Shards

_DECODED_AHEAD = 512


@dataclass(frozen=True)
class _Decoded:
    pixels: Bytes | None
    thumbnail: bytes | None
    note: str


class Embedder:
    """The model is loaded when the first image needs it, so a repeated run never loads it."""

    def __init__(self, model: Model, devices: str) -> None:
        self.model, self._devices = model, devices
        self._recipe = model.backbone.preprocessing

    @cached_property
    def engines(self) -> list[Engine]:
        return start_engines(self.model, self._devices)

    def quickest_mode(self, pixels: Pixels, images: Sequence[str]) -> Mode:
        if self.model.file is None:
            return Mode()
        sample = list(images[:: max(1, len(images) // SAMPLE)][:SAMPLE])
        ways = [
            list(in_threads(partial(self._decode, load, mode) for load in pixels.loaders(sample)))
            for mode in (Mode(), Mode(reduced_jpeg=True))
        ]
        pairs = [
            (full.pixels, reduced.pixels)
            for full, reduced in zip(*ways, strict=True)
            if isinstance(full, _Decoded) and isinstance(reduced, _Decoded)
        ]
        if not pairs:
            return Mode()
        full, reduced = map(np.stack, zip(*pairs, strict=True))
        return choose_mode(self.engines[0], full, reduced)

    def fill(
        self, pixels: Pixels, todo: pd.DataFrame, mode: Mode, vectors: Shards, thumbnails: Shards
    ) -> Iterator[tuple[str, str | None]]:
        """Yields each row's hash, with the reason if it cannot be read.

        `todo` has `image`, `hash`, and whether each needs its `vector` and its `thumbnail`.
        """
        loaders = pixels.loaders(todo["image"].tolist())
        needs = zip(loaders, todo["vector"], todo["thumbnail"], strict=True)
        work = (partial(self._decode, load, mode, *wanted) for load, *wanted in needs)
        with vectors.writer() as keep_vector, thumbnails.writer() as keep_thumbnail:
            batches = _Batches(self, mode, keep_vector)
            for content, found in zip(todo["hash"], in_threads(work, _DECODED_AHEAD), strict=True):
                if isinstance(found, UnreadableImage):
                    yield content, str(found)
                    continue
                if found.thumbnail:
                    keep_thumbnail(content, found.thumbnail, "")
                if found.pixels is not None:
                    batches.add(content, found.pixels, found.note)
                yield content, None
            batches.finish()

    def _decode(
        self, load: Loader, mode: Mode, vector: bool = True, thumbnail: bool = False
    ) -> _Decoded:
        picture = load(mode.least_side(self._recipe))
        return _Decoded(
            model_input(picture.image, self._recipe) if vector else None,
            as_jpeg(picture.image) if thumbnail else None,
            picture.note or "",
        )


class _Batches:
    """Deals full batches to the devices in turn, and keeps each one batch ahead."""

    def __init__(
        self, embedder: Embedder, mode: Mode, keep: Callable[[str, bytes, str], None]
    ) -> None:
        self._embedder, self._mode, self._keep = embedder, mode, keep
        self._waiting: list[tuple[str, Bytes, str]] = []
        self._running: deque[tuple[list[tuple[str, str]], Callable[[], Vectors]]] = deque()
        self._turn = 0

    def add(self, content: str, pixels: Bytes, note: str) -> None:
        self._waiting.append((content, pixels, note))
        if len(self._waiting) >= self._engine.batch_size:
            self._launch()

    def finish(self) -> None:
        if self._waiting:
            self._launch()
        while self._running:
            self._collect()

    @property
    def _engine(self) -> Engine:
        engines = self._embedder.engines
        return engines[self._turn % len(engines)]

    def _launch(self) -> None:
        engine, pixels = self._engine, [pixels for _, pixels, _ in self._waiting]
        # Kernels differ with the batch's size. Padding gives a resumed run the same numbers.
        batch = np.stack(pixels + pixels[-1:] * (engine.batch_size - len(pixels)))
        rows = [(content, note) for content, _, note in self._waiting]
        self._running.append((rows, engine.start(batch, self._mode.precision)))
        self._waiting, self._turn = [], self._turn + 1
        if len(self._running) > len(self._embedder.engines):
            self._collect()

    def _collect(self) -> None:
        rows, finish = self._running.popleft()
        vectors = finish().astype("<f4", copy=False)
        if not np.isfinite(vectors).all():
            raise UserError(
                f"{self._embedder.model.backbone.name} gave values that are not numbers in "
                f"{self._mode.precision}. Use --precision fp32, or check its weights."
            )
        for (content, note), vector in zip(rows, vectors, strict=False):
            self._keep(content, vector.tobytes(), note)
