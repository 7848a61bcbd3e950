"""Batches of pixels to embeddings, on one device."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from uqcore.backbones.devices import half_precisions
from uqcore.backbones.preprocess import Bytes
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError
from uqcore.stats.neighbours import Vectors

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_BATCH_SIZES = {"cuda": 256, "mps": 32, "cpu": 8}
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory")  # A GPU's words, and the CPU's.


def pooled(network: Any, pooling: str, images: torch.Tensor) -> torch.Tensor:
    if pooling == "model":
        embedding: torch.Tensor = network(images)
        return embedding
    tokens = network.forward_features(images)
    patches = tokens[:, network.num_prefix_tokens :].mean(dim=1)
    return torch.cat([tokens[:, 0], patches], dim=1) if pooling == "cls+mean" else patches


class NetworkEngine:
    def __init__(self, network: Any, backbone: Backbone, device: torch.device) -> None:
        self.backbone, self._device = backbone, device
        self._network = network.to(device, memory_format=torch.channels_last)
        recipe = backbone.preprocessing
        self._mean, self._std = (
            255 * torch.tensor(values, device=device).view(1, 3, 1, 1)
            for values in (recipe.mean, recipe.std)
        )
        self.device = device.type
        self.batch_size = _BATCH_SIZES[device.type]
        self.half_precisions = half_precisions(device)

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]:
        """Begins a batch. A GPU works on it until the returned function is called."""
        while True:
            try:
                parts = [
                    self._forward(pixels[start : start + self.batch_size], precision)
                    for start in range(0, len(pixels), self.batch_size)
                ]
                break
            except RuntimeError as error:
                if not any(words in str(error) for words in _OUT_OF_MEMORY):
                    raise
                if self.batch_size == 1:
                    raise UserError(
                        f"{self.backbone.name} does not fit in the memory of {self._device}. "
                        "Free some, or use --device cpu."
                    ) from error
                self.batch_size //= 2
        finished = None
        if self.device == "cuda":
            finished = torch.cuda.current_stream(self._device).record_event()

        def finish() -> Vectors:
            if finished is not None:
                finished.synchronize()
            return np.concatenate([part.numpy() for part in parts])

        return finish

    def _forward(self, pixels: Bytes, precision: str) -> torch.Tensor:
        batch, on_cuda = torch.from_numpy(pixels), self.device == "cuda"
        if on_cuda:
            batch = batch.pin_memory()
        half = torch.autocast(self.device, _TYPES[precision], enabled=precision != "fp32")
        with torch.inference_mode():
            images = batch.to(self._device, non_blocking=on_cuda).permute(0, 3, 1, 2)
            images = (images - self._mean) / self._std
            with half:
                embedding = pooled(self._network, self.backbone.pooling, images)
            return embedding.float().to("cpu", non_blocking=on_cuda)
