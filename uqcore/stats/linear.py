"""A fitted head as plain arrays: applying one needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats
from uqcore.stats.ood.neighbours import Vectors
from uqcore.stats.pooling import Pooling


@dataclass(frozen=True)
class Linear:
    """A linear layer and a temperature. With no weights, the inputs are a model's own logits."""

    weights: Floats | None = None
    bias: Floats | None = None
    temperature: float = 1.0
    groups: tuple[tuple[int, ...], ...] = ()
    """If classes were merged after fitting, the outputs that make up each class."""
    pooling: Pooling | None = None
    """Where cases are bags, what makes the layer's input from a bag's tiles."""

    def logits(self, inputs: NDArray[Any]) -> Floats:
        values = inputs.astype(np.float64, copy=False)
        if self.weights is not None and self.bias is not None:
            values = values @ self.weights.T + self.bias
        values = values / self.temperature
        return merged_logits(values, self.groups) if self.groups else values

    def bag_logits(self, tiles: Vectors) -> Floats:
        """The logits of one bag, as one row, from its (tiles, features)."""
        return self.logits((self.pooling or Pooling()).pooled(tiles)[None])

    def contributions(self, tiles: Vectors) -> Floats:
        """Each tile's part in each logit of its bag, as (tiles, classes). They sum to the logits.

        Under softmax only differences between classes mean anything.
        """
        assert self.weights is not None
        assert self.bias is not None
        parts, shares = (self.pooling or Pooling()).parts(tiles, self.weights)
        parts = (parts + shares * self.bias) / self.temperature
        if not self.groups:
            return parts
        logits, groups = parts.sum(axis=0), [list(group) for group in self.groups]
        merged = np.stack(
            [parts[:, group] @ scipy.special.softmax(logits[group]) for group in groups], axis=1
        )
        return np.asarray(merged + shares * (merged_logits(logits, groups) - merged.sum(axis=0)))


def merged_logits(logits: Floats, groups: Sequence[Sequence[int]]) -> Floats:
    """One logit for each group of columns. Softmax then sums probabilities, and a sigmoid odds."""
    with np.errstate(invalid="ignore"):  # A row of NaN stays one.
        return np.stack([np.logaddexp.reduce(logits[..., list(g)], axis=-1) for g in groups], -1)
