"""A report must be what anyone would count from the export."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.pipeline.builders import CLASSES, run_baseline
from uqcore.errors import UserError

RULES = [
    {"method": "lac"},
    {"method": "raps"},
    {"per_class": True},
    {"must_not_miss": {CLASSES[0]: 0.05}},
    {"calibrate_by": "site"},
]


def of_true_label(table, kind):
    return pd.Series([row[f"{kind}:{row['label']}"] for _, row in table.iterrows()], table.index)


@pytest.mark.parametrize("set_options", RULES, ids=str)
def test_a_report_equals_a_recount_of_the_export(study, set_options):
    test = study.export("temperature", **set_options).query("role == 'test'")
    for alpha in (0.1, 0.3):
        report = study.report("temperature", alpha=alpha, halvings=0, **set_options)
        covered = of_true_label(test, "p_value") > alpha
        sizes = (test.filter(like="p_value:") > alpha).sum(axis=1)
        assert report["coverage"] == pytest.approx(covered.groupby(test["patient"]).mean().mean())
        assert report["set_size"] == pytest.approx(sizes.groupby(test["patient"]).mean().mean())
        by_class = covered.groupby([test["label"], test["patient"]]).mean().groupby("label")
        assert report["class_coverage"] == pytest.approx(by_class.mean().to_dict())
        assert report["class_units"] == by_class.size().to_dict()


def test_p_values_follow_from_the_exported_probabilities(study):
    table = study.export("weight-decay")
    calibration = table.query("role == 'calibration'")
    own = of_true_label(calibration, "probability")
    for _, case in table.dropna().iterrows():
        others = calibration["patient"] != case["patient"]
        for name in CLASSES:
            as_bad = own[others] <= case[f"probability:{name}"]
            shares = as_bad.groupby(calibration["patient"]).mean()
            assert case[f"p_value:{name}"] == pytest.approx((1 + shares.sum()) / (len(shares) + 1))


def test_metrics_are_those_of_the_whole_pool(study):
    for head in study.calibrations:
        pool, report = study.export(head).dropna(), study.report(head, halvings=0)
        assert set(pool["role"]) == {"calibration", "test"}
        probabilities = pool.filter(like="probability:").to_numpy()
        labels = pool["label"].map(study.classes.index)
        expected = {
            "accuracy": metrics.accuracy_score(labels, probabilities.argmax(axis=1)),
            "auroc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
            "nll": metrics.log_loss(labels, probabilities),
        }
        assert {name: report["metrics"][name] for name in expected} == pytest.approx(expected)
        assert report["intervals"].keys() == report["metrics"].keys()


def test_per_image_counts_images_and_keeps_the_roles(folder, cache, study):
    per_image = run_baseline(folder, cache, name="per-image", per_image=True)
    table, report = per_image.export(), per_image.report()
    test = table.query("role == 'test'")
    assert table["role"].equals(study.export()["role"])
    assert (report["unit"], report["test_units"]) == ("image", len(test))
    assert report["coverage"] == pytest.approx((of_true_label(test, "p_value") > 0.1).mean())


def test_too_few_patients_give_full_sets_and_the_report_says_so(study):
    report = json.loads(json.dumps(study.report(alpha=0.01), allow_nan=False))
    assert report["set_size"] == len(CLASSES)
    assert {lack["needs"] for lack in report["too_few"].values()} == {99}


def test_the_default_head_has_the_lowest_nll_on_tune(study):
    truth = study.tune.truth
    nll = {h: -np.mean(study.head(h).tune_log_probabilities[truth]) for h in study.calibrations}
    assert nll[study.report()["calibration"]] == pytest.approx(min(nll.values()))


def test_ordinal_sets_need_an_order(study):
    with pytest.raises(UserError, match="--order"):
        study.report(method="ordinal")
