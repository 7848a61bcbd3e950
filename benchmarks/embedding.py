"""A folder to cached embeddings on the CPU, beside the quickest of OpenVINO and ONNX Runtime.

A peer starts with the network converted, and only decodes and embeds. Our time also takes in
hashes, the agreement check, thumbnails and shards: once with converting, and once without.
"""

import argparse
import math
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from benchmarks.image_sets import DATA
from benchmarks.matrix_peak import flop_an_image, peak, share_of_peak
from benchmarks.measuring import row, timed
from benchmarks.runtime_loops import Peer, peers
from benchmarks.timm_loops import by_uqcore, spread_out, timm_loop
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.embedding import cpu_engine
from uqcore.backbones.embedding.devices import CPU, half_precisions
from uqcore.backbones.embedding.precision import MIN_COSINE, min_cosine
from uqcore.backbones.loading.network import load
from uqcore.backbones.loading.weights import find_model
from uqcore.pipeline.embedding.embedder import Embedder

_TRIAL_IMAGES_A_CORE, _USUAL_LOOP_IMAGES = 8, 256
_IN_TORCH = "uqcore under torch in fp32"


class Race:
    """One backbone on some files. Torch in fp32, as without OpenVINO, gives the reference."""

    def __init__(self, name: str, files: list[Path]) -> None:
        self.model, self.files = find_model(BACKBONES[name]), files
        assert self.model.file
        self.network = load(self.model.backbone, self.model.file)
        self.recipe = self.model.backbone.preprocessing
        with patch.object(cpu_engine, "CONVERT_FROM", math.inf), TemporaryDirectory() as cache:
            work = partial(by_uqcore, self.embedder()[0], files, Path(cache), "fp32")
            self.seconds_in_torch, embedded = timed(work)
            self.expected = embedded.vectors(len(files))

    def embedder(self) -> tuple[Embedder, cpu_engine.CpuEngine]:
        """A new one, with its network loaded in torch."""
        embedder = Embedder(self.model, "cpu")
        [engine] = embedder.engines
        assert isinstance(engine, cpu_engine.CpuEngine)
        return embedder, engine

    def ours(self, embedder: Embedder, precision: str) -> tuple[float, str]:
        """The seconds, and the work in words."""
        with TemporaryDirectory() as cache:
            work = partial(by_uqcore, embedder, self.files, Path(cache), precision)
            seconds, embedded = timed(work)
            agreement = embedded.agreement(self.expected)
        return seconds, f"{len(self.files)} JPEGs, {self.model.backbone.name} ({agreement})"

    def trial(self, peer: Peer) -> float:
        """The seconds that a warm peer takes on a few images. Infinite if it does not agree."""
        step = max(1, len(self.files) // (_TRIAL_IMAGES_A_CORE * torch.get_num_threads()))
        work = partial(peer.embed, peer.load(), self.recipe, self.files[::step])
        seconds, vectors = timed(work, 4)
        cosine = min_cosine(vectors, self.expected[::step])
        verdict = "" if cosine >= MIN_COSINE else f", but only at cosine {cosine:.4f}"
        print(f"  trial of {peer.name}: {len(vectors) / seconds:.1f} a second{verdict}", flush=True)
        return math.inf if verdict else seconds

    def theirs(self, peer: Peer) -> float:
        seconds, vectors = timed(lambda: peer.embed(peer.load(), self.recipe, self.files))
        if (cosine := min_cosine(vectors, self.expected)) < MIN_COSINE:
            print(f"  {peer.name} falls to a cosine of {cosine:.4f} on the whole set")
        return seconds

    def usual_loop(self) -> float:
        """The seconds of the usual timm loop, scaled from some of the files."""
        some = self.files[:: math.ceil(len(self.files) / _USUAL_LOOP_IMAGES)]
        seconds, _ = timed(lambda: timm_loop(self.network, self.recipe, some, CPU))
        return seconds * len(self.files) / len(some)


def measure(name: str, files: list[Path]) -> None:
    race, precisions = Race(name, files), ["fp32", *half_precisions(CPU)]
    trials = {peer: race.trial(peer) for peer in peers(race.network, race.recipe, precisions)}
    usual, peaks = race.usual_loop(), {each: peak(each) for each in precisions}
    for precision in precisions:
        allowed = [peer for peer in trials if peer.precision in ("fp32", precision)]
        quickest, (embedder, engine) = min(allowed, key=trials.__getitem__), race.embedder()
        asked = "fp32" if precision == "fp32" else "auto"  # A run reaches bf16 through its check.
        first, work = race.ours(embedder, asked)
        peer_seconds = race.theirs(quickest)
        again, _ = race.ours(embedder, asked)
        row(work, quickest.name, first, peer_seconds, 1)
        row("  converted already", "the same", again, peer_seconds, 1)
        row("  with converting", "the usual timm loop", first, usual, 1)
        row("  with converting", _IN_TORCH, first, race.seconds_in_torch, 1)
        peaks = {each: max(earlier, peak(each)) for each, earlier in peaks.items()}
        for used in engine.converted:
            print(f"  {share_of_peak(flop_an_image(engine, used), first / len(files), peaks)}")
    if engine.is_transformer:
        seconds, work = race.ours(race.embedder()[0], "int8")
        row(work, _IN_TORCH, seconds, race.seconds_in_torch, 1.8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=["dinov2-small", "resnet50"])
    parser.add_argument("--images", type=int, default=1000)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    for name in options.backbones:
        measure(name, spread_out(DATA / "cxr-kermany", options.images))


if __name__ == "__main__":
    main()
