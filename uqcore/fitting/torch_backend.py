"""The `Backend` that puts the heavy statistics on a torch device."""

from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray

from uqcore.fitting.byte_search import byte_search, has_byte_products
from uqcore.stats.backend import NUMPY, Backend, Segments


def backend_of(device: torch.device) -> Backend:
    """Torch on a CUDA device. Elsewhere NumPy is as quick, and Apple's GPU has no float64."""
    if device.type == "cuda":
        return torch_backend(device)
    if has_byte_products() and not _rounds_products(torch.device("cpu")):
        return replace(NUMPY, quick_search=byte_search)
    return NUMPY


def torch_backend(device: torch.device) -> Backend:
    floats = torch.float64 if _rounds_products(device) else torch.float32

    def put(values: NDArray[Any]) -> torch.Tensor:
        return torch.as_tensor(values if values.flags.writeable else values.copy(), device=device)

    def fetch(values: torch.Tensor) -> NDArray[Any]:
        return values.cpu().numpy()

    def segment_sum(segments: Segments, rows: torch.Tensor) -> torch.Tensor:
        members, sums = segments.tocoo(), rows.new_zeros(segments.shape[0], rows.shape[1])
        return sums.index_add_(0, put(members.row), rows[put(members.col)])

    return Backend(torch, put, fetch, segment_sum, lambda values: put(values).to(floats))


def _rounds_products(device: torch.device) -> bool:
    """Whether a product of float32 matrices loses digits, as under TF32 or autocast.

    It is tried, as several settings and variables turn that on, and they are the user's to keep.
    """
    matrix = torch.full((256, 256), 1 + 2**-16, dtype=torch.float32, device=device)
    return bool((matrix @ torch.eye(256, dtype=torch.float32, device=device) != matrix).any())
