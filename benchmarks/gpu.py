"""A folder of JPEGs to cached embeddings on a GPU, with a ViT-L/16 of random weights.

`--smoke` runs every step with a tiny model on the CPU. Its figures mean nothing.
"""

import argparse
import warnings
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.torch
import torch

from benchmarks.measuring import row, timed
from benchmarks.timm_loops import by_uqcore, copies, spread_out, timm_loop
from uqcore.backbones.embedding.devices import choose_devices
from uqcore.backbones.embedding.network_engine import NetworkEngine
from uqcore.backbones.embedding.precision import Mode, min_cosine
from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import Model
from uqcore.backbones.record import Backbone, Preprocessing
from uqcore.data.images.decoding import read_image
from uqcore.data.parallel import usable_cores
from uqcore.pipeline.embedding.embedder import Embedder

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/histo-ebhi"
USUAL_LOOP_IMAGES = 10_000
"""It would take minutes over them all, so its time is scaled from these."""
LARGE = Backbone("ViT-L/16", "vit_large_patch16_224")
TINY = Backbone("tiny", "vit_tiny_patch16_224", {"img_size": 32, "depth": 1}, Preprocessing(32, 32))


def model_alone(engine: NetworkEngine, files: list[Path], precision: str) -> float:
    """Seconds for as many images, already on the device, in the form that the run ended with."""
    recipe, size = engine.backbone.preprocessing, engine.batch_size
    pixels = [model_input(read_image(file), recipe) for file in islice(cycle(files), size)]
    batch = torch.from_numpy(np.stack(pixels)).to(engine.device)

    def passes() -> None:
        *_, last = (engine.embed(batch, precision) for _ in range(0, len(files), size))
        last.cpu()

    return timed(passes)[0]


def measure(backbone: Backbone, device: torch.device, files: list[Path], scratch: Path) -> None:
    torch.manual_seed(0)
    network, weights = build(backbone), scratch / "random.safetensors"
    safetensors.torch.save_model(network, str(weights))
    network, recipe = network.to(device), backbone.preprocessing
    embedder = Embedder(Model(backbone, weights, "random"), device.type)
    [engine] = embedder.engines  # Both models are loaded before the clock starts.
    assert isinstance(engine, NetworkEngine)
    for half in (False, True):  # Whoever went first would pay for starting the GPU's libraries.
        timm_loop(network, recipe, files[:64], device, workers=0, half=half)

    seconds, embedded = timed(lambda: by_uqcore(embedder, files, scratch / "cache"))
    alone = model_alone(engine, files, Mode.from_name(embedded.mode).precision)
    first = files[:USUAL_LOOP_IMAGES]
    usual, expected = timed(lambda: timm_loop(network, recipe, first, device))
    usual *= len(files) / len(first)
    careful, halved = timed(
        lambda: timm_loop(network, recipe, files, device, usable_cores(), 256, half=True)
    )
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    work = f"{len(files):,} JPEGs to embeddings, {name}, {backbone.name}"
    row(f"{work} ({embedded.agreement(expected)})", "the usual timm loop", seconds, usual, 6)
    cosine = min_cosine(halved[: len(first)], expected)
    row(work, f"a careful loop (cosine {cosine:.5f})", seconds, careful, 1.3)
    row(work, "our model alone", seconds, alone, 0.85)


def main(arguments: Sequence[str] | None = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, default=FOLDER, help="JPEGs to make copies of")
    parser.add_argument("--smoke", action="store_true")
    options = parser.parse_args(arguments)
    [device] = choose_devices("cpu" if options.smoke else "auto")
    if device.type == "cpu" and not options.smoke:
        print("The three GPU rows: not measured, as there is no GPU here.")
        return
    warnings.filterwarnings("ignore", "This DataLoader will create")
    with TemporaryDirectory() as scratch:
        count = 48 if options.smoke else options.images
        files = copies(spread_out(options.folder, min(count, 2000)), count, Path(scratch))
        measure(TINY if options.smoke else LARGE, device, files, Path(scratch))


if __name__ == "__main__":
    main(None)
