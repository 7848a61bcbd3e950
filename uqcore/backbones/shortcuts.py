"""Half precision and reduced-size JPEG decoding: each is taken only where it changes nothing."""

import time
from dataclasses import dataclass

import numpy as np

from uqcore.backbones.engines import Engine
from uqcore.backbones.preprocess import Bytes
from uqcore.backbones.record import Preprocessing
from uqcore.data.images import THUMBNAIL_SIDE
from uqcore.stats.neighbours import Vectors, unit_length

PRECISIONS = ("auto", "fp32", "fp16", "bf16")
LEAST_COSINE = 0.999
LEAST_SPEED_UP = 1.1
SAMPLE = 16


@dataclass(frozen=True)
class Mode:
    precision: str = "fp32"
    reduced_jpeg: bool = False

    @property
    def name(self) -> str:
        return self.precision + "-reduced" * self.reduced_jpeg

    @classmethod
    def named(cls, name: str) -> "Mode":
        return cls(name.removesuffix("-reduced"), name.endswith("-reduced"))

    def least_side(self, recipe: Preprocessing) -> int | None:
        return max(recipe.resize, THUMBNAIL_SIDE) if self.reduced_jpeg else None


def least_cosine(first: Vectors, second: Vectors) -> float:
    if not np.isfinite(first).all() or not np.isfinite(second).all():
        return -1.0
    return float((unit_length(first) * unit_length(second)).sum(axis=1).min())


def choose_mode(engine: Engine, full: Bytes, reduced: Bytes) -> Mode:
    """The quickest mode that agrees with plain fp32 on a sample, decoded both ways."""
    differ = not np.array_equal(full, reduced)
    if not differ and not engine.half_precisions:
        return Mode()
    plain, plain_seconds = _timed(engine, full, "fp32")
    chosen = Mode()
    for precision in engine.half_precisions:
        half, seconds = _timed(engine, full, precision)
        if least_cosine(plain, half) >= LEAST_COSINE and plain_seconds >= LEAST_SPEED_UP * seconds:
            chosen = Mode(precision)
            break
    if differ and least_cosine(plain, engine.start(reduced, chosen.precision)()) >= LEAST_COSINE:
        return Mode(chosen.precision, reduced_jpeg=True)
    return chosen


def _timed(engine: Engine, pixels: Bytes, precision: str) -> tuple[Vectors, float]:
    """The quickest of two halves, since the first also warms the kernels up."""
    parts, seconds = [], []
    for half in np.array_split(pixels, min(2, len(pixels))):
        # A GPU shows its speed only on a full batch.
        batch = np.resize(half, (max(len(half), engine.batch_size), *half.shape[1:]))
        started = time.perf_counter()
        parts.append(engine.start(batch, precision)()[: len(half)])
        seconds.append(time.perf_counter() - started)
    return np.concatenate(parts), min(seconds)
