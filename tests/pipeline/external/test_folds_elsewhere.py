"""A study with folds on images that it has not seen: predicted, packed and validated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import uqcore
from tests.pipeline.builders import CLASSES, labelled_folder, run_baseline
from tests.pipeline.hospitals import hospital
from tests.pipeline.new_images import STRIPES
from tests.stats.builders import unit_mean
from uqcore.api.pack import packed
from uqcore.cli.text.validation import print_validations
from uqcore.nouns import IMAGE
from uqcore.pipeline.predictor import NewImage, Predictor
from uqcore.present.pages.new_hospital import new_hospital
from uqcore.present.pages.upload import opinions
from uqcore.present.report.methods import methods
from uqcore.present.view import View
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.stats.conformal.scores import nonconformity
from uqcore.study import SetOptions
from uqcore.study.external.shift import home_file

pytestmark = pytest.mark.filterwarnings("ignore:These images", "ignore:With folds")
FOLDS = 3
RULES = [
    {"method": "raps", "per_class": True},
    {"method": "aps", "must_not_miss": {CLASSES[0]: 0.05}, "confidence": 0.9},
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("folds")


@pytest.fixture(scope="module")
def home(root):
    return run_baseline(labelled_folder(root / "home", patients=60), root / "cache", folds=FOLDS)


@pytest.fixture(scope="module")
def away(root):
    return hospital(root / "away", patients=40)


@pytest.fixture(scope="module")
def validation(root, home, away):
    return validated(root, away, local=20, save_as="local")


def validated(root, *source, **settings):
    [result] = uqcore.validate("tiles", *source, cache=root / "cache", progress=False, **settings)
    return result


def predicted(files, study, **rule):
    predictions = uqcore.predict(files, study, **rule)
    return np.array([list(each.p_values.values()) for each in predictions])


def exported(study, files, role, kind="p_value:", **rule):
    table = study.export(**rule).query("role == @role")
    table = table.set_index(table["image"].str.removeprefix("tiles/"))
    return table.loc[[file.name for file in files]].filter(like=kind).to_numpy()


def first_files(folder):
    return sorted(folder.glob("*.png"))[:3]


@pytest.mark.parametrize("method", ["lac", "raps"])
def test_a_new_image_meets_each_case_under_that_cases_head(home, away, method):
    file, pool, head = first_files(away)[0], home.pool, home.head()
    predictor = Predictor([home], None, SetOptions(method))
    [opinion] = predictor.assess(NewImage("new", file.read_bytes())).opinions
    draw = uniform_from_hashes([opinion.prepared.hash], home.info.seed)
    by_fold = [softmax(fold.linear.logits(opinion.prepared.vector), axis=1) for fold in head.folds]
    is_larger = []
    for row, k in enumerate(pool.cases["fold"]):
        raps = head.folds[k].raps
        stored = nonconformity(method, head.log_probabilities[[row]], pool.draws[[row]], raps)[0]
        new = nonconformity(method, np.log(by_fold[k]), draw, raps)[0]
        is_larger.append(stored[pool.truth[row]] >= new)
    shares = pd.DataFrame(is_larger).groupby(pool.units).mean()
    np.testing.assert_allclose(opinion.p, (1 + shares.sum()) / 61)
    np.testing.assert_allclose(np.exp(opinion.log_probabilities), np.mean(by_fold, axis=0)[0])
    np.testing.assert_allclose(np.exp(opinion.fold_log_probabilities), np.vstack(by_fold))


@pytest.mark.parametrize("rule", RULES)
def test_the_study_its_pack_and_its_validation_agree(root, home, away, validation, rule):
    (pack := root / "pack").write_bytes(packed(home))
    (site_pack := root / "site-pack").write_bytes(packed(validation.study))
    stored, new = first_files(root / "home"), first_files(away)
    at_home = exported(home, stored, "calibration", **rule)
    at_site = exported(validation.study, new, "test", **rule)
    np.testing.assert_array_equal(
        exported(validation.study, stored, "calibration", **rule), at_home
    )
    for study in (home, pack, validation.study, site_pack):
        np.testing.assert_array_equal(predicted(stored, study, **rule), at_home)
        np.testing.assert_array_equal(predicted(new, study, **rule), at_site)


def test_the_unfamiliar_check_flags_another_kind_of_image_and_few_of_the_same(root, home):
    more = labelled_folder(root / "more", patients=110)  # Its first 60 patients are the study's.
    new = [each for each in uqcore.predict(more, home) if each.role is None]
    assert len(new) > 80
    assert np.mean([each.withheld for each in new]) < 0.06
    assert uqcore.predict(STRIPES, home)[0].withheld


def test_coverage_at_home_is_not_offered_as_evidence(validation, capsys):
    row, study = validation.report, validation.study
    assert (row["home"]["by_construction"], row["home"]["units"]) == (True, 60)
    table = study.export().query("role == 'test'")
    covered = table.apply(lambda case: case[f"p_value:{case['label']}"] > 0.1, axis=1)
    expected = unit_mean(covered.to_numpy(), table["patient"].to_numpy())
    assert row["unchanged"]["coverage"]["value"] == pytest.approx(expected)
    print_validations([row], IMAGE)
    [line] = (line for line in capsys.readouterr().out.splitlines() if "by construction" in line)
    assert line.startswith("coverage") and f"{expected:.3f}" in line
    view = View(study, study.recommended, SetOptions(), 0.1)
    [tiles] = (b for b in new_hospital(view, home_file(study)) if hasattr(b, "tiles"))
    assert "met by construction" in repr(tiles.tiles[0])


def test_a_saved_study_is_split_conformal_on_the_mean_probabilities(root, validation):
    table = validation.saved.export()
    local = table.query("role == 'calibration'")
    assert table.groupby("role")["patient"].nunique().to_dict() == {
        "train": 60,
        "calibration": 20,
        "test": 20,
    }
    files = first_files(hospital(root / "later", patients=4, seed=9))
    predictions = uqcore.predict(files, validation.saved)
    expected = uqcore.p_values(
        np.log(local.filter(like="probability:")),
        local["label"].map(CLASSES.index),
        np.log([list(each.probabilities.values()) for each in predictions]),
        patients=local["patient"],
    )
    np.testing.assert_allclose([list(each.p_values.values()) for each in predictions], expected)


def test_no_tune_cases_are_asked_of_heads_that_were_tuned_in_folds(validation):
    warnings = [*validation.study.info.warnings, *validation.saved.info.warnings]
    assert [line for line in warnings if "for calibration (20)" in line]
    assert not [line for line in warnings if "tune" in line or "--folds" in line]


def test_the_methods_paragraph_names_the_rule_that_made_the_sets(validation):
    at_site, saved = (
        repr(methods([View(study, "none", SetOptions(), 0.1)]))
        for study in (validation.study, validation.saved)
    )
    assert "from cross-conformal" in at_site and "from split conformal" in saved
    assert all("mean over the 3 folds" in text for text in (at_site, saved))


def test_upload_says_which_models_scored_the_image(root, home, away):
    files = first_files(root / "home")[0], first_files(away)[0]
    stored, new = (
        repr(opinions(Predictor([home]).assess(NewImage("", file.read_bytes())), 0.1))
        for file in files
    )
    assert "never saw it" in stored and "mean of the 3" not in stored
    assert "mean of the 3" in new and "never saw it" not in new


def test_a_site_without_labels_gets_the_same_sets(root, away, validation):
    row = validated(root, away, unlabelled=True, site="bare", patient_pattern=r"(\d+)").report
    p = validation.study.export().query("role == 'test'").filter(like="p_value:")
    assert row["unchanged"]["set_size"]["value"] == pytest.approx((p > 0.1).sum(axis=1).mean())


def test_classes_merge_under_every_folds_head(root, away, validation):
    rename = dict.fromkeys(CLASSES[1:], "ill")
    merged = validated(root, away, site="merged", rename=rename).study
    before, after = (np.exp(s.head().fold_log_probabilities) for s in (validation.study, merged))
    np.testing.assert_allclose(after[:, :, 1], before[:, :, 1:].sum(axis=2))


def test_a_held_out_site_leaves_the_others_in_folds(root, home):
    result = validated(root, test_on="site=north")
    cases, row = result.study.stored.cases, result.report
    assert (row["home"]["units"], row["unchanged"]["units"]) == (30, 30)
    assert row["home"]["by_construction"]
    assert set(cases["fold"][cases["role"] == "calibration"]) == set(range(FOLDS))
    assert result.study.head().fold_log_probabilities.shape[1:] == (FOLDS, len(CLASSES))
