"""The CPU's engine: OpenVINO where a job repays converting the network and the result agrees."""

from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import torch
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn

from uqcore.backbones.embedding.devices import CPU
from uqcore.backbones.embedding.fast_networks import early_and_late, sharing_tensors
from uqcore.backbones.embedding.network_engine import NetworkEngine, single_core_threads
from uqcore.backbones.embedding.openvino_network import OpenVinoNetwork
from uqcore.backbones.embedding.precision import INT8_COSINE, MIN_COSINE, min_cosine
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.network import pooled_features
from uqcore.backbones.record import Backbone
from uqcore.stats.ood.neighbours import Vectors

CONVERT_FROM = 1.4e9
"""Images for each core, times parameters: 64 images of a ViT-S. Fewer do not repay converting."""
_LARGEST_COUNTED = 6e7
"""Parameters. From here on, converting slows down about as much as embedding does."""
_SPARE_MEMORY = 3
"""Times the weights' size, which converting takes at its peak."""
_COSINES = {"fp32": 0.99999, "bf16": MIN_COSINE, "int8": INT8_COSINE}


class CpuEngine(NetworkEngine):
    """Runs in torch whatever OpenVINO has not taken over, and so every lone upload."""

    def __init__(self, network: Any, backbone: Backbone) -> None:
        super().__init__(network, backbone, CPU)
        self._parameters = sum(each.numel() for each in network.parameters())
        self._candidates: dict[str, OpenVinoNetwork | None] = {}
        """By precision, each conversion that was tried. None if it failed or was dropped."""
        self.converted: dict[str, OpenVinoNetwork] = {}
        """By precision, the networks that have agreed."""

    def warm_up(self, pixels: Bytes, precision: str, images: int) -> None:
        """Converts the network, if a job of so many images repays it and this batch agrees."""
        if precision not in self._candidates and self._candidate(pixels, precision, images):
            sample = pixels[: self._threads] if precision == "fp32" else pixels
            self.adopt(sample, precision, images, self.plain(sample), _COSINES[precision])
        self._candidates = {name: self.converted.get(name) for name in self._candidates}

    def adopt(
        self, pixels: Bytes, precision: str, images: int, expected: Vectors, least: float
    ) -> float | None:
        """Hands the precision to OpenVINO and returns its least cosine, if that is high enough."""
        if (candidate := self._candidate(pixels, precision, images)) is None:
            return None
        cosine = min_cosine(self._start_converted(candidate, pixels)(), expected)
        if cosine < least:
            return None
        self.converted[precision] = candidate
        return cosine

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]:
        if precision in self.converted and len(pixels) > 1:
            return self._start_converted(self.converted[precision], pixels)
        return super().start(pixels, precision)

    def plain(self, pixels: Bytes) -> Vectors:
        """The embeddings by torch in fp32, with which all else must agree."""
        return super().start(pixels, "fp32")()

    def _start_converted(self, network: OpenVinoNetwork, pixels: Bytes) -> Callable[[], Vectors]:
        vectors = single_core_threads(self._threads).map(network, pixels)
        return lambda: np.stack(list(vectors))

    def _candidate(self, pixels: Bytes, precision: str, images: int) -> OpenVinoNetwork | None:
        work = images / self._threads * min(self._parameters, _LARGEST_COUNTED)
        # Torch's int8 is slower than its fp32, so any run repays converting that.
        repays = work >= CONVERT_FROM or (precision == "int8" and images > 0)
        if repays and precision not in self._candidates:
            self._candidates[precision] = self._try_converting(pixels[0], precision)
        return self._candidates.get(precision)

    def _try_converting(self, image: Bytes, precision: str) -> OpenVinoNetwork | None:
        if precision not in ("fp32", "int8", *self.half_precisions):
            return None
        if psutil.virtual_memory().available < _SPARE_MEMORY * 4 * self._parameters:
            return None
        try:
            network = OpenVinoNetwork(self.stages(precision), image, self._threads)
            network(image)
        except Exception:  # OpenVINO is not installed, does not know a layer, and so on.
            return None
        return network

    def stages(self, precision: str) -> list[tuple[nn.Module, str]]:
        """What OpenVINO runs, from pixels to embeddings, each part with its precision."""
        network = self._network("int8" if precision == "int8" else "fp32")
        normalise = _Function(self._normalised)
        if precision == "bf16" and (parts := early_and_late(network)):
            return [(nn.Sequential(normalise, parts[0]), "fp32"), (parts[1], precision)]
        return [(nn.Sequential(normalise, _Pooled(network, self.backbone.pooling)), precision)]


class _Function(nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self._function = function

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self._function(values)


class _Pooled(nn.Module):
    """Normalised images to embeddings, without the work that the embedding does not depend on."""

    def __init__(self, network: Any, pooling: str) -> None:
        super().__init__()
        self.network, self._pooling = sharing_tensors(network), pooling
        plain_vit = type(network) is VisionTransformer and type(network.blocks[-1]) is Block
        if plain_vit and pooling == "model" and network.global_pool == "token":
            self.network.blocks[-1] = _ClassTokenBlock(self.network.blocks[-1])

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return pooled_features(self.network, self._pooling, images)


class _ClassTokenBlock(nn.Module):
    """A last block that updates only the class token: 6% less work for a ViT of twelve."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        block: Any = self.block
        attention = block.attn
        projected = attention.qkv(block.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        attended = nn.functional.scaled_dot_product_attention(
            attention.q_norm(queries[:, :, :1]), attention.k_norm(keys), values
        )
        update = attention.proj(attention.norm(attended.transpose(1, 2).flatten(2)))
        token: torch.Tensor = tokens[:, :1] + block.ls1(update)
        return token + block.ls2(block.mlp(block.norm2(token)))
