"""The images that lie beside an imported table. They are only shown, so none is needed."""

from dataclasses import replace
from functools import partial

import pandas as pd

from uqcore.data.images.decoding import THUMBNAIL_SIDE, as_jpeg
from uqcore.data.images.hashes import content_hash
from uqcore.data.parallel import in_threads
from uqcore.data.source import Loader, Source
from uqcore.errors import listing
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext


def with_picture_hashes(source: Source, context: RunContext) -> Source:
    """The source with each case's `hash`: its image's if that is at hand, or else its row's."""
    cases = source.cases
    hashes = _row_hashes(source)
    if source.pixels is None or context.config.dry_run:
        return replace(source, cases=cases.assign(hash=hashes))
    context.reporter.progress(f"Reading the images of {source.name}")
    outcomes = in_threads(source.pixels.hashers(cases["image"].tolist()))
    of_files = pd.Series(
        [each if isinstance(each, str) else None for each in outcomes], cases.index
    )
    source = replace(source, cases=cases.assign(hash=of_files.fillna(hashes).astype(str)))
    if (absent := cases["image"][of_files.isna()]).empty:
        return source
    summary = f"{len(absent)} cases have no image to show:"
    return source.warn(Notice.naming("no-picture", summary, absent))


def _row_hashes(source: Source) -> "pd.Series[str]":
    cases = source.cases
    if "occurrence" not in cases:
        return cases["numbers"]
    pairs = zip(cases["numbers"], cases["occurrence"], strict=True)
    return pd.Series(
        [content_hash(f"{numbers} {count}".encode()) for numbers, count in pairs], cases.index
    )


def store_thumbnails(source: Source, context: RunContext, names_unreadable: bool = True) -> None:
    """Stores each image's thumbnail and file facts, where the cache lacks them."""
    if source.pixels is None:
        return
    cache, cases = context.cache, source.cases.drop_duplicates("hash")
    thumbnails, facts = cache.thumbnails(source.name), cache.facts(source.name)
    hashes, lacking = cases["hash"].tolist(), []
    for shards, others in (
        (thumbnails, cache.thumbnails_anywhere()),
        (facts, cache.facts_anywhere()),
    ):
        shards.drop_damaged()
        shards.adopt(others, hashes)
        lacking.append(set(shards.missing(hashes)))
    todo = cases[cases["hash"].isin(set.union(*lacking))]
    work = (partial(_read, load) for load in source.pixels.loaders(todo["image"].tolist()))
    unreadable = []
    with thumbnails.writer() as keep_thumbnail, facts.writer() as keep_facts:
        made = zip(todo["image"], todo["hash"], in_threads(work), strict=True)
        for count, (image, content, values) in enumerate(made, 1):
            context.reporter.progress(f"Making thumbnails of {source.name}", count, len(todo))
            if not isinstance(values, tuple):
                unreadable.append(image)
                continue
            for keep, value, lacks in zip(
                (keep_thumbnail, keep_facts), values, lacking, strict=True
            ):
                if content in lacks:
                    keep(content, value, "")
    if unreadable and names_unreadable:
        context.reporter.note(f"No thumbnail of {listing(unreadable, 3)}. The cases are kept.")


def _read(load: Loader) -> tuple[bytes, bytes]:
    picture = load(THUMBNAIL_SIDE)
    return as_jpeg(picture.image), picture.facts.encoded()
