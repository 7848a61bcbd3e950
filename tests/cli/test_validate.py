import json
import shutil

import numpy as np
import pandas as pd
import pytest

import uqcore
from tests.data.chest import write_chest
from tests.pipeline.builders import CLASSES, python, run_baseline
from tests.pipeline.hospitals import hospital
from tests.study.builders import simulated_sets
from uqcore.present.pages.new_hospital import new_hospital
from uqcore.present.view import View
from uqcore.study.external.shift import ranking_fault


@pytest.fixture(scope="module")
def away(tmp_path_factory):
    return hospital(tmp_path_factory.mktemp("sites") / "away")


def validated(cache, *arguments, **settings):
    return uqcore.validate("tiles", *arguments, cache=cache, progress=False, **settings)


def test_a_shift_breaks_coverage_and_local_patients_restore_it(cache, study, away):
    [found] = validated(cache, away, local=50, save_as="local")
    row = found.report
    assert row["home"]["coverage"]["value"] == study.report()["coverage"]
    assert row["unchanged"]["coverage"]["range"][1] < 0.8
    assert row["unchanged"]["falls_short"]
    assert row["unchanged"]["unfamiliar"]["range"][0] > row["home"]["unfamiliar"]["value"]
    assert [each["local"] for each in row["recalibrated"]] == [10, 25, 50, 100]
    for each in row["recalibrated"]:
        assert 0.885 < each["coverage"]["value"] < 0.9 + 2 / each["local"]
        assert each["measured_on"] == 240 - each["local"]
    widths = [np.ptp(each["coverage"]["range"]) for each in row["recalibrated"]]
    assert widths[0] > widths[-1]

    table = found.study.export().query("role == 'test'")
    covered = table.apply(lambda case: case[f"p_value:{case['label']}"] > 0.1, axis=1)
    by_patient = covered.groupby(table["patient"]).mean()
    assert row["unchanged"]["coverage"]["value"] == pytest.approx(by_patient.mean())
    likeliest = np.array(CLASSES)[table.filter(like="probability:").to_numpy().argmax(axis=1)]
    assert found.study.head().metrics["accuracy"] == pytest.approx(
        np.mean(likeliest == table["label"])
    )

    cases = found.saved.pool.cases
    assert cases.groupby("role")["patient"].nunique().to_dict() == {"calibration": 50, "test": 190}
    assert set(cases["patient"]) == set(table["patient"])
    assert found.saved.report()["coverage"] > 0.8


@pytest.mark.parametrize(
    "flags", [["--method", "raps"], ["--per-class", "--method", "aps"]], ids=["raps", "per-class"]
)
def test_the_stored_sets_are_those_that_the_study_predicts(cli, cache, tmp_path, flags):
    site = hospital(tmp_path / "small", patients=12)
    assert cli("validate", "tiles", site, "--save-as", "local", *flags).code == 0
    images = sorted(site.glob("*.png"))[:6]
    home, there = (
        json.loads(cli("predict", "--dataset", name, *images, *flags, "--json").out)
        for name in ("tiles", "tiles at small")
    )
    for ours, theirs in zip(home, there, strict=True):
        assert ours["p_values"] == pytest.approx(theirs["p_values"])
    assert cli("predict", "--dataset", "local", images[0]).code == 0


def test_the_text_and_the_report_outlive_the_home_study(cli, away, tmp_path):
    _, out, err = cli("validate", "tiles", away)
    assert "measured, not promised" in err
    assert "lower than chance explains" in out
    assert "recalibrated on 100" in out
    assert cli("validate", "tiles", away).out == out
    assert "--replace" in cli("validate", "tiles", away, "--limit", 60).err
    assert "is a validation" in cli("validate", "tiles at away", away).err
    assert cli("remove", "tiles", "--yes").code == 0
    assert cli("report", "tiles at away", "--html", tmp_path / "r.html").code == 0
    page = (tmp_path / "r.html").read_text()
    assert "Recalibrated on 100 local patients" in page
    assert "each judged against the others" in page


def test_classes_match_by_name_or_by_map_and_may_be_absent(cli, tmp_path):
    site = hospital(tmp_path / "two", patients=20, names=("=MILD", "bad"))
    refused = cli("validate", "tiles", site)
    assert refused.code == 1
    assert all(name in refused.err for name in ("=MILD", "bad", *CLASSES, "--map"))
    assert "--map" in cli("validate", "tiles", site, "--map", "bad=worse").err
    pair = f"BAD={CLASSES[1]}"
    assert "from 1 to 19" in cli("validate", "tiles", site, "--map", pair, "--local", 20).err
    [row] = json.loads(cli("validate", "tiles", site, "--map", pair, "--json").out)
    assert row["unchanged"]["class_units"] == dict(zip(CLASSES, [10, 10, 0], strict=True))
    assert row["unchanged"]["class_coverage"][CLASSES[2]] is None


