"""A transformer whose linear layers multiply 8-bit integers.

Each token is scaled by its own largest value, so nothing is calibrated on data, and an image's
embedding depends on no other image. Torch only imitates the rounding: OpenVINO makes it quick.
"""

from typing import Any

import torch
from torch import nn

_WEIGHT_STEPS = 63
"""Seven bits: without VNNI, x86 adds two products in 16 bits, which eight would overflow."""
_INPUT_STEPS = 127


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.step = layer.weight.detach().abs().amax(dim=1).clamp_min(1e-12) / _WEIGHT_STEPS
        self.weight = (layer.weight.detach() / self.step[:, None]).round() * self.step[:, None]
        self.bias = layer.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        largest = tokens.abs().amax(dim=-1, keepdim=True).clamp_min(1e-12)
        multiply = self._as_convolution if torch.jit.is_tracing() else self._rounded
        product = multiply(tokens / largest) * largest
        return product if self.bias is None else product + self.bias

    def _rounded(self, tokens: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear((tokens * _INPUT_STEPS).round() / _INPUT_STEPS, self.weight)

    def _as_convolution(self, tokens: torch.Tensor) -> torch.Tensor:
        """The same product for OpenVINO, whose AVX2 convolution is twice as quick as its matmul."""
        zeros = torch.zeros(len(self.weight), dtype=torch.int32)
        kernel = self.weight[:, :, None, None]
        kernel = torch.fake_quantize_per_channel_affine(kernel, self.step, zeros, 0, -127, 127)
        rounded = torch.fake_quantize_per_tensor_affine(tokens, 1 / _INPUT_STEPS, 128, 0, 255)
        row = rounded.reshape(1, 1, -1, tokens.shape[-1]).permute(0, 3, 1, 2)
        return torch.conv2d(row, kernel).permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], -1)


def quantise(network: Any) -> Any:
    """Replaces the network's linear layers, in place."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, Int8Linear(layer))
    return network
