"""Pooling: one vector for a bag, from the (tiles, features) embeddings of its tiles or images."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import scipy

from uqcore.stats.arrays import Floats
from uqcore.stats.ood.neighbours import Vectors


@dataclass(frozen=True, eq=False)
class Pooling:
    """The mean. Other poolings weigh the tiles in their own way."""

    name: ClassVar[str] = "mean"

    def weights(self, tiles: Vectors) -> Vectors:
        """Each tile's part in each feature, or in all of them as one column. Columns sum to 1."""
        return np.full((len(tiles), 1), 1 / len(tiles), dtype=np.float32)

    def pooled(self, tiles: Vectors) -> Vectors:
        return np.asarray(self.weights(tiles)[:, 0] @ tiles)

    def parts(self, tiles: Vectors, layer: Floats) -> tuple[Floats, Vectors]:
        """Each tile's part in `layer @ pooled`, and as one column its share of the bag."""
        shares = self.weights(tiles)
        return shares * (tiles @ layer.T), shares


@dataclass(frozen=True, eq=False)
class MaxPooling(Pooling):
    """Each feature's largest value."""

    name = "max"
    typical: Vectors = field(default_factory=lambda: np.zeros(1, np.float32))
    """The training bags' average result. A tile gets credit only for how it differs from that."""

    def weights(self, tiles: Vectors) -> Vectors:
        largest = tiles == self.pooled(tiles)
        return np.asarray(largest / largest.sum(axis=0, dtype=np.float32))

    def pooled(self, tiles: Vectors) -> Vectors:
        return np.asarray(tiles.max(axis=0))

    def parts(self, tiles: Vectors, layer: Floats) -> tuple[Floats, Vectors]:
        weights = self.weights(tiles)
        shares = weights.mean(axis=1, keepdims=True)
        departures = weights @ (layer * (self.pooled(tiles) - self.typical)).T
        return departures + shares * (layer * self.typical).sum(axis=1), shares


@dataclass(frozen=True, eq=False)
class AttentionPooling(Pooling):
    """Gated attention (Ilse, Tomczak and Welling, 2018): a learnt weight for each tile."""

    name = "attention"
    hidden: Vectors
    """(2 × width, features): the rows of the tanh layer, and then those of its gate."""
    bias: Vectors
    output: Vectors

    def scores(self, tiles: Vectors) -> Vectors:
        """The logarithms of the tiles' weights, but for a constant."""
        values, gates = np.split(tiles @ self.hidden.T + self.bias, 2, axis=1)
        return np.asarray((np.tanh(values) * scipy.special.expit(gates)) @ self.output)

    def weights(self, tiles: Vectors) -> Vectors:
        return np.asarray(scipy.special.softmax(self.scores(tiles))[:, None])


POOLING_TYPES = {each.name: each for each in (Pooling, MaxPooling, AttentionPooling)}
POOLINGS = tuple(POOLING_TYPES)
