"""A study of imported outputs, validated on another site's."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import uqcore
from uqcore import UserError
from uqcore.cli import main

NAMES = np.array(["benign", "in situ", "malignant"])


def outputs(seed, signal, size=180):
    codes = np.arange(size) % 3
    logits = np.random.default_rng(seed).normal(signal * np.eye(3)[codes])
    table = pd.DataFrame(logits, columns=[f"logit_{name}" for name in NAMES])
    return table.assign(label=NAMES[codes])


HOME, SITE = outputs(0, 2.5), outputs(1, 1.0, 90)


@pytest.fixture
def home(tmp_path):
    HOME.to_csv(tmp_path / "home.csv", index=False)
    options = {"outputs": "logits", "unseen": True, "progress": False}
    return uqcore.run(tmp_path / "home.csv", cache=tmp_path / "cache", **options)[0]


def validate(home, source, **options):
    if isinstance(source, pd.DataFrame):
        source.to_csv(path := home.cache.root.parent / "site.csv", index=False)
        source = path
    options = {"calibration": "none", "cache": home.cache.root, "progress": False} | options
    return uqcore.validate(home.dataset, source, **options)[0]


def expected_coverage(home):
    """By the textbook's split-conformal threshold, from the home calibration cases."""
    cases = home.export("none").query("role == 'calibration'")
    scores = sorted(1 - case[f"probability:{case['label']}"] for _, case in cases.iterrows())
    threshold = scores[int(np.ceil(0.9 * (len(scores) + 1))) - 1]
    true = softmax(SITE.iloc[:, :3].to_numpy(), axis=1)[np.arange(90), np.arange(90) % 3]
    return np.mean(1 - true <= threshold)


def test_the_home_thresholds_are_measured_on_the_sites_outputs(home):
    result = validate(home, SITE, save_as="there")
    unchanged = result.report["unchanged"]
    assert unchanged["coverage"]["value"] == pytest.approx(expected_coverage(home))
    assert (unchanged["units"], unchanged["unfamiliar"]) == (90, None)
    assert isinstance(result.study, uqcore.Study) and result.study.dataset == "home at site"
    assert result.saved.report()["calibration_units"] == 45
    assert validate(result.saved, outputs(2, 1.0, 60)).report["unchanged"]["units"] == 60


def test_the_recorded_command_repeats_it(home, capsys):
    command = validate(home, SITE).study.info.command
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                *shlex.split(command)[1:],
                "--cache",
                str(home.cache.root),
                "--calibration",
                "none",
                "--json",
            ]
        )
    [row] = json.loads(capsys.readouterr().out)
    assert row["unchanged"]["coverage"]["value"] == pytest.approx(expected_coverage(home))


def as_probabilities(table):
    probabilities = softmax(table.iloc[:, :3].to_numpy(), axis=1)
    return pd.DataFrame(probabilities, columns=NAMES).assign(label=table["label"])


RENAMED = SITE.replace({"benign": "zero"})


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (SITE.iloc[::-1, ::-1], {}),
        (as_probabilities(SITE), {"outputs": "probabilities"}),
        (RENAMED, {"map": {"zero": "benign"}}),
        (
            RENAMED.rename(columns={"logit_benign": "logit_zero"}).iloc[:, ::-1],
            {"map": {"zero": "benign"}},
        ),
        (pd.concat([HOME.assign(split="train"), SITE.assign(split="test")]), {}),
    ],
    ids=["reversed", "probabilities", "other labels", "other columns", "train rows"],
)
def test_the_tables_form_does_not_change_the_result(home, table, options):
    coverage = validate(home, table, **options).report["unchanged"]["coverage"]["value"]
    assert coverage == pytest.approx(expected_coverage(home))


def test_the_site_may_be_a_study_of_arrays(home):
    arrays = {"logits": SITE.iloc[:, 2::-1].to_numpy(), "classes": NAMES[::-1], "unseen": True}
    uqcore.from_arrays("east", SITE["label"], cache=home.cache.root, progress=False, **arrays)
    result = validate(home, "east")
    assert result.study.dataset == "home at east"
    assert result.report["unchanged"]["coverage"]["value"] == pytest.approx(expected_coverage(home))


def test_outputs_that_are_equal_by_rounding_are_other_cases(tmp_path):
    rounded = [table.round(0) for table in (HOME, SITE)]
    home = uqcore.from_arrays(
        "home", HOME["label"], logits=rounded[0].iloc[:, :3], unseen=True, cache=tmp_path / "cache"
    )
    assert validate(home, rounded[1]).report["unchanged"]["units"] == 90


def test_the_homes_own_cases_are_left_out(home):
    with pytest.raises(UserError, match="already seen every"):
        validate(home, HOME)
    result = validate(home, pd.concat([HOME, SITE]))
    assert result.report["unchanged"]["units"] == 90
    assert any("Left out 180" in warning for warning in result.study.info.warnings)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (".", {}, "Give a table of its outputs"),
        (SITE, {"unlabelled": True}, "outputs cannot show"),
        (RENAMED, {}, "Pair them with --map THEIRS=OURS.$"),
        (SITE.assign(logit_other=0.5), {}, "outputs for other, which 'home' has no class"),
        (SITE.drop(columns="logit_benign"), {}, "Cannot match"),
        (as_probabilities(SITE), {}, "Give --outputs probabilities"),
    ],
)
def test_a_mistake_is_named(home, source, options, message):
    with pytest.raises(UserError, match=message):
        validate(home, source, **options)


def test_the_validation_has_a_report(home, tmp_path):
    study, page = validate(home, SITE).study, tmp_path / "report.html"
    with pytest.raises(SystemExit, match="0"):
        main(["report", study.dataset, "--html", str(page), "--cache", str(home.cache.root)])
    assert "--outputs logits" in page.read_text() and "uqcore validate home" in page.read_text()


def test_the_first_releases_study_says_its_kind_of_outputs_in_its_command(home):
    home.cache.save(replace(home.stored, info=replace(home.info, config=None)))
    assert validate(home, SITE).report["unchanged"]["units"] == 90
