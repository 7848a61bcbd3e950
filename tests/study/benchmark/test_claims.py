from dataclasses import replace

import numpy as np
import pytest

from tests.store.builders import INFO
from uqcore.backbones.record import Backbone
from uqcore.stats.inference.intervals import Estimate
from uqcore.study.benchmark.claims import CLAIMS
from uqcore.study.benchmark.published import published
from uqcore.study.benchmark.scores import Entry, HeadScores, Score, mean_of

HEADS = ("none", "temperature", "label-smoothing", "weight-decay")


def entry(name, domain, ece, size, accuracy=0.8, noise=0.002, dataset="eyes", units=1000):
    """`ece` and `size` are before and after calibration."""
    rng, heads = np.random.default_rng(list(name.encode())), {}
    for head in HEADS:
        values = {"ece": ece[head != "none"], "accuracy": accuracy}
        sizes = np.full(1, size[head != "none"])
        heads[head] = HeadScores(
            {
                key: Score(key, value, rng.normal(value, noise, 200))
                for key, value in values.items()
            },
            {"set_size": Estimate(sizes, sizes, sizes)},
            {"set_size": rng.normal(sizes, 5 * noise, (200, 1))},
            dict.fromkeys(("ece", "accuracy", "set_size"), units),
        )
    model = Backbone(name, "resnet18", domain=domain)
    return Entry(replace(INFO, dataset=dataset, backbone=name, model=model), heads)


def outcomes(*entries):
    return [claim.test(entries, claim.heads[0], 0).outcome for claim in CLAIMS]


def test_results_like_the_papers_agree():
    domain = entry("eye", "fundus", (0.10, 0.03), (1.5, 1.5), accuracy=0.9)
    general = entry("any", "general", (0.25, 0.12), (2.5, 2.5))
    assert outcomes(domain, general) == outcomes(general, domain) == ["agree"] * 5


def test_opposite_results_disagree():
    domain = entry("eye", "fundus", (0.25, 0.03), (3.0, 2.4), accuracy=0.9)
    general = entry("any", "general", (0.10, 0.03), (2.0, 1.5))
    assert outcomes(domain, general) == ["disagree"] * 5


@pytest.mark.parametrize(
    "first",
    [
        entry("noisy", "fundus", (0.1, 0.1), (1.5, 1.5), noise=0.5),
        entry("six patients", "fundus", (0.1, 0.1), (2.2, 2.2), units=6),
        entry("another modality", "histology", (0.1, 0.1), (1.5, 1.5)),
        entry("another data set", "fundus", (0.1, 0.1), (1.5, 1.5), dataset="other"),
    ],
)
def test_without_a_clear_pair_there_are_too_few(first):
    found = outcomes(first, entry("any", "general", (0.25, 0.25), (2.5, 2.5)))
    assert found[0] == found[2] == "too few"


def test_pairs_that_point_both_ways_are_mixed():
    eces = {"good": 0.05, "bad": 0.4}
    domain = [entry(name, "fundus", (ece, ece), (2, 2)) for name, ece in eces.items()]
    assert outcomes(*domain, entry("any", "general", (0.2, 0.2), (2, 2)))[0] == "mixed"


def test_a_backbone_that_saw_the_data_is_flagged_at_any_image_size():
    model = replace(INFO.model, has_seen=("chestmnist",))
    info = replace(INFO, model=model, known_as="chestmnist_224")
    assert Entry(info, {}).saw_the_data
    assert not Entry(replace(info, known_as="idrid"), {}).saw_the_data


def test_the_flag_follows_what_the_catalogue_has_learnt_since_the_run():
    info = replace(INFO, backbone="phikon-v2", known_as="tcga-ut")
    assert Entry(info, {}).saw_the_data


def test_a_mean_of_four_independent_sets_has_half_the_range():
    rng = np.random.default_rng(0)
    value, low, high = mean_of([Score("mcc", k, rng.normal(k, 1, 4000)) for k in range(4)]).interval
    assert (value, high - low) == pytest.approx((1.5, 1.96), abs=0.1)


def test_a_mean_ece_lies_inside_its_interval():
    inflated = np.random.default_rng(0).normal(0.12, 0.01, 1000)
    value, low, high = mean_of([Score("ece", 0.085, inflated)] * 2).interval
    assert low < value < high


def test_published_figures_are_fractions_under_our_names():
    from uqcore.backbones.catalogue import BACKBONES
    from uqcore.data.datasets.catalogue import DATASETS

    table = published()
    assert set(table["backbone"]) <= set(BACKBONES)
    assert set(table["dataset"]) <= set(DATASETS)
    assert table.query("metric not in ('nll', 'brier')")["value"].between(0, 1).all()
