"""Making sure that the cache holds an embedding, a thumbnail and the file facts of every case."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import Model
from uqcore.backbones.record import Backbone
from uqcore.data.source import Source
from uqcore.errors import listing
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.embedder import Embedder, Stores
from uqcore.pipeline.embedding.modes import check_int8, quickest_modes, settled_mode
from uqcore.pipeline.embedding.one_pass import Feed, one_pass
from uqcore.pipeline.training.preparation import check_unreadable_share, decoding_notices
from uqcore.stats.linear import Linear
from uqcore.store.shards import Shards
from uqcore.store.tiles import TileFiles

_USUAL_TILES, _TILES_WORTH_A_BAR = 5000, 1000
"""Of one slide. The first only decides whether compiling or converting the network would repay."""


@dataclass(frozen=True)
class Features:
    """Where a study's inputs are, and what made them."""

    backbone: str
    key: str
    shards: Shards | None = None
    model: Backbone | None = None
    weights_hash: str = ""
    mode: str = "fp32"
    unreadable: dict[str, str] = field(default_factory=dict)
    notes: tuple[Notice, ...] = ()
    kept_head: Linear | None = None
    """The model's own classifier, in the order of the source's classes, if no probe is fitted."""


def embed_source(
    source: Source, embedder: Embedder, context: RunContext, mode: Mode | None = None
) -> Features:
    """Embeds the source's images that the cache lacks. `mode` overrides the precision."""
    return embed_together(source, [embedder], context, [mode])[0]


def embed_together(
    source: Source, embedders: Sequence[Embedder], context: RunContext, modes: Sequence[Mode | None]
) -> list[Features]:
    """As `embed_source` for each backbone, in one pass. Slides and clusters take one at a time."""
    cache, reporter = context.cache, context.reporter
    distinct = source.cases.drop_duplicates("hash")[["image", "hash"]]
    hashes = distinct["hash"].tolist()
    feeds, damaged = _feeds(source, distinct, embedders, modes, context)
    thumbnails, facts = cache.thumbnails(source.name), cache.facts(source.name)
    if damaged := damaged + thumbnails.drop_damaged() + facts.drop_damaged():
        reporter.warn(f"Damaged shards in the cache: {damaged}. Their images are read again.")
    thumbnails.adopt(cache.thumbnails_anywhere(), hashes)
    facts.adopt(cache.facts_anywhere(), hashes)
    todo = distinct.assign(
        vector=np.any([feed.lacks for feed in feeds], axis=0),
        thumbnail=distinct["hash"].isin(thumbnails.missing(hashes)),
        facts=distinct["hash"].isin(facts.missing(hashes)),
    )
    wanted = todo[["vector", "thumbnail", "facts"]].any(axis=1).to_numpy()
    todo, feeds = todo[wanted], [feed._replace(lacks=feed.lacks[wanted]) for feed in feeds]
    faults = _fill(source, todo, feeds, len(distinct), context)

    faulty = source.cases[source.cases["hash"].isin(list(faults))]
    unreadable = {image: faults[content] for image, content in faulty[["image", "hash"]].to_numpy()}
    readable, made = ~todo["hash"].isin(list(faults)).to_numpy(), []
    for embedder, mode, vectors, lacks in feeds:
        model = embedder.model
        counts = f"embedded {(lacks & readable).sum()}, {len(distinct) - lacks.sum()} cached"
        runtime = ", under OpenVINO" if embedder.uses_openvino else ""
        reporter.note(f"{model.backbone.name}: {counts} ({mode.name}{runtime}).")
        made.append(
            Features(
                backbone=model.backbone.name,
                key=model.key,
                shards=vectors,
                model=model.backbone,
                weights_hash=model.weights_hash,
                mode=mode.name,
                unreadable=unreadable,
                notes=_reading_notes(distinct, vectors),
            )
        )
    return made


