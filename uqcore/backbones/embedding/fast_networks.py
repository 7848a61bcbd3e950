"""Quicker forms of a network: half-precision weights, and compiled blocks."""

import copy
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import nn


def twin(network: Any) -> Any:
    """New modules around the same tensors."""
    tensors = chain(network.parameters(), network.buffers())
    return copy.deepcopy(network, {id(tensor): tensor for tensor in tensors})


def with_half_weights(network: Any, dtype: torch.dtype) -> Any:
    """To be run under autocast. Norms and a transformer's residual stream stay in fp32."""
    half = twin(network)
    for layer in half.modules():
        if type(layer) is nn.Linear:
            for name, weight in list(layer.named_parameters()):
                setattr(layer, name, nn.Parameter(weight.detach().to(dtype), requires_grad=False))
        elif type(layer) is nn.Conv2d and layer.in_channels == 3:
            # bf16 has too few digits for the faint contrasts of a smooth image. Rounding the
            # pixels was over half of its error.
            layer.forward = partial(_in_fp32, layer)  # type: ignore[method-assign]
    return half


def _in_fp32(layer: nn.Conv2d, images: torch.Tensor) -> torch.Tensor:
    with torch.autocast(images.device.type, enabled=False):
        return nn.Conv2d.forward(layer, images.float())


def with_compiled_blocks(network: Any) -> Any:
    """A transformer's blocks share one compiled graph, which takes seconds and not minutes."""
    compiled = twin(network)
    for block in getattr(compiled, "blocks", [compiled]):
        block.compile(dynamic=False)
    return compiled
