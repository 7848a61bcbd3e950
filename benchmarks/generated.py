"""Synthetic studies of any size, made by the real pipeline from generated features."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uqcore.data.images.decoding import as_jpeg
from uqcore.data.images.hashes import content_hash
from uqcore.data.readers.synthetic import synthetic_source
from uqcore.data.source import Source, labelled_source
from uqcore.data.splits import with_roles
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.fit import fit_study
from uqcore.store.cache import StudyFile
from uqcore.store.records import Origin
from uqcore.store.shards import ROWS_PER_SHARD
from uqcore.store.study_file import read_study
from uqcore.study.external.shift import VALIDATION

IMAGES_PER_PATIENT = 20


def generated_source(
    splits: dict[str, int], classes: int, per_patient: int = IMAGES_PER_PATIENT
) -> Source:
    numbers = np.arange(sum(splits.values()))
    patients = numbers // per_patient
    rows = pd.DataFrame(
        {
            "image": [f"tile-{n:07d}.jpg" for n in numbers.tolist()],
            "label": [
                f"Generated carcinoma of type {k + 1}" for k in (patients % classes).tolist()
            ],
            "patient": patients.astype(str),
            "split": np.repeat(list(splits), list(splits.values())),
        }
    )
    source = labelled_source("generated", rows, None)
    cases = source.cases.assign(
        hash=[content_hash(name.encode()) for name in source.cases["image"]]
    )
    return with_roles(replace(source, cases=cases, synthetic=True, modality="histology"), 0)


def add_thumbnails(source: Source, context: RunContext) -> None:
    """One noisy tile for all, so that each weighs what a real thumbnail does."""
    drawn = synthetic_source("histology", 30)
    assert drawn.pixels is not None
    picture = next(drawn.pixels.loaders(drawn.cases["image"].tolist()))(None).image
    thumbnail = as_jpeg(picture.resize((256, 256)).effect_spread(6))
    with context.cache.thumbnails(source.name).writer() as put:
        for content in source.cases["hash"]:
            put(content, thumbnail, "")


def generated_features(
    source: Source, name: str, width: int, signal: float, context: RunContext
) -> Features:
    rng = np.random.default_rng(list(name.encode()))
    centres = rng.standard_normal((len(source.classes), width), np.float32) * signal / width**0.5
    shards = context.cache.embeddings(source.name, name, "fp32")
    for start in range(0, len(source.cases), ROWS_PER_SHARD):
        part = source.cases.iloc[start : start + ROWS_PER_SHARD]
        vectors = rng.standard_normal((len(part), width), np.float32)
        vectors += centres[[labels[0] for labels in part["labels"]]]
        shards.add(part["hash"].tolist(), [row.tobytes() for row in vectors], [""] * len(part))
    return Features(name, name, shards)


def stored(source: Source, features: Features, context: RunContext) -> StudyFile:
    return context.cache.save(fit_study(source, features, context))


def store_as_validation(file: StudyFile, context: RunContext) -> None:
    """Its test half stands in for another site, so that New hospital has something to draw."""
    study, home = read_study(file.path), file.info
    origin: Origin = {
        "kind": VALIDATION,
        "study": home.dataset,
        "created": home.created,
        "site": "elsewhere",
        "local": 100,
    }
    info = replace(home, dataset=f"{home.dataset} at elsewhere", origin=origin)
    context.cache.save(replace(study, info=info))