def test_what_the_study_has_seen_is_left_out(cache, folder, tmp_path):
    site = hospital(tmp_path / "near", patients=160, prefix="P")
    shutil.copy(folder / "0000.png", site / "0239.png")  # One of the last patient's two.
    [found] = validated(cache, site)
    assert found.report["unchanged"]["units"] == 160 - 150 - 1
    assert any("--other-patients" in line for line in found.report["warnings"])
    [found] = validated(cache, site, other_patients=True, replace=True)
    assert found.report["unchanged"]["units"] == 159
    assert found.study.pool.cases.groupby("patient")["role"].nunique().max() == 1
    with pytest.raises(uqcore.UserError, match="already seen every"):
        validated(cache, folder)


def test_without_labels_only_the_shift_is_reported(cli, cache, away, tmp_path):
    bare = shutil.copytree(away, tmp_path / "bare", ignore=shutil.ignore_patterns("*.csv"))
    [row] = json.loads(cli("validate", "tiles", bare, "--json").out)
    assert "coverage" not in row["unchanged"]
    assert row["unchanged"]["unfamiliar"]["range"][0] > row["home"]["unfamiliar"]["value"]
    assert not list(cache.glob("*/*bare*"))
    assert "no labels" in cli("validate", "tiles", bare, "--save-as", "x").err
    shutil.copytree(bare, tmp_path / "one" / CLASSES[2].upper())
    [found] = validated(cache, tmp_path / "one", limit=30)
    assert found.report["unchanged"]["class_units"][CLASSES[2]] == 30


def test_each_site_is_held_out_with_no_patient_on_both_sides(cli, cache, folder, tmp_path):
    table = pd.read_csv(folder / "labels.csv")
    traveller = table[table.duplicated("patient") & (table["site"] == "south")].iloc[0]
    table.loc[traveller.name, "site"] = "north"
    table.to_csv(tmp_path / "moved.csv", index=False)
    flags = ["--labels", tmp_path / "moved.csv", "--name", "two", "--backbone", "pixel-baseline"]
    assert "no column 'ward'" in cli("run", folder, *flags, "--test-on", "ward").err
    out = cli("run", folder, *flags, "--test-on", "SITE").out
    assert [line.split()[0] for line in out.splitlines()[2:4]] == ["north", "south"]
    for site in ("north", "south"):
        cases = uqcore.open_study(f"two at {site}", cache=cache).stored.cases
        test = cases["role"] == "test"
        assert set(cases["image"][test]) == set(table["image"][table["site"] == site])
        assert not set(cases["patient"][test]) & set(cases["patient"][~test])
    [row] = json.loads(cli("validate", "two", "--test-on", "site=North", "--json").out)
    assert (row["dataset"], row["unchanged"]["units"]) == ("two at north", 76)
    assert "north, south" in cli("validate", "two", "--test-on", "site=east").err


def test_applying_a_study_fits_nothing(cache, tmp_path):
    script = (
        "import sys, uqcore; uqcore.validate('tiles', sys.argv[1], cache=sys.argv[2]);"
        "assert not any(name.startswith('uqcore.fitting.') for name in sys.modules)"
    )
    done = python(script, hospital(tmp_path / "few", patients=9), cache)
    assert done.returncode == 0, done.stderr


def test_findings_are_validated_too(cli, cache, tmp_path):
    arrays = write_chest(tmp_path / "chestmnist.npz", (150, 40, 120))
    run_baseline(tmp_path / "chestmnist.npz", cache, name="chest")
    darker = {name: own - own // 3 if "images" in name else own for name, own in arrays.items()}
    (tmp_path / "dim").mkdir()
    np.savez(tmp_path / "dim" / "chestmnist.npz", **darker)
    site = [tmp_path / "dim" / "chestmnist.npz", "--site", "dim"]
    [row] = json.loads(cli("validate", "chest", *site, "--json").out)
    assert row["unchanged"]["falls_short"]
    assert row["recalibrated"][-1]["coverage"]["value"] > 0.88
    assert "several findings" in cli("validate", "tiles", *site).err
    assert cli("report", "chest at dim", "--html", tmp_path / "r.html").code == 0
    assert "true findings: at dim, unchanged" in (tmp_path / "r.html").read_text()


def test_a_useless_model_and_too_few_local_patients_are_explained(cli, cache, tmp_path):
    site = hospital(tmp_path / "shuffled", patients=60)
    table = pd.read_csv(site / "labels.csv")
    labels = np.random.default_rng(0).choice(CLASSES, 60)
    table["label"] = labels[pd.factorize(table["patient"])[0]]
    table.to_csv(site / "labels.csv", index=False)
    done = cli("validate", "tiles", site, "--local", 5)
    assert "its AUROC could be 0.5" in done.out
    assert "With only 5 local patients, every recalibrated set holds every label" in done.out
    study = uqcore.open_study("tiles at shuffled", cache=cache)
    page = repr(new_hospital(View(study, study.recommended, alpha=0.1), None))
    assert "Ranking (AUROC) here" in page and "could be 0.5" in page
    assert "With only 5 local patients" in page and "Recalibrated on 5" not in page


def test_a_clear_fall_in_auroc_is_told_from_none():
    home, same, worse = simulated_sets(np.random.default_rng(0), [2, 2, 1], patients=400)
    assert [ranking_fault(site, home) for site in (same, worse)] == [None, "fell"]
