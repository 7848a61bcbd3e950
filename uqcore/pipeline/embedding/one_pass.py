"""One pass over the images, which decodes each once and feeds it to every backbone."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import psutil

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import Model
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.parallel import MIN_CORES, in_processes, in_threads, usable_cores
from uqcore.data.readers.parquet.pixels import ParquetRows
from uqcore.data.source import Files, Pixels
from uqcore.pipeline.embedding.batches import Batches
from uqcore.pipeline.embedding.reading import Reader, decoded
from uqcore.stats.arrays import Bools
from uqcore.store.shards import Shards

if TYPE_CHECKING:
    from uqcore.pipeline.embedding.embedder import Embedder

MIN_IMAGES_FOR_PROCESSES = 5000
"""Fewer would not repay the second that processes take to start."""
_DECODED_AHEAD = 512
_WEIGHTS_SHARE_OF_MEMORY = 1 / 8
"""A network is held in two forms, and needs room to work."""

T = TypeVar("T")

Outcomes = Generator[tuple[str, str | None]]
"""Each image's hash, with the reason if it is unreadable."""


class Feed(NamedTuple):
    """One backbone's part in a pass."""

    embedder: "Embedder"
    mode: Mode
    vectors: Shards
    lacks: Bools
    """For each image of the pass, whether its vector is wanted."""


def sharing_groups(
    runs: Iterable[T], model_of: Callable[[T], Model], one_at_a_time: bool
) -> Iterator[list[T]]:
    """The runs, in order, in groups whose networks fit in memory together."""
    if one_at_a_time:
        yield from ([run] for run in runs)
        return
    room = _WEIGHTS_SHARE_OF_MEMORY * psutil.virtual_memory().total
    group: list[T] = []
    for run in runs:
        models = [model_of(each) for each in (*group, run)]
        too_large = sum(model.file.stat().st_size for model in models if model.file) > room
        # A second name for the same embeddings should find them cached.
        if group and (too_large or len({model.key for model in models}) < len(models)):
            yield group
            group = []
        group.append(run)
    if group:
        yield group


def one_pass(
    pixels: Pixels, todo: pd.DataFrame, feeds: Sequence[Feed], thumbnails: Shards, facts: Shards
) -> Outcomes:
    """Embeds and stores the rows: `image`, `hash`, and whether it lacks `thumbnail` and `facts`."""
    readers = [Reader.of(feed.embedder.model, feed.mode) for feed in feeds]
    lacks = np.column_stack([feed.lacks for feed in feeds])
    loaders = pixels.loaders(todo["image"].tolist())
    needs = zip(
        loaders, map(np.ndarray.tolist, lacks), todo["thumbnail"], todo["facts"], strict=True
    )
    work = (partial(decoded, readers, *needed) for needed in needs)
    run_all = in_processes if _needs_processes(pixels, len(todo), feeds) else in_threads
    with ExitStack() as stack:
        write_thumbnail, write_facts, *write_vectors = (
            stack.enter_context(shards.writer())
            for shards in (thumbnails, facts, *(feed.vectors for feed in feeds))
        )
        batches = [
            Batches(feed.embedder, feed.mode, write)
            for feed, write in zip(feeds, write_vectors, strict=True)
        ]
        images = stack.enter_context(closing(run_all(work, _DECODED_AHEAD)))
        for image_hash, image in zip(todo["hash"], images, strict=True):
            if isinstance(image, UnreadableImage):
                yield image_hash, str(image)
                continue
            if image.thumbnail:
                write_thumbnail(image_hash, image.thumbnail, "")
            if image.facts:
                write_facts(image_hash, image.facts, "")
            for waiting, model_pixels in zip(batches, image.inputs, strict=True):
                if model_pixels is not None:
                    waiting.add(image_hash, model_pixels, image.note)
            yield image_hash, None
        for waiting in batches:
            waiting.finish()


def _needs_processes(pixels: Pixels, images: int, feeds: Sequence[Feed]) -> bool:
    """Whether to decode in processes: Pillow holds the GIL enough to starve a GPU."""
    if images < MIN_IMAGES_FOR_PROCESSES or usable_cores() < MIN_CORES:
        return False
    if any(feed.embedder.model.transform for feed in feeds):
        return False  # It may be a notebook's function, which cannot be sent.
    networks = [f.embedder for f in feeds if f.embedder.model.is_network and f.lacks.any()]
    can_be_sent = isinstance(pixels, Files | ParquetRows)
    return can_be_sent and all(embedder.engines[0].device != "cpu" for embedder in networks)