def _feeds(
    source: Source,
    distinct: pd.DataFrame,
    embedders: Sequence[Embedder],
    modes: Sequence[Mode | None],
    context: RunContext,
) -> tuple[list[Feed], int]:
    """Each backbone with its mode and the images that it lacks, and the damaged shards' count."""
    assert source.pixels is not None
    cache, hashes = context.cache, distinct["hash"].tolist()
    damaged: list[int] = []

    def feed(embedder: Embedder, mode: Mode) -> Feed:
        key = embedder.model.key
        vectors = cache.embeddings(source.name, key, mode.name)
        tiles = _tile_files(source, embedder.model, mode, context)
        if tiles:  # First, so that what is taken is checked too.
            tiles.adopt(cache.tiles_anywhere(key, mode.name), hashes)
        damaged.extend(store.drop_damaged() for store in (vectors, tiles) if store)
        vectors.adopt(cache.embeddings_anywhere(key, mode.name), hashes)
        lacks = distinct["hash"].isin((tiles or vectors).missing(hashes))
        return Feed(embedder, mode, vectors, lacks.to_numpy())

    for embedder in embedders:
        embedder.dataset_size = len(distinct) * (_USUAL_TILES if source.tiled else 1)
    feeds = {
        embedder: feed(embedder, settled)
        for embedder, mode in zip(embedders, modes, strict=True)
        if (settled := mode or settled_mode(embedder.model, source.pixels, distinct, context))
    }
    for each in feeds.values():
        if each.mode.precision == context.config.precision == "int8" and each.lacks.any():
            check_int8(each.embedder, source.pixels, distinct["image"].tolist(), context)
    if to_try := [embedder for embedder in embedders if embedder not in feeds]:
        context.reporter.progress(f"Loading {_names(to_try)}")
        others = [each.mode for each in feeds.values() if each.lacks.any()]
        chosen = quickest_modes(to_try, source.pixels, distinct["image"].tolist(), others)
        feeds |= {each: feed(each, mode) for each, mode in zip(to_try, chosen, strict=True)}
    return [feeds[embedder] for embedder in embedders], sum(damaged)


def _fill(
    source: Source, todo: pd.DataFrame, feeds: Sequence[Feed], images: int, context: RunContext
) -> dict[str, str]:
    """Makes what the rows lack, showing progress. Returns why each unreadable hash is so."""
    assert source.pixels is not None
    reporter, task = context.reporter, f"Reading the images of {source.name}"
    if working := [feed.embedder for feed in feeds if feed.lacks.any()]:
        task = f"Embedding {source.name} with {_names(working)}"
    for embedder in working:
        reporter.note(f"{embedder.model.backbone.name} runs on {embedder.describe_devices()}.")
    thumbnails, facts = context.cache.thumbnails(source.name), context.cache.facts(source.name)
    count = 0

    def report_tiles(done: int, total: int) -> None:
        if total >= _TILES_WORTH_A_BAR:
            reporter.progress(f"{task}: the tiles of slide {count + 1} of {len(todo)}", done, total)

    if len(feeds) > 1:
        outcomes = one_pass(source.pixels, todo, feeds, thumbnails, facts)
    else:
        [(embedder, mode, vectors, _)] = feeds
        embedder.report_tiles = report_tiles
        tiles = _tile_files(source, embedder.model, mode, context)
        outcomes = embedder.fill(
            source.pixels, todo, mode, Stores(vectors, thumbnails, facts, tiles)
        )
    names = todo.set_index("hash")["image"]
    faults: dict[str, str] = {}
    named_faults: dict[str, str] = {}
    with closing(outcomes):  # A second attempt must find what this one finished.
        for count, (content, fault) in enumerate(outcomes, 1):
            reporter.progress(task, count, len(todo))
            if fault:
                faults[content] = named_faults[str(names[content])] = fault
                check_unreadable_share(named_faults, images)
    return faults


def _tile_files(source: Source, model: Model, mode: Mode, context: RunContext) -> TileFiles | None:
    return context.cache.tiles(source.name, model.key, mode.name) if source.tiled else None


def _names(embedders: Sequence[Embedder]) -> str:
    return listing(embedder.model.backbone.name for embedder in embedders)


def _reading_notes(distinct: pd.DataFrame, vectors: Shards) -> tuple[Notice, ...]:
    notes = distinct.join(vectors.index()["note"], on="hash").dropna()
    noted = notes[notes["note"] != ""]
    return decoding_notices(dict(zip(noted["image"], noted["note"], strict=True)))
