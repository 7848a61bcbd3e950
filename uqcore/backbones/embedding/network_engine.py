"""Batches of pixels to embeddings, on one device."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cache
from threading import Barrier
from typing import Any

import numpy as np
import torch

from uqcore.backbones.embedding.devices import half_precisions, is_out_of_memory, without_tf32
from uqcore.backbones.embedding.fast_networks import (
    sharing_tensors,
    with_compiled_blocks,
    with_half_weights,
)
from uqcore.backbones.embedding.int8 import quantise
from uqcore.backbones.embedding.patches import patch_features
from uqcore.backbones.embedding.precision import min_cosine
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.network import pooled_features
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError
from uqcore.stats.ood.neighbours import Vectors

COMPILE_FROM = {"cuda": 3e13}
"""Images times parameters: 100,000 images of a ViT-L. An estimate of where compiling repays."""
_COMPILED_COSINE = 0.9999
_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
_PASS_SIZES = {"cuda": 256, "mps": 32, "cpu": 4}


@cache
def single_core_threads(count: int) -> ThreadPoolExecutor:
    """A pool of threads in which torch uses one core each. Other threads keep their setting.

    Cores that share a batch wait for each other at every layer, and on a busy machine that wait
    is many times longer than the work.
    """
    pool, all_started = ThreadPoolExecutor(count, "uqcore-embed"), Barrier(count)

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # A thread's first call resets it to the process's default.
        torch.set_num_threads(1)
        all_started.wait()

    default = torch.get_num_threads()
    list(pool.map(use_one_core, range(count)))
    torch.set_num_threads(default)  # The last call is also the default of threads yet to start.
    return pool


class NetworkEngine:
    """Runs a torch network on one device.

    A batch is one pass through the network on a GPU, and one pass for each core on the CPU.
    """

    def __init__(self, network: Any, backbone: Backbone, device: torch.device) -> None:
        self.backbone, self._device = backbone, device
        # A user's module may count on its tensors' layout, or keep state during a pass.
        layout = {} if backbone.is_module else {"memory_format": torch.channels_last}
        try:
            self._networks = {"fp32": network.to(device, **layout)}
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise self._does_not_fit() from error
            raise
        self._compiled: dict[str, Any] = {}
        recipe = backbone.preprocessing
        self._mean, self._std = (
            255 * torch.tensor(values, device=device).view(1, 3, 1, 1)
            for values in (recipe.mean, recipe.std)
        )
        self.device = device.type
        self.half_precisions = half_precisions(device)
        self._pass_size = _PASS_SIZES[device.type]
        self._in_threads = device.type == "cpu" and not backbone.is_module
        self._threads = torch.get_num_threads() if self._in_threads else 1
        self.batch_size = self._pass_size * self._threads

    @property
    def is_transformer(self) -> bool:
        """Whether it is a timm network with most of its weights in linear layers."""
        network = self._networks["fp32"]
        linear = [each.weight for each in network.modules() if type(each) is torch.nn.Linear]
        sizes = [sum(map(torch.numel, each)) for each in (linear, network.parameters())]
        return not self.backbone.is_module and 2 * sizes[0] > sizes[1]

    def warm_up(self, pixels: Bytes, precision: str, images: int) -> None:
        """Compiles the network, if a job of so many images repays it and this batch agrees."""
        work = images * sum(each.numel() for each in self._networks["fp32"].parameters())
        repays = work >= COMPILE_FROM.get(self.device, np.inf)
        if not repays or precision in self._compiled or self.backbone.is_module:
            return
        plain = self._compiled[precision] = self._network(precision)
        expected = self.start(pixels, precision)()
        try:
            self._compiled[precision] = with_compiled_blocks(plain)
            agrees = min_cosine(self.start(pixels, precision)(), expected) >= _COMPILED_COSINE
        except Exception:  # No compiler, an old GPU, a layer that it cannot trace, and so on.
            agrees = False
        if not agrees:
            self._compiled[precision] = plain

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]:
        """Begins a batch. The device works on it until the returned function is called."""
        self._network(precision)
        if self._in_threads and len(pixels) > 1:  # A lone upload is quicker on every core.
            pool = single_core_threads(self._threads)
            passes = [pool.submit(self._passes, part, precision) for part in self._split(pixels)]
            return lambda: _concatenated([part for each in passes for part in each.result()])
        parts, finished = self._passes(pixels, precision), None
        if self.device == "cuda":
            finished = torch.cuda.current_stream(self._device).record_event()

        def finish() -> Vectors:
            if finished is not None:
                finished.synchronize()
            return _concatenated(parts)

        return finish

    def embed(self, batch: torch.Tensor, precision: str) -> torch.Tensor:
        """The embeddings of a batch that is on the device already. They stay there."""
        half = torch.autocast(self.device, _TYPES.get(precision), enabled=precision in _TYPES)
        plain = self._network(precision)
        network = self._compiled.get(precision, plain)
        convolutions = nullcontext() if precision in _TYPES else without_tf32(self.device)
        with torch.inference_mode(), convolutions:
            images = batch if self.backbone.has_transform else self._normalised(batch)
            with half:
                try:
                    return pooled_features(network, self.backbone.pooling, images).float()
                except Exception as error:
                    if network is plain or is_out_of_memory(error):
                        raise
                self._compiled[precision] = plain  # A halved batch compiles again, and may fail.
                return pooled_features(plain, self.backbone.pooling, images).float()

    def patches(self, pixels: Bytes) -> Vectors | None:
        if self.backbone.is_module:
            return None
        with torch.inference_mode(), without_tf32(self.device):
            image = self._normalised(torch.tensor(pixels[None], device=self._device))
            grid = patch_features(self._networks["fp32"], self.backbone.pooling, image)
        return None if grid is None else grid.cpu().numpy()

    def _normalised(self, batch: torch.Tensor) -> torch.Tensor:
        return (batch.permute(0, 3, 1, 2) - self._mean) / self._std

    def _network(self, precision: str) -> Any:
        if precision not in self._networks:
            plain = self._networks["fp32"]
            self._networks[precision] = plain  # Autocast can round the weights layer by layer.
            if precision == "int8":
                self._networks[precision] = quantise(sharing_tensors(plain))
            elif not self.backbone.is_module:
                with suppress(torch.OutOfMemoryError):
                    self._networks[precision] = with_half_weights(plain, _TYPES[precision])
        return self._networks[precision]

    def _split(self, pixels: Bytes) -> list[Bytes]:
        size = self._pass_size
        return [pixels[start : start + size] for start in range(0, len(pixels), size)]

    def _passes(self, pixels: Bytes, precision: str) -> list[torch.Tensor]:
        while True:
            parts = self._split(pixels)
            try:
                return [self._forward(part, precision) for part in parts]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(parts[0]) == 1:
                    raise self._does_not_fit() from error
                self._pass_size = min(self._pass_size, len(parts[0]) // 2)
                self.batch_size = self._pass_size * self._threads

    def _does_not_fit(self) -> UserError:
        return UserError(
            f"{self.backbone.name} does not fit in the memory of {self._device}. "
            "Free some, or use a smaller backbone or another --device."
        )

    def _forward(self, pixels: Bytes, precision: str) -> torch.Tensor:
        batch, on_cuda = torch.from_numpy(pixels), self.device == "cuda"
        if on_cuda:
            batch = batch.pin_memory()
        embedding = self.embed(batch.to(self._device, non_blocking=on_cuda), precision)
        return embedding.to("cpu", non_blocking=on_cuda)


def _concatenated(parts: list[torch.Tensor]) -> Vectors:
    return np.concatenate([part.numpy() for part in parts])
