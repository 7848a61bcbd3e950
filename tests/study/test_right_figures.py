"""Units, named classes and ranges, on studies of simulated outputs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import uqcore
from uqcore.present.pages.compare import comparison_table
from uqcore.present.view import View, with_distinct_colours
from uqcore.stats.conformal.resampling import Spread
from uqcore.stats.metrics.reliability import equal_count_ece
from uqcore.study import SetOptions
from uqcore.study.partition import unit_codes


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("two-classes"), np.random.default_rng(0)
    ill = rng.random(400) < 0.85
    table = {"logit_Cancer": rng.normal(2.0 * ill - 1), "logit_Normal": 0.0}
    table |= {"image": np.arange(400), "label": np.where(ill, "Cancer", "Normal")}
    pd.DataFrame(table).to_csv(folder / "outputs.csv", index=False)
    options = {"outputs": "logits", "unseen": True, "progress": False}
    return uqcore.run(folder / "outputs.csv", cache=folder / "cache", **options)[0]


@pytest.mark.parametrize(("asked", "named"), [(None, "Normal"), ("cancer", "Cancer")])
def test_auprc_names_its_class_and_follows_the_choice(study, asked, named):
    row, cases = study.report("none", positive=asked), study.export("none").dropna()
    expected = average_precision_score(cases["label"] == named, cases[f"probability:{named}"])
    low, high = row["intervals"]["auprc"]
    assert (row["positive"], row["metrics"]["auprc"]) == (named, pytest.approx(expected))
    assert low < expected < high
    views = [View(study, head, SetOptions(positive=asked), 0.1) for head in study.calibrations]
    table = comparison_table(views).query("figure == 'auprc'")
    assert table["remark"].str.startswith(f"Of {named}.").all()
    assert table["value"].tolist() == pytest.approx([expected] * len(views))


def test_a_positive_class_is_no_guarantee_and_must_exist(study):
    assert study.report(positive="Cancer")["without_guarantee"] is None
    with pytest.raises(uqcore.UserError, match="Cancer, Normal"):
        study.report(positive="ill")


def test_an_unclear_verdict_says_how_many_would_tell(study):
    table = comparison_table([View(study, head, alpha=0.1) for head in study.calibrations])
    unclear = table["verdict"] == "too few cases to tell"
    assert unclear.any()
    assert table["remark"].str.contains(r"About [\d,]+ held-out images would").equals(unclear)


def test_two_calibrations_of_one_backbone_get_two_colours(study):
    views = [View(study, head) for head in study.calibrations * 2]
    colours = [view.colour for view in with_distinct_colours(views)]
    assert colours[0] == views[0].colour and len(set(colours)) == len(views)


def test_identical_images_are_one_unit():
    cases = pd.DataFrame({"hash": list("aabcd"), "patient": ["", "", "", "p", "p"]})
    cases["group"] = [7, 7, 3, 5, 5]
    assert unit_codes(cases, per_image=False).tolist() == [0, 0, 1, 2, 2]
    assert unit_codes(cases, per_image=True).tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_a_calibrated_models_ece_lies_inside_its_interval(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.5, 1, 200)
    labels = (rng.random(200) < confidence).astype(int)
    logits = np.log([1 - confidence, confidence]).T
    low, high = uqcore.bootstrap(logits, labels, resamples=200)["ece"]
    assert low < uqcore.evaluate(logits, labels)["ece"] < high
    value, low, high = equal_count_ece(confidence, labels == 1, np.arange(200), seed)
    assert low < value < high


def test_a_mean_over_draws_lies_inside_its_range():
    spread = Spread.of(np.append(np.ones(199), 0.8)[:, None])
    assert spread.low <= spread.mean < spread.high == 1
