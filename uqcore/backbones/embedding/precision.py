"""Faster embedding modes: half precision, int8 and reduced-size JPEG decoding.

Each is used only where its embeddings agree with those of fp32, and int8 only on request.
"""

from dataclasses import dataclass, field

import numpy as np

from uqcore.backbones.record import Preprocessing
from uqcore.data.images.decoding import THUMBNAIL_SIDE
from uqcore.stats.ood.neighbours import Vectors, unit_length

PRECISIONS = ("auto", "fp32", "fp16", "bf16", "int8")
MIN_COSINE = 0.999
"""How close every embedding of a quicker mode is meant to stay to that of plain fp32."""
INT8_COSINE = 0.98
"""Below this on a sample, int8 is refused."""
_SUFFIXES = {1: "-reduced", 2: "-reduced2", 4: "-reduced4", 0: ""}
REDUCTIONS = tuple(_SUFFIXES)
"""The quickest first."""


@dataclass(frozen=True)
class Mode:
    """How embeddings are computed: the precision, and how small a JPEG may be decoded."""

    precision: str = "fp32"
    reduced_jpeg: int = 0
    """A large JPEG keeps at least this many times the side that the model needs. 0 keeps all."""
    cosine: float | None = field(default=None, compare=False)
    """Its least cosine to plain fp32 on a sample, if that has just been measured."""

    @property
    def name(self) -> str:
        return self.precision + _SUFFIXES[self.reduced_jpeg]

    @classmethod
    def from_name(cls, name: str) -> "Mode":
        reduction = next(key for key, suffix in _SUFFIXES.items() if name.endswith(suffix))
        return cls(name.removesuffix(_SUFFIXES[reduction]), reduction)

    def min_side(self, preprocessing: Preprocessing) -> int | None:
        """The smallest side at which a JPEG may be decoded, or None for its full size."""
        return self.reduced_jpeg * max(preprocessing.resize, THUMBNAIL_SIDE) or None


def min_cosine(first: Vectors, second: Vectors) -> float:
    """The lowest cosine similarity of matching rows, or -1 if any value is not finite."""
    if not np.isfinite(first).all() or not np.isfinite(second).all():
        return -1.0
    return float((unit_length(first) * unit_length(second)).sum(axis=1).min())
