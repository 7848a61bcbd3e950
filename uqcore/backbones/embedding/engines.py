"""Starting a model on the devices asked for. Only a network brings in torch."""

import copy
from collections.abc import Callable
from typing import Protocol

import numpy as np

from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.weights import Model
from uqcore.stats.ood.neighbours import Vectors


class Engine(Protocol):
    device: str
    batch_size: int
    half_precisions: tuple[str, ...]

    def warm_up(self, pixels: Bytes, precision: str, images: int) -> None: ...

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]: ...


class PixelEngine:
    """An 8 × 8 thumbnail and a 4 × 4 × 4 colour histogram. It exposes data that colour solves."""

    device = "cpu"
    batch_size = 64
    half_precisions: tuple[str, ...] = ()

    def warm_up(self, pixels: Bytes, precision: str, images: int) -> None:
        pass

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]:
        count, side = pixels.shape[:2]
        thumbnail = pixels.reshape(count, 8, side // 8, 8, side // 8, 3).mean(axis=(2, 4)) / 255
        colours = (pixels // 64) @ np.array([16, 4, 1]) + 64 * np.arange(count)[:, None, None]
        histogram = np.bincount(colours.ravel(), minlength=64 * count) / side**2
        parts = thumbnail.reshape(count, -1), np.sqrt(histogram).reshape(count, -1)
        return lambda: np.hstack(parts).astype(np.float32)


def start_engines(model: Model, devices: str) -> list[Engine]:
    if model.file is None:
        return [PixelEngine()]
    from uqcore.backbones.embedding.devices import choose_devices
    from uqcore.backbones.embedding.network_engine import NetworkEngine
    from uqcore.backbones.loading.network import load

    chosen = choose_devices(devices)
    network = load(model.backbone, model.file)
    copies = [network, *(copy.deepcopy(network) for _ in chosen[1:])]
    return [NetworkEngine(own, model.backbone, d) for own, d in zip(copies, chosen, strict=True)]
