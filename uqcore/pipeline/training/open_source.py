"""Opening a source under the name and modality that its studies will have."""

import os
from dataclasses import replace

from uqcore.data.modalities import guess_modality, modality_named
from uqcore.data.readers.dispatch import ReadOptions, read_source
from uqcore.data.source import Source
from uqcore.pipeline.config import Settings


def open_source(
    spec: str | os.PathLike[str],
    settings: Settings,
    options: ReadOptions | None = None,
    name: str | None = None,
    modality: str | None = None,
) -> Source:
    def downloaded(done: int, total: int) -> None:
        settings.reporter.progress(f"Downloading {spec} (MB)", done >> 20, total >> 20)

    source = read_source(spec, options or ReadOptions(), settings.cache.downloads, downloaded)
    return named(source, name, modality)


def named(source: Source, name: str | None, modality: str | None) -> Source:
    guessed = source.modality or guess_modality(f"{source.name} {name or ''}")
    return replace(
        source,
        name=source.name if name is None else name.strip(),
        modality=modality_named(modality) if modality else guessed,
    )
