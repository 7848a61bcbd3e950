"""Starting a model on its devices, and choosing its mode. Only a network imports torch."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from uqcore.backbones.embedding.precision import INT8_COSINE, REDUCTIONS, Mode, min_cosine
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.weights import Model
from uqcore.errors import UserError
from uqcore.stats.ood.neighbours import Vectors

SAMPLE_SIZE = 16
SAMPLE_COSINE = 0.9993
"""Stricter than `MIN_COSINE`, since the worst image of a data set is rarely in the sample."""


class Engine(Protocol):
    """Embeds batches on one device. `start` returns a function that waits for the result."""

    device: str
    batch_size: int
    half_precisions: tuple[str, ...]

    def warm_up(self, pixels: Bytes, precision: str, images: int) -> None: ...

    def start(self, pixels: Bytes, precision: str) -> Callable[[], Vectors]: ...

    def patches(self, pixels: Bytes) -> Vectors | None:
        """One image's (rows, columns, features), if its embedding is their mean."""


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

    def patches(self, pixels: Bytes) -> None:
        return None


def start_engines(model: Model, devices: str) -> list[Engine]:
    """An engine for each of the devices, with the model loaded on it."""
    if not model.is_network:
        return [PixelEngine()]
    from uqcore.backbones.embedding.cpu_engine import CpuEngine
    from uqcore.backbones.embedding.devices import choose_devices
    from uqcore.backbones.embedding.network_engine import NetworkEngine
    from uqcore.backbones.loading.network import load

    chosen = choose_devices(devices)
    network = load(model.backbone, model.file) if model.file else model.module
    copies = [network, *(copy.deepcopy(network) for _ in chosen[1:])]
    return [
        CpuEngine(net, model.backbone)
        if on.type == "cpu" and not model.backbone.is_module
        else NetworkEngine(net, model.backbone, on)
        for net, on in zip(copies, chosen, strict=True)
    ]


def choose_mode(engine: Engine, decoded: Mapping[int, Bytes], images: int = 0) -> Mode:
    """The quickest mode that agrees with plain fp32 on a sample, decoded in each of `REDUCTIONS`.

    Nothing is timed, so the same images and hardware give the same mode however busy it is.
    `images` is the size of the job.
    """
    distinct = [
        reduction
        for reduction, larger in pairwise(REDUCTIONS)
        if not np.array_equal(decoded[reduction], decoded[larger])
    ]
    precisions = (*engine.half_precisions, "fp32")
    *shortcuts, plain = (Mode(name, jpeg) for name in precisions for jpeg in (*distinct, 0))
    if not shortcuts:
        return plain
    expected = engine.start(decoded[0], plain.precision)()
    for mode in shortcuts:
        pixels = decoded[mode.reduced_jpeg]
        cosine = _least_cosine(engine, pixels, mode.precision, images, expected, SAMPLE_COSINE)
        if cosine >= SAMPLE_COSINE:
            return replace(mode, cosine=cosine)
    return plain


def int8_mode(engine: Engine, pixels: Bytes, images: int, backbone: str) -> Mode:
    """The mode int8 with its cosine on a sample, or a refusal where it would do harm or no good."""
    from uqcore.backbones.embedding.network_engine import NetworkEngine

    remedy = "Leave --precision out, and the run takes the shortcuts that suit it."
    if not isinstance(engine, NetworkEngine) or not engine.is_transformer:
        raise UserError(
            f"--precision int8 is for named vision transformers, not for {backbone}. {remedy}"
        )
    if engine.device != "cpu":
        raise UserError(
            "--precision int8 saves time only on the CPU. Give --device cpu, or leave --precision "
            "out."
        )
    expected = engine.start(pixels, "fp32")()
    cosine = _least_cosine(engine, pixels, "int8", images, expected, INT8_COSINE)
    if cosine < INT8_COSINE:
        raise UserError(
            f"int8 changes the embeddings of {backbone} too much: on {len(pixels)} of these images "
            f"their least cosine to fp32 is {cosine:.3f}, where {INT8_COSINE} is needed. {remedy}"
        )
    if "int8" not in getattr(engine, "converted", ()):
        cause = "OpenVINO, which is missing here or cannot run this network"
        raise UserError(f"--precision int8 needs {cause}. {remedy}")
    return Mode("int8", cosine=cosine)


def _least_cosine(
    engine: Engine, pixels: Bytes, precision: str, images: int, expected: Vectors, least: float
) -> float:
    """The least cosine to `expected` under OpenVINO if that reaches `least`, or else in torch."""
    adopt = getattr(engine, "adopt", None) if precision != "fp32" else None
    cosine = adopt(pixels, precision, images, expected, least) if adopt else None
    return cosine or min_cosine(expected, engine.start(pixels, precision)())
