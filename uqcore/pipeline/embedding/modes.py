"""Choosing each backbone's mode. Backbones that share a pass agree on the size of its decoding."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uqcore.backbones.embedding.engines import choose_mode
from uqcore.backbones.embedding.precision import MIN_COSINE, REDUCTIONS, Mode
from uqcore.backbones.loading.weights import Model
from uqcore.data.slides.files import SlideFiles
from uqcore.data.source import Pixels
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.embedder import Embedder, sample_of
from uqcore.pipeline.embedding.reading import readable_samples


def settled_mode(
    model: Model, pixels: Pixels, distinct: pd.DataFrame, context: RunContext
) -> Mode | None:
    """The precision that was asked for, else the mode most cached. None leaves it to a trial."""
    if not model.is_network:
        return Mode()
    if context.config.precision != "auto":
        return Mode(context.config.precision)
    if model.backbone.is_module or model.backbone.head_classes:
        return Mode()  # No shortcut, so that the study's numbers are the model's own.
    hashes = distinct["hash"].tolist()
    if isinstance(pixels, SlideFiles):
        everywhere = context.cache.tiles_anywhere(model.key, "*")
        lacking = [(len(tiles.missing(hashes)), tiles.folder.parent.name) for tiles in everywhere]
    else:
        shards = context.cache.embeddings_anywhere(model.key)
        lacking = [(len(each.missing(hashes)), each.folder.name) for each in shards]
    lacking = [each for each in lacking if each[1] != "int8"]  # It is only taken on request.
    return Mode.from_name(min(lacking)[1]) if lacking and min(lacking)[0] < len(hashes) else None


def quickest_modes(
    embedders: Sequence[Embedder], pixels: Pixels, images: Sequence[str], others: Sequence[Mode]
) -> list[Mode]:
    """Each backbone's quickest mode, at a size of decoding that suits them all and the `others`.

    A picture that is decoded large and then shrunk is not the one decoded small: their embeddings
    fall to a cosine of 0.998. So all take the largest, and their uploads will too.
    """
    if len(embedders) == 1 and not others:
        return [embedders[0].quickest_mode(pixels, images)]
    recipes = [embedder.model.backbone.preprocessing for embedder in embedders]
    sampled = readable_samples(recipes, pixels.loaders(sample_of(images)))
    if not sampled:
        return [Mode()] * len(embedders)
    inputs = [np.stack([each.inputs for each in one], axis=1) for one in zip(*sampled, strict=True)]
    shared = [
        step
        for step in range(len(REDUCTIONS))
        if all(len({each.sizes[step] for each in image}) == 1 for image in sampled)
    ]
    modes: dict[int, Mode] = {}
    while True:
        needed = max((_step(mode) for mode in (*others, *modes.values())), default=0)
        step = min(step for step in shared if step >= needed)
        behind = [n for n in range(len(embedders)) if n not in modes or _step(modes[n]) < step]
        if not behind:
            return [modes[n] for n in range(len(embedders))]
        offered = {name: inputs[behind[0]][max(at, step)] for at, name in enumerate(REDUCTIONS)}
        engines, size = embedders[behind[0]].engines, embedders[behind[0]].dataset_size
        modes[behind[0]] = choose_mode(engines[0], offered, size // len(engines))


def check_int8(embedder: Embedder, pixels: Pixels, images: list[str], context: RunContext) -> None:
    """Says how far int8 moves the embeddings of a sample, or refuses it."""
    name = embedder.model.backbone.name
    context.reporter.progress(f"Loading {name}")
    if cosine := embedder.quickest_mode(pixels, images, int8=True).cosine:
        context.reporter.note(
            f"{name} in int8: on a sample of the images, the least cosine to fp32 is {cosine:.4f}. "
            f"--precision auto aims at {MIN_COSINE}."
        )


def _step(mode: Mode) -> int:
    return REDUCTIONS.index(mode.reduced_jpeg)
