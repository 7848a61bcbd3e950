"""Half precision and reduced-size JPEG decoding: each is taken only where it changes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uqcore.backbones.embedding.engines import Engine
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.record import Preprocessing
from uqcore.data.images.decoding import THUMBNAIL_SIDE
from uqcore.stats.ood.neighbours import Vectors, unit_length

PRECISIONS = ("auto", "fp32", "fp16", "bf16")
MIN_COSINE = 0.999
SAMPLE = 16
SAMPLE_COSINE = 0.9993
"""Stricter, since the worst image of a data set is rarely in the sample."""
_SUFFIXES = {1: "-reduced", 2: "-reduced2", 4: "-reduced4", 0: ""}
REDUCTIONS = tuple(_SUFFIXES)
"""The quickest first."""


@dataclass(frozen=True)
class Mode:
    precision: str = "fp32"
    reduced_jpeg: int = 0
    """A large JPEG keeps at least this many times the side that the model needs. 0 keeps all."""

    @property
    def name(self) -> str:
        return self.precision + _SUFFIXES[self.reduced_jpeg]

    @classmethod
    def named(cls, name: str) -> "Mode":
        reduction = next(key for key, suffix in _SUFFIXES.items() if name.endswith(suffix))
        return cls(name.removesuffix(_SUFFIXES[reduction]), reduction)

    def least_side(self, recipe: Preprocessing) -> int | None:
        return self.reduced_jpeg * max(recipe.resize, THUMBNAIL_SIDE) or None


def least_cosine(first: Vectors, second: Vectors) -> float:
    if not np.isfinite(first).all() or not np.isfinite(second).all():
        return -1.0
    return float((unit_length(first) * unit_length(second)).sum(axis=1).min())


def choose_mode(engine: Engine, decoded: Mapping[int, Bytes]) -> Mode:
    """The quickest mode that agrees with plain fp32 on a sample, decoded in each of `REDUCTIONS`.

    Nothing is timed, so the same images and hardware give the same mode however busy it is.
    """
    pairs = pairwise(REDUCTIONS)
    distinct = [own for own, larger in pairs if not np.array_equal(decoded[own], decoded[larger])]
    precisions = (*engine.half_precisions, "fp32")
    *shortcuts, plain = (Mode(name, jpeg) for name in precisions for jpeg in (*distinct, 0))
    if not shortcuts:
        return plain
    expected = engine.start(decoded[0], plain.precision)()
    for mode in shortcuts:
        found = engine.start(decoded[mode.reduced_jpeg], mode.precision)()
        if least_cosine(expected, found) >= SAMPLE_COSINE:
            return mode
    return plain
