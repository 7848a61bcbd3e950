"""A 12-megapixel photograph to a model's input, beside Pillow at full size."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import row, timed
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.embedding.engines import choose_mode, start_engines
from uqcore.backbones.embedding.precision import REDUCTIONS, Mode, min_cosine
from uqcore.backbones.embedding.preprocess import Bytes, model_input
from uqcore.backbones.loading.weights import find_model
from uqcore.data.images.decoding import decode

FILE = Path(__file__).resolve().parents[2] / "shared/data/uploads/IDRiD_test_001_fullsize.jpg"
BACKBONE = BACKBONES["dinov2-small"]
RECIPE = BACKBONE.preprocessing


def by_pillow() -> Bytes:
    image = Image.open(FILE).convert("RGB")
    width, height = (RECIPE.resize * side // min(image.size) for side in image.size)
    left, top = (width - RECIPE.crop) // 2, (height - RECIPE.crop) // 2
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(image.crop((left, top, left + RECIPE.crop, top + RECIPE.crop)))


def by_uqcore(reduction: int) -> Bytes:
    min_side = Mode(reduced_jpeg=reduction).min_side(RECIPE)
    return model_input(decode(FILE.read_bytes(), min_side).image, RECIPE)


def main() -> None:
    """One row for each reduced size, since a run takes the smallest that its backbone bears."""
    peer, expected = timed(by_pillow, 10)
    runs = {reduction: timed(partial(by_uqcore, reduction), 10) for reduction in REDUCTIONS}
    [engine] = start_engines(find_model(BACKBONE), "cpu")
    chosen = choose_mode(engine, {key: np.stack([pixels]) for key, (_, pixels) in runs.items()})
    for reduction in REDUCTIONS[:-1]:
        seconds, reduced = runs[reduction]
        if (difference := abs(reduced - expected.astype(int)).mean()) > 1:
            raise SystemExit(f"The pixels disagree, by {difference:.2f} levels on average.")
        vectors = engine.start(np.stack([reduced, expected]), "fp32")()
        side = Mode(reduced_jpeg=reduction).min_side(RECIPE)
        facts = f"{BACKBONE.name} cosine {min_cosine(vectors[:1], vectors[1:]):.5f}"
        if reduction == chosen.reduced_jpeg:
            facts += ", its choice"
        work = f"12 megapixels decoded to {side} pixels or more and resized ({facts})"
        row(work, "Pillow at full size", seconds, peer, 5)


if __name__ == "__main__":
    main()
