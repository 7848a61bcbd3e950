"""A folder to cached embeddings on the CPU with dinov2-small, beside the usual timm loop."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.measuring import row, timed
from benchmarks.timm_loops import by_uqcore, spread_out, timm_loop
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.loading.network import load
from uqcore.backbones.loading.weights import find_model
from uqcore.pipeline.embedding.embedder import Embedder

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/cxr-kermany"


def main(images: int = 640) -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    files, model = spread_out(FOLDER, images), find_model(BACKBONES["dinov2-small"])
    assert model.file
    network, embedder = load(model.backbone, model.file), Embedder(model, "cpu")
    [engine] = embedder.engines  # Both models are loaded before the clock starts.
    recipe, cpu = model.backbone.preprocessing, torch.device("cpu")
    peer, expected = timed(lambda: timm_loop(network, recipe, files, cpu))
    with TemporaryDirectory() as cache:
        seconds, embedded = timed(lambda: by_uqcore(embedder, files, Path(cache)))
        work = (
            f"{len(files)} JPEGs to embeddings, CPU, dinov2-small ({embedded.agreement(expected)})"
        )
    row(work, "the usual timm loop", seconds, peer, 2 if engine.half_precisions else 1)


if __name__ == "__main__":
    main()
