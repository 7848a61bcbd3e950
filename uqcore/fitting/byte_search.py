"""An exact neighbour search that rules out most references by a product of 8-bit integers.

Rounding moves a cosine by no more than Cauchy and Schwarz allow, which gives each reference a
ceiling. Cosines are then taken in float32, highest ceiling first, until no other can come near.
"""

from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.ood.neighbours import Vectors, unit_length

_ROWS_AT_ONCE = 256
_STAGES = (0, 12, 24, 40, 64, 96)
"""How many of a vector's references have had their cosines taken, after each stage."""
_STRIPE = 16
MIN_REFERENCES, MIN_WIDTH, MIN_VECTORS = 4096, 256, 2048
"""A smaller search is as quick in float32."""


@cache
def has_byte_products() -> bool:
    """Whether the CPU has instructions for them, which do not saturate."""
    if not (torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()):
        return False
    most = torch.full((64, 64), 127, dtype=torch.int8)
    return bool((torch._int_mm(most, most) == 64 * 127**2).all())


def byte_search(
    references: Vectors, vectors: Vectors, groups: tuple[Ints, Ints] | None, count: int
) -> tuple[Ints, Floats]:
    """As `nearest`, with a distance of NaN for each vector that it leaves unsettled."""
    neighbours = np.zeros((len(vectors), count), dtype=np.int64)
    distances, (size, width) = np.full(len(vectors), np.nan), references.shape
    if size < MIN_REFERENCES or width < MIN_WIDTH or len(vectors) < MIN_VECTORS:
        return neighbours, distances
    exact = torch.tensor(references)
    centre = exact.mean(dim=0)  # What all embeddings share would waste the bits.
    centred = exact - centre
    codes, steps, lengths, errors = _rounded(centred)
    of_references = torch.stack([centred @ centre, errors, lengths + errors])
    ceilings = exact.new_full((_ROWS_AT_ONCE, -(-size // _STRIPE) * _STRIPE), -torch.inf)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        unit = torch.from_numpy(unit_length(vectors[rows]))
        own_codes, step, length, error = _rounded(unit - centre)
        # Each row is in units of its own step, and lacks its product with the centre.
        block = ceilings[: len(unit), :size].copy_(torch._int_mm(own_codes, codes.T)).mul_(steps)
        block.addmm_(torch.stack([1 / step, length / step, error / step], dim=1), of_references)
        if groups:
            block.masked_fill_(torch.from_numpy(groups[1][rows, None] == groups[0]), -torch.inf)
        highest, columns = _highest(ceilings[: len(unit)], _STAGES[-1] + 1)
        highest = highest * step[:, None] + (unit @ centre)[:, None]
        neighbours[rows], distances[rows] = _settled(exact, unit, highest, columns, count)
        if np.isnan(distances[: rows.stop]).mean() > 0.5:
            break  # These embeddings lie too close together for 8 bits.
    return neighbours, distances


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The rows as 8-bit multiples of a step each, the steps, their lengths and their errors'."""
    steps = (rows.abs().amax(dim=1, keepdim=True) / 127).clamp(min=1e-12)
    codes = (rows / steps).round_()
    errors = torch.addcmul(rows, codes, steps, value=-1).norm(dim=1)
    return codes.to(torch.int8), steps[:, 0], rows.norm(dim=1), errors


def _highest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`values.topk(count)`, but quicker: they lie in the stripes with the highest peaks."""
    stripes = values.view(len(values), _STRIPE, -1)
    peaks = stripes.amax(dim=1).topk(count, sorted=False).indices
    columns = (peaks[:, None] + torch.arange(_STRIPE)[:, None] * stripes.shape[2]).flatten(1)
    highest, places = values.gather(1, columns).topk(count)
    return highest, columns.gather(1, places)


def _settled(
    references: Tensor, unit: Tensor, ceilings: Tensor, columns: Tensor, count: int
) -> tuple[Ints, Floats]:
    """The nearest of each row's `columns`. The distance is NaN if another might be nearer."""
    cosines, rows = torch.full_like(ceilings, -torch.inf), torch.arange(len(unit))
    rows = rows[ceilings[:, -1].isfinite()]  # The others' own group leaves them too few.
    distances = unit.new_full((len(unit),), torch.nan)
    for first, last in pairwise(_STAGES):
        taken = torch.nn.functional.embedding(columns[rows, first:last], references)
        cosines[rows, first:last] = (unit[rows, None] @ taken.mT)[:, 0]
        floor = cosines[rows, :last].topk(count).values[:, -1]
        is_settled = floor >= ceilings[rows, last]
        distances[rows[is_settled]], rows = 1 - floor[is_settled], rows[~is_settled]
    return columns.gather(1, cosines.topk(count).indices).numpy(), distances.numpy()
