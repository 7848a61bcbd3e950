"""The poolings on CONSTRUCTED bags of real EBHI tiles, of which one in twenty is cancer.

No such slides exist: a bag mixes the tiles of many cases. The cases are split first, so that no
case has tiles in bags of two splits.
"""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import uqcore
from benchmarks.image_sets import DATA
from uqcore.data.bags import as_bags
from uqcore.data.images.hashes import content_hash
from uqcore.data.source import Source
from uqcore.data.splits import with_roles
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.bags import store_bags
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.fit import fit_study
from uqcore.stats.ood.neighbours import Vectors
from uqcore.stats.pooling import POOLINGS
from uqcore.store.cache import Cache
from uqcore.store.records import POOL
from uqcore.store.study_file import read_study
from uqcore.store.tiles import Tiles

DATASET, BACKBONE = "histo-ebhi", "dinov2-small"
CANCER, LEFT_OUT = "Adenocarcinoma", "High-grade IN"
"""Pathologists themselves disagree on which side of cancer the high grade lies."""
BAGS = {"train": 200, "val": 60, "test": 200}
SHARES_OF_CASES = (0.5, 0.2, 0.3)
SIZE, CANCER_TILES, SEEDS = 20, 1, range(5)


def real_tiles() -> tuple[pd.DataFrame, Vectors]:
    """The tiles, with their `group` and `cancer`, and their embeddings from the usual cache."""
    cache = Cache.at(None)
    stored = [file for file in cache.readable(DATASET)[0] if file.backbone == BACKBONE]
    if not stored:
        uqcore.run(
            DATA / DATASET / "cases.csv", name=DATASET, patient_column="case_id", backbone=BACKBONE
        )
        return real_tiles()
    study = read_study(stored[0].path)
    labels = np.array(study.info.classes)[study.truth.argmax(axis=1)]
    tiles = study.cases.assign(cancer=labels == CANCER)[labels != LEFT_OUT]
    shards = cache.embeddings(DATASET, study.info.embedding_key, study.info.mode)
    return tiles, shards.vectors(tiles["hash"].tolist())


def constructed(tiles: pd.DataFrame, vectors: Vectors, seed: int, cache: Cache) -> Source:
    """Bags of `SIZE` tiles, stored in the cache. Every other one has cancer."""
    rng, cancer, rows = np.random.default_rng(seed), tiles["cancer"].to_numpy(), []
    groups, names = pd.factorize(tiles["group"])
    splits = rng.choice(list(BAGS), len(names), p=SHARES_OF_CASES)[groups]
    for split, count in BAGS.items():
        for number in range(count):
            ill = number % 2
            counts = {True: ill * CANCER_TILES, False: SIZE - ill * CANCER_TILES}
            chosen = [
                rng.choice(np.flatnonzero((splits == split) & (cancer == kind)), wanted)
                for kind, wanted in counts.items()
            ]
            bag = vectors[np.concatenate(chosen)]
            rows.append((f"{split}{number}", content_hash(bag.tobytes()), split, (ill,), ""))
            cache.tiles("constructed", BACKBONE, "fp32").add(rows[-1][1], Tiles(bag))
    cases = pd.DataFrame(rows, columns=["image", "hash", "split", "labels", "patient"])
    classes = ("no cancer", "cancer")
    files = Source(
        name="constructed",
        classes=classes,
        cases=cases,
        columns=cases[[]],
        pixels=None,
        tiled="features",
    )
    return with_roles(as_bags(files, None), seed)


def held_out_auroc(source: Source, pooling: str, seed: int, cache: Cache) -> float:
    """Under the calibration that did best on the tuning bags."""
    context = RunContext(cache, config=RunConfig("", pooling=pooling, seed=seed))
    features = Features(BACKBONE, BACKBONE, cache.embeddings(source.name, BACKBONE, "fp32"))
    store_bags(source, features, context)
    study = fit_study(source, features, context)
    head = study.heads[min(study.heads, key=study.info.tune_nll.__getitem__)]
    ill = study.truth[study.cases["role"].isin(POOL), 1]
    return float(roc_auc_score(ill, head.log_probabilities @ [-1, 1]))


def main() -> None:
    tiles, vectors = real_tiles()
    results = []
    for seed in SEEDS:
        with TemporaryDirectory() as folder:
            cache = Cache.at(folder)
            source = constructed(tiles, vectors, seed, cache)
            results.append({name: held_out_auroc(source, name, seed, cache) for name in POOLINGS})
    aurocs = pd.DataFrame(results)
    for name, each in aurocs.items():
        print(
            f"Constructed bags of {SIZE} tiles, {name}: AUROC {each.mean():.3f} "
            f"({each.min():.3f} to {each.max():.3f})"
        )
    wins = (aurocs["attention"] > aurocs["mean"]).sum()
    print(f"Attention beats the mean in {wins} of {len(SEEDS)} splits", flush=True)


if __name__ == "__main__":
    main()
