"""Fitting on bags with each pooling, on synthetic tiles of which a few are a lesion."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from uqcore.data.bags import as_bags
from uqcore.data.images.hashes import content_hash
from uqcore.data.source import Source
from uqcore.data.splits import with_roles
from uqcore.fitting import tile_samples
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.bags import store_bags
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.fit import fit_study
from uqcore.stats.pooling import POOLINGS
from uqcore.store.cache import Cache
from uqcore.store.records import POOL
from uqcore.store.study_file import read_study
from uqcore.store.tiles import Tiles

BAGS, FEATURES, LESION = 160, 8, 2


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """A cache, a source of slides in it, and their tiles. An ill one starts with its lesion."""
    rng, cache = np.random.default_rng(0), Cache.at(tmp_path_factory.mktemp("cache"))
    names, tiles = [f"slide{k}" for k in range(BAGS)], {}
    for k, name in enumerate(names):
        tiles[name] = rng.normal(3, 1, (rng.integers(80, 120), FEATURES)).astype(np.float32)
        tiles[name][: LESION * (k % 2), 0] += 6
        cache.tiles("slides", "key", "fp32").add(content_hash(name.encode()), Tiles(tiles[name]))
    cases = pd.DataFrame({"image": names, "patient": "", "split": ""}).assign(
        hash=[content_hash(name.encode()) for name in names],
        labels=[(k % 2,) for k in range(BAGS)],
    )
    files = Source(
        name="slides",
        classes=("well", "ill"),
        cases=cases,
        columns=cases[[]],
        pixels=None,
        tiled="features",
    )
    return cache, as_bags(files, None), tiles


def fitted(cache, source, pooling):
    """The study, as read back from its file."""
    context = RunContext(cache, config=RunConfig("", device="cpu", pooling=pooling))
    features = Features("synthetic", "key", cache.embeddings("slides", "key", "fp32"))
    store_bags(source, features, context)
    return read_study(cache.save(fit_study(source, features, context)).path)


def held_out_auroc(study):
    ill = study.truth[study.cases["role"].isin(POOL), 1]
    return roc_auc_score(ill, study.heads["none"].log_probabilities[:, 1])


@pytest.mark.parametrize("pooling", POOLINGS)
def test_each_folds_stored_head_scores_its_bags_as_the_fit_did(slides, pooling):
    cache, source, tiles = slides
    study = fitted(cache, with_roles(source, 0, 2), pooling)
    for head in study.heads.values():
        assert {linear.pooling.name for linear in head.linears} == {pooling}
        logits = [
            head.linears[fold].bag_logits(tiles[name])[0]
            for name, fold in study.cases[["image", "fold"]].to_numpy()
        ]
        scored = study.info.task.log_probabilities(np.array(logits))
        np.testing.assert_allclose(scored, head.log_probabilities, atol=1e-4)
    assert (held_out_auroc(study) > 0.95) == (pooling != "mean")


def test_attention_finds_a_lesion_that_a_random_sample_would_mostly_miss(slides, monkeypatch):
    monkeypatch.setattr(tile_samples, "MAX_TILES", 10)
    cache, source, tiles = slides
    study = fitted(cache, with_roles(source, 0), "attention")
    assert held_out_auroc(study) > 0.95
    ill = study.cases["image"][study.cases["role"].isin(POOL) & study.truth[:, 1]]
    linear = study.heads["none"].linear
    telling = [(linear.contributions(tiles[name]) @ [-1, 1]).argmax() for name in ill]
    assert np.mean(np.less(telling, LESION)) > 0.9


@pytest.mark.parametrize("pooling", ["max", "attention"])
def test_held_out_bags_play_no_part_in_the_fit(slides, pooling):
    cache, source, tiles = slides
    source = with_roles(source, 0)
    cases = source.cases
    flipped = [(1 - label,) for (label,) in cases["labels"]]
    labels = cases["labels"].mask(cases["role"].isin(POOL), pd.Series(flipped, cases.index))
    fewer = cases.assign(labels=labels).drop(cases.index[cases["role"] == "test"][:5])
    first, second = (
        fitted(cache, each, pooling).heads["temperature"].linear.contributions(tiles["slide1"])
        for each in (source, replace(source, cases=fewer))
    )
    np.testing.assert_array_equal(first, second)
