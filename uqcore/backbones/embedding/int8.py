"""A transformer whose linear layers multiply 8-bit integers.

Each token is scaled by its own largest value, so nothing is calibrated on data, and an image's
embedding depends on no other image. Torch only imitates the rounding: OpenVINO makes it quick.
"""

import math
from typing import Any

import torch
from torch import nn

_WEIGHT_STEPS = 63
"""Seven bits: without VNNI, x86 adds two products in 16 bits, which eight would overflow."""
_INPUT_STEPS = 127
_GROUPS = 4
"""An MLP's hidden values have outliers. Where groups have their own scales, each coarsens one."""


class Int8Linear(nn.Module):
    """A linear layer that rounds its inputs and weights. One that narrows takes them in groups."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        narrows = layer.in_features > layer.out_features
        self.groups = math.gcd(layer.in_features, _GROUPS) if narrows else 1
        weight = torch.cat(layer.weight.detach().chunk(self.groups, dim=1))
        self.step = weight.abs().amax(dim=1).clamp_min(1e-12) / _WEIGHT_STEPS
        self.weight = (weight / self.step[:, None]).round() * self.step[:, None]
        """The rows of one group after those of another."""
        self.bias = layer.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        grouped = tokens.unflatten(-1, (self.groups, -1))
        largest = grouped.abs().amax(dim=-1, keepdim=True).clamp_min(1e-12)
        multiply = self._as_convolution if torch.jit.is_tracing() else self._rounded
        parts = multiply(grouped / largest) * largest
        product = parts.sum(dim=-2) if self.groups > 1 else parts.squeeze(-2)
        return product if self.bias is None else product + self.bias

    def _rounded(self, grouped: torch.Tensor) -> torch.Tensor:
        rounded = (grouped * _INPUT_STEPS).round() / _INPUT_STEPS
        weight = self.weight.unflatten(0, (self.groups, -1))
        return torch.einsum("...gi,goi->...go", rounded, weight)

    def _as_convolution(self, grouped: torch.Tensor) -> torch.Tensor:
        """The same product for OpenVINO, whose AVX2 convolution is twice as quick as its matmul."""
        zeros = torch.zeros(len(self.weight), dtype=torch.int32)
        kernel = self.weight[:, :, None, None]
        kernel = torch.fake_quantize_per_channel_affine(kernel, self.step, zeros, 0, -127, 127)
        rounded = torch.fake_quantize_per_tensor_affine(grouped, 1 / _INPUT_STEPS, 128, 0, 255)
        row = rounded.reshape(1, 1, -1, self.groups * grouped.shape[-1]).permute(0, 3, 1, 2)
        products = torch.conv2d(row, kernel, groups=self.groups).permute(0, 2, 3, 1)
        return products.reshape(*grouped.shape[:-1], -1)


def quantise(network: Any) -> Any:
    """Replaces the network's linear layers in place, but for the touchy first and last blocks."""
    blocks = list(getattr(network, "blocks", ()))
    outer = (blocks[0], blocks[-1]) if len(blocks) > 2 else ()
    spared = {layer for block in outer for layer in block.modules()}
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and layer not in spared:
                setattr(parent, name, Int8Linear(layer))
    return network
