"""A folder to cached embeddings on the CPU, beside the quickest of OpenVINO and ONNX Runtime.

Our clock starts with the network in torch, so it takes in converting and checking it, and hashes,
thumbnails and shards. A peer's starts with the network converted, and it only decodes and embeds.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import TypeVar
from unittest.mock import patch

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.image_sets import DATA
from benchmarks.measuring import row
from benchmarks.runtime_loops import Peer, peers
from benchmarks.timm_loops import by_uqcore, spread_out, timm_loop
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.embedding import cpu_engine
from uqcore.backbones.embedding.devices import CPU, half_precisions
from uqcore.backbones.embedding.network_engine import single_core_threads
from uqcore.backbones.embedding.openvino_network import OpenVinoNetwork
from uqcore.backbones.embedding.precision import MIN_COSINE, min_cosine
from uqcore.backbones.loading.network import load
from uqcore.backbones.loading.weights import find_model
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.stats.ood.neighbours import Vectors

T = TypeVar("T")
Clock = Callable[[], float]

_TRIAL_IMAGES_A_CORE, _TIMM_IMAGES, _MATRIX_SIDE = 8, 256, 1536


@cache
def peak(precision: str, clock: Clock) -> float:
    """FLOP a second with every core on a large matrix product, by the quicker of two libraries."""
    cores, dtype = torch.get_num_threads(), torch.bfloat16 if precision == "bf16" else torch.float32
    matrix, layer = torch.randn(_MATRIX_SIDE, _MATRIX_SIDE), nn.Linear(_MATRIX_SIDE, _MATRIX_SIDE)
    network, rounded = (
        OpenVinoNetwork([(layer, precision)], matrix.numpy(), cores),
        matrix.to(dtype),
    )

    def on_every_core(product: Callable[[int], object]) -> None:
        list(single_core_threads(cores).map(product, range(cores)))

    products = (lambda _: rounded @ rounded, lambda _: network(matrix.numpy()))
    seconds = min(
        min(repeat(partial(on_every_core, each), timer=clock, repeat=12, number=1))
        for each in products
    )
    return cores * 2 * _MATRIX_SIDE**3 / seconds


def against_peak(
    engine: cpu_engine.CpuEngine, precision: str, seconds_an_image: float, clock: Clock
) -> str:
    """The FLOP that the run really does for an image, each at the peak of its own precision."""
    side = engine.backbone.preprocessing.crop
    values, parts = torch.zeros(1, side, side, 3), []
    for stage, at in engine.stages(precision):
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            values = stage(values)
        parts.append((counter.get_total_flops(), at))
    share = sum(count / peak(at, clock) for count, at in parts) / seconds_an_image
    counts = (
        f"{n / 1e9:.1f} GFLOP in {at} (peak {peak(at, clock) / 1e9:.0f} a second)"
        for n, at in parts
    )
    return f"{share:.0%} of the matrix-multiply peak, with {' and '.join(counts)} an image"


class Race:
    """One backbone on some files. Torch in fp32, as without OpenVINO, gives the reference."""

    def __init__(self, name: str, files: list[Path], clock: Clock) -> None:
        self.model, self.files, self._clock = find_model(BACKBONES[name]), files, clock
        assert self.model.file
        self.network = load(self.model.backbone, self.model.file)
        self.recipe = self.model.backbone.preprocessing
        self.expected: Vectors | None = None

    def timed(self, work: Callable[[], T]) -> tuple[float, T]:
        began = self._clock()
        result = work()
        return self._clock() - began, result

    def ours(self, precision: str) -> tuple[float, str]:
        """The seconds, and the work in words."""
        embedder = Embedder(self.model, "cpu")
        [engine] = embedder.engines
        assert isinstance(engine, cpu_engine.CpuEngine)
        with TemporaryDirectory() as folder:
            work = partial(by_uqcore, embedder, self.files, Path(folder), precision)
            seconds, embedded = self.timed(work)
            if self.expected is None:
                self.expected = embedded.vectors(len(self.files))
            agreement = embedded.agreement(self.expected)
        runtime, count = "OpenVINO" if embedder.uses_openvino else "torch", len(self.files)
        words = f"{count} JPEGs, {self.model.backbone.name} under {runtime} ({agreement})"
        print(f"{words}: {count / seconds:.1f} images a second", flush=True)
        for used in engine.converted.keys() - {"int8"}:
            print(f"  {against_peak(engine, used, seconds / count, self._clock)}", flush=True)
        return seconds, f"  {embedded.mode}"

    def trial(self, peer: Peer) -> float:
        """The seconds that a warm peer takes on a few images. Infinite if it does not agree."""
        assert self.expected is not None
        step = max(1, len(self.files) // (_TRIAL_IMAGES_A_CORE * torch.get_num_threads()))
        work = partial(peer.embed, peer.load(), self.recipe, self.files[::step])
        (first, vectors), (second, _) = self.timed(work), self.timed(work)
        cosine, seconds = min_cosine(vectors, self.expected[::step]), min(first, second)
        verdict = "" if cosine >= MIN_COSINE else f", but only at cosine {cosine:.4f}"
        print(f"  trial of {peer.name}: {len(vectors) / seconds:.1f} a second{verdict}", flush=True)
        return math.inf if verdict else seconds

    def theirs(self, peer: Peer) -> float:
        assert self.expected is not None
        seconds, vectors = self.timed(lambda: peer.embed(peer.load(), self.recipe, self.files))
        if (cosine := min_cosine(vectors, self.expected)) < MIN_COSINE:
            print(f"  {peer.name} falls to a cosine of {cosine:.4f} on the whole set")
        return seconds

    def usual_loop(self) -> float:
        """The seconds of the usual timm loop, scaled from some of the files."""
        some = self.files[:: math.ceil(len(self.files) / _TIMM_IMAGES)]
        seconds, _ = self.timed(lambda: timm_loop(self.network, self.recipe, some, CPU))
        return seconds * len(self.files) / len(some)


def main(backbones: list[str], images: int, clock: Clock, usual_loop: bool) -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    precisions = ["fp32", *half_precisions(CPU)]
    for name in backbones:
        race = Race(name, spread_out(DATA / "cxr-kermany", images), clock)
        with patch.object(cpu_engine, "CONVERT_FROM", np.inf):
            in_torch, _ = race.ours("fp32")
        trials = {peer: race.trial(peer) for peer in peers(race.network, race.recipe, precisions)}
        others = {"uqcore under torch in fp32": in_torch}
        if usual_loop:
            others["the usual timm loop"] = race.usual_loop()
        theirs = cache(race.theirs)
        for precision in precisions:  # A run reaches bf16 through its own check.
            seconds, work = race.ours("fp32" if precision == "fp32" else "auto")
            allowed = [peer for peer in trials if peer.precision in ("fp32", precision)]
            quickest = min(allowed, key=trials.__getitem__)
            for beside, peer_seconds in ({quickest.name: theirs(quickest)} | others).items():
                row(work, beside, seconds, peer_seconds, 1)
        if name == "dinov2-small":
            seconds, work = race.ours("int8")
            row(work, "uqcore under torch in fp32", seconds, in_torch, 1.8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=["dinov2-small", "resnet50"])
    parser.add_argument("--images", type=int, default=640)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--usual-loop", action="store_true", help="also time the usual timm loop")
    asked = parser.parse_args()
    timer = time.process_time if asked.cpu_time else time.perf_counter
    main(asked.backbones, asked.images, timer, asked.usual_loop)
