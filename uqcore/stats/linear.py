"""A fitted head as plain arrays: applying one needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcore.stats.arrays import Floats


@dataclass(frozen=True)
class Linear:
    """A linear layer and a temperature. With no weights, the inputs are a model's own logits."""

    weights: Floats | None = None
    bias: Floats | None = None
    temperature: float = 1.0

    def logits(self, inputs: NDArray[Any]) -> Floats:
        values = inputs.astype(np.float64, copy=False)
        if self.weights is not None and self.bias is not None:
            values = values @ self.weights.T + self.bias
        return values / self.temperature
