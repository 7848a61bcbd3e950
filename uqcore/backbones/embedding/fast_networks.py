"""Quicker forms of a network: half-precision weights, and compiled blocks."""

import copy
from functools import partial
from itertools import chain
from typing import Any

import torch
from timm.models.resnet import ResNet
from torch import nn

_EARLY_LAYERS = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2")


def sharing_tensors(network: Any) -> Any:
    """A copy of the network's modules that shares its parameters and buffers."""
    tensors = chain(network.parameters(), network.buffers())
    return copy.deepcopy(network, {id(tensor): tensor for tensor in tensors})


def with_half_weights(network: Any, dtype: torch.dtype) -> Any:
    """A copy to run under autocast. Norms and a transformer's residual stream stay in fp32."""
    if dtype == torch.bfloat16 and (parts := early_and_late(network)):
        early, late = parts
        early.forward = partial(_in_fp32, early)
        return nn.Sequential(early, late)
    half = sharing_tensors(network)
    for layer in half.modules():
        if type(layer) is nn.Linear:
            for name, weight in list(layer.named_parameters()):
                setattr(layer, name, nn.Parameter(weight.detach().to(dtype), requires_grad=False))
        elif type(layer) is nn.Conv2d and layer.in_channels == 3:
            # bf16 has too few digits for the faint contrasts of a smooth image. Rounding the
            # pixels was over half of its error.
            layer.forward = partial(_in_fp32, layer)  # type: ignore[method-assign]
    return half


def early_and_late(network: Any) -> tuple[nn.Module, nn.Module] | None:
    """A ResNet in two parts. Nearly all of bf16's error arises in the first, so it stays fp32."""
    if type(network) is not ResNet:
        return None
    late = sharing_tensors(network)
    early = nn.Sequential(*(getattr(late, name) for name in _EARLY_LAYERS))
    for name in _EARLY_LAYERS:
        setattr(late, name, nn.Identity())
    return early, late


def _in_fp32(layer: nn.Module, images: torch.Tensor) -> torch.Tensor:
    with torch.autocast(images.device.type, enabled=False):
        return type(layer).forward(layer, images.float())


def with_compiled_blocks(network: Any) -> Any:
    """A compiled copy. A transformer's blocks share one graph, so it takes only seconds."""
    compiled = sharing_tensors(network)
    for block in getattr(compiled, "blocks", [compiled]):
        block.compile(dynamic=False)
    return compiled
