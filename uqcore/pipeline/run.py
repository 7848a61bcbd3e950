"""`uqcore.run`: from a source to its stored studies."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from uqcore.backbones.catalogue import BACKBONES, DEFAULT_BACKBONE
from uqcore.data.columns import ColumnFlags
from uqcore.data.reading import ReadOptions
from uqcore.errors import unknown
from uqcore.pipeline.reading import open_source
from uqcore.pipeline.reporter import Reporter, Terminal
from uqcore.pipeline.settings import Settings
from uqcore.pipeline.studies import DatasetRun
from uqcore.store.cache import Cache
from uqcore.study import Study

FilePath = str | os.PathLike[str]


def run(
    source: FilePath,
    *,
    name: str | None = None,
    modality: str | None = None,
    labels: FilePath | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    patient_column: str | None = None,
    split_column: str | None = None,
    order: Sequence[str] = (),
    per_image: bool = False,
    backbone: str | Sequence[str] = (),
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    replace: bool = False,
    cache: FilePath | None = None,
    progress: bool | Reporter = True,
) -> list[Study]:
    """Embeds, fits and stores a study for each backbone. The arguments are `uqcore run`'s flags."""
    names = list(dict.fromkeys([backbone] if isinstance(backbone, str) else backbone))
    flags = {
        "name": name,
        "modality": modality,
        "labels": labels,
        "image-column": image_column,
        "label-column": label_column,
        "patient-column": patient_column,
        "split-column": split_column,
        "order": ",".join(order),
        "per-image": per_image,
        "limit": limit,
        "seed": seed,
        "precision": precision if precision != "auto" else None,
    }
    settings = Settings(
        Cache.at(cache),
        reporter_for(progress),
        per_image=per_image,
        limit=limit,
        seed=seed,
        device=device,
        precision=precision,
        replace=replace,
        command=command_line(["run", os.fspath(source)], flags),
    )
    columns = ColumnFlags(image_column, label_column, patient_column, split_column)
    options = ReadOptions(Path(labels) if labels else None, columns, tuple(order))
    for each in names:
        if each not in BACKBONES:
            raise unknown("backbone", each, BACKBONES)
    backbones = [BACKBONES[each] for each in names or [DEFAULT_BACKBONE]]
    with settings.reporter:
        opened = open_source(source, settings, options, name, modality)
        files = DatasetRun(opened, settings).under_each(backbones)
    return [Study(settings.cache, file) for file in files]


def reporter_for(progress: bool | Reporter) -> Reporter:
    return progress if isinstance(progress, Reporter) else Terminal() if progress else Reporter()


def command_line(words: Sequence[str], flags: Mapping[str, object]) -> str:
    given = ["uqcore", *words]
    for flag, value in flags.items():
        if value:
            given += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    return shlex.join(given)
