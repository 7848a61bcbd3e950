"""`--group-duplicates`: finding the copies of each picture before the cases get their roles."""

from dataclasses import replace
from functools import partial

import numpy as np

from uqcore.data.source import Source
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.imports.thumbnails import store_thumbnails
from uqcore.stats.audit.duplicates import copy_sets, in_a_crowd
from uqcore.study.audit.inputs import Miniatures


def with_near_duplicates(source: Source, context: RunContext) -> Source:
    """If the run asks for it, the source with `copy_of`: one hash for each set of copies.

    It compares the cache's thumbnails, so every backbone and the audit find the same sets.
    """
    if not context.config.group_duplicates or context.config.dry_run:
        return source
    if source.pixels is None:
        summary = "Copies of one picture cannot be kept together, as there are no pictures"
        return source.warn(Notice("no-pictures-to-group", summary))
    store_thumbnails(source, context, names_unreadable=False)  # The embedding names them.
    context.reporter.progress(f"Looking for copies in {source.name}")
    cases = source.cases
    contents = cases["hash"].factorize(sort=True)[0]
    miniatures = Miniatures.of(context.cache.thumbnails(source.name), cases["hash"].tolist())
    search = partial(copy_sets, miniatures.pixels, contents)
    sets = context.on_device(search, "the search for copies", len(cases))
    crowded = in_a_crowd(sets, contents)
    copy_of = cases["hash"].groupby(sets).transform("min").mask(crowded, cases["hash"])
    note = "No picture was saved twice in different bytes."
    if pictures := copy_of[copy_of != cases["hash"]].nunique():
        which = "one picture" if pictures == 1 else f"{pictures:,} pictures"
        note = f"The near-duplicates of {which} were kept together."
    source = replace(source, cases=cases.assign(copy_of=copy_of))
    if crowded.any():
        summary = f"{np.sum(crowded):,} images look too alike to tell which are copies"
        remedy = "They were not kept together. If they are of one recording, give them one id."
        source = source.warn(Notice.naming("look-alikes", summary, cases["image"][crowded], remedy))
    return replace(source, notes=(*source.notes, note)) if pictures or not crowded.any() else source
