"""Feeding prepared pictures to the engines."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from uqcore.backbones.embedding.engines import Engine
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.errors import UserError
from uqcore.stats.ood.neighbours import Vectors

if TYPE_CHECKING:
    from uqcore.pipeline.embedding.embedder import Embedder


class Batches:
    """Deals full batches to the devices in turn, and keeps each one batch ahead."""

    def __init__(
        self,
        embedder: "Embedder",
        mode: Mode,
        write: Callable[[str, bytes, str], None],
        images: int = 0,
    ) -> None:
        self._embedder, self._mode, self._write = embedder, mode, write
        self._waiting: list[tuple[str, Bytes, str]] = []
        self._running: deque[tuple[list[tuple[str, str]], Callable[[], Vectors]]] = deque()
        self._launched, self._images = 0, max(images, embedder.dataset_size)

    def add(self, image_hash: str, pixels: Bytes, note: str) -> None:
        self._waiting.append((image_hash, pixels, note))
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
        return engines[self._launched % len(engines)]

    def _launch(self) -> None:
        engine, pixels = self._engine, [pixels for _, pixels, _ in self._waiting]
        # Kernels differ with the batch's size. Padding gives a resumed run the same numbers.
        batch = np.stack(pixels + pixels[-1:] * (engine.batch_size - len(pixels)))
        rows = [(image_hash, note) for image_hash, _, note in self._waiting]
        devices = len(self._embedder.engines)
        if self._launched < devices:
            engine.warm_up(batch, self._mode.precision, self._images // devices)
        self._running.append((rows, engine.start(batch, self._mode.precision)))
        self._waiting, self._launched = [], self._launched + 1
        if len(self._running) > devices:
            self._collect()

    def _collect(self) -> None:
        rows, finish = self._running.popleft()
        vectors = finish().astype("<f4", copy=False)
        if not np.isfinite(vectors).all():
            raise UserError(
                f"{self._embedder.model.backbone.name} gave values that are not numbers in "
                f"{self._mode.precision}. Use --precision fp32, or check its weights."
            )
        for (image_hash, note), vector in zip(rows, vectors, strict=False):
            self._write(image_hash, vector.tobytes(), note)
