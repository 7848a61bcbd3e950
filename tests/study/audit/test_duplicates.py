"""The check for copies, and the run option that keeps them together."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uqcore
from tests.pipeline.builders import Listener, run_baseline
from uqcore.dashboard.data_page.origins import _ALLOWED_OPTIONS, config_for_new_backbone
from uqcore.present.audit.sections import illustration
from uqcore.present.report.materials import units_in_words
from uqcore.present.view import View
from uqcore.study.audit.duplicates import duplicates
from uqcore.study.audit.inputs import AuditInputs
from uqcore.study.study_choice import open_study

ORIGINALS, COPIES = 120, 30


def scans(folder, copies=0, first=0, **columns):
    """Smooth pictures in two classes. The first few are also there as JPEGs, in the last rows."""
    folder.mkdir()
    rows = []
    for number in range(first, first + ORIGINALS):
        coarse = np.random.default_rng(number).uniform(20, 200, (6, 6)) + 20 * (number % 2)
        image = Image.fromarray(coarse.astype(np.uint8)).resize((48, 48))
        image.save(folder / f"{number:03d}.png")
        rows.append((f"{number:03d}.png", "ab"[number % 2]))
    for name, label in rows[:copies]:
        Image.open(folder / name).save(folder / f"x{name[:3]}.jpg", quality=90)
        rows.append((f"x{name[:3]}.jpg", label))
    table = pd.DataFrame(rows, columns=["image", "label"]).assign(**columns)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def run(folder, **settings):
    run_baseline(folder, folder.parent / "cache", **settings)
    return stored(folder, settings.get("name", "tiles"))


def stored(folder, name, backbone=None):
    return open_study(name, backbone, cache=folder.parent / "cache")


def check(study):
    return duplicates(AuditInputs(study))


def divided(study, column):
    """The numbers of the pictures whose two files differ in a column of the cases."""
    cases = study.stored.cases
    values = cases[column].groupby(cases["image"].str.extract(r"(\d+)\.")[0]).nunique()
    return set(values.index[values > 1])


def pictures_of(study, finding):
    return set(study.stored.cases["image"][finding.cases].str.extract(r"(\d+)\.")[0])


def test_clean_data_passes_and_the_option_changes_nothing_there(tmp_path):
    study = run(folder := scans(tmp_path / "scans"))
    result = check(study)
    assert (result.findings, result.not_run) == ([], [])
    assert result.passed == ["No picture appears twice among 120 images."]
    assert run(folder, group_duplicates=True).info.created == study.info.created

    shutil.rmtree(study.cache.thumbnails("tiles").folder)
    result = check(study)
    assert (result.passed, len(result.not_run), result.needs_rerun) == ([], 1, True)


@pytest.mark.parametrize(("folds", "part"), [(None, "role"), (3, "fold")])
def test_copies_across_the_split_are_serious_and_the_remedy_mends_them(tmp_path, folds, part):
    study = run(folder := scans(tmp_path / "scans", COPIES), folds=folds)
    leak, rest = check(study).findings
    assert (leak.severity, pictures_of(study, leak)) == ("serious", divided(study, part))
    assert sorted(leak.cases + rest.cases) == [*range(COPIES), *range(120, 120 + COPIES)]
    held_out = study.stored.cases["role"][leak.cases].isin(["calibration", "test"]).sum()
    assert leak.evidence.startswith(f"{held_out} of the {len(study.pool)} images")
    assert "--group-duplicates" in leak.remedy
    row, more = illustration(View(study, study.recommended), leak)
    for pair in (*row.blocks, *more.blocks[0].blocks):
        gallery, caption = pair.blocks
        left, right = gallery.cards
        assert right.title == f"x{left.title[:3]}.jpg"
        assert left.picture != right.picture
        assert caption.text.startswith("Left: ")

    with pytest.raises(uqcore.UserError, match="--replace"):
        run(folder, folds=folds, group_duplicates=True)
    study = run(folder, folds=folds, group_duplicates=True, replace=True)
    assert not divided(study, part)
    assert study.stored.cases["group"].nunique() == ORIGINALS
    [finding] = check(study).findings
    assert (finding.severity, finding.details["sets"]) == ("note", COPIES)
    assert "near-duplicate" in units_in_words(study.info)
    again = config_for_new_backbone(study.info)
    assert again.group_duplicates
    assert set(again.keywords()) <= _ALLOWED_OPTIONS


def test_an_official_split_loses_the_training_copy(tmp_path):
    splits = ["train"] * 80 + ["test"] * 41
    study = run(folder := scans(tmp_path / "scans", 1, split=splits))
    [leak] = check(study).findings
    assert (leak.severity, leak.cases) == ("caution", [0, 120])
    study = run(folder, group_duplicates=True, replace=True)
    assert list(study.stored.skipped) == ["000.png"]
    assert not check(study).findings
    assert "The run left out 1 image" in check(study).passed[-1]


def test_an_uncertain_mark_disputes_no_label(tmp_path):
    folder = scans(tmp_path / "scans", 2)
    shutil.copy(folder / "002.png", folder / "x002.png")
    table = pd.read_csv(folder / "labels.csv")
    table.loc[len(table)] = "x002.png", "a"
    table = table.assign(mass=(table.pop("label") == "a") * 1, fluid=np.arange(123) % 3 // 2)
    table.loc[120:, "mass"] = -1, 1, 0  # Their originals have 1, 0 and 1.
    table.to_csv(folder / "labels.csv", index=False)
    study = run(folder, findings=True, uncertain="ignore", group_duplicates=True)
    conflict, rest = check(study).findings
    assert (conflict.severity, conflict.cases, rest.cases) == (
        "caution",
        [1, 121, 2, 122],
        [0, 120],
    )
    assert [pair["same_file"] for pair in conflict.details["pairs"]] == [False, True]


def test_look_alikes_are_not_made_one_unit(tmp_path):
    folder, listener = scans(tmp_path / "scans"), Listener()
    placeholder = np.asarray(Image.open(folder / "000.png"))
    for number in range(1, 25):
        Image.fromarray(placeholder + number).save(folder / f"{number:03d}.png")
    (folder / "119.png").write_bytes(b"damaged")
    study = run(folder, group_duplicates=True, progress=listener)
    assert study.stored.cases["group"].nunique() == 119
    assert any("25 images look too alike" in warning for warning in listener.warnings)
    assert not any("cases are kept" in note for note in listener.notes)
    [crowd] = check(study).findings
    assert (crowd.severity, crowd.cases) == ("caution", list(range(25)))


def test_what_builds_on_a_grouped_study_keeps_its_copies_together(tmp_path):
    sites = ["north"] * 80 + ["south"] * 40 + ["north"] * COPIES
    folder, cache = scans(tmp_path / "scans", COPIES, site=sites), tmp_path / "cache"
    home = run(folder, group_duplicates=True)
    uqcore.validate("tiles", test_on="site=south", cache=cache, progress=False)
    assert not divided(stored(folder, "tiles at south"), "group")

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4))).add_prefix("f")
    table.assign(image=home.stored.cases["image"]).to_csv(tmp_path / "f.csv", index=False)
    uqcore.run(tmp_path / "f.csv", name="tiles", features=True, cache=cache, progress=False)
    assert stored(folder, "tiles", "imported-features").info.fingerprint == home.info.fingerprint

    # Pictures 100 to 119 are also at home, in other bytes.
    east = scans(tmp_path / "east", COPIES, first=100)
    for number in range(100, 120):
        (east / f"{number}.png").unlink()
    uqcore.validate("tiles", east, backbone="pixel-baseline", cache=cache, progress=False)
    study = stored(folder, "tiles at east")
    leak = check(study).findings[0]
    assert pictures_of(study, leak) == divided(study, "group") <= set(map(str, range(100, 120)))
    assert set(study.stored.cases["role"][leak.cases]) == {"train", "tune", "calibration", "test"}
    assert (leak.severity, leak.remedy[:24]) == ("serious", "Remove from the new site")


def test_a_table_without_pictures_says_that_nothing_was_compared(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4))).add_prefix("f")
    table.assign(label=list("ab") * 40).to_csv(path := tmp_path / "f.csv", index=False)
    uqcore.run(path, features=True, group_duplicates=True, cache=tmp_path / "cache", progress=False)
    result = check(study := stored(path, "f"))
    assert (result.findings, result.passed, result.needs_rerun) == ([], [], False)
    assert "no pictures" in result.not_run[0]
    assert any("cannot be kept together" in warning for warning in study.info.warnings)
    assert "near-duplicate" not in units_in_words(study.info)


def test_idrid_has_exactly_six_pairs(shared_data, tmp_path):
    run_baseline(shared_data / "fundus-idrid", tmp_path, folds=2)
    study = open_study("tiles", cache=tmp_path)
    hashes = study.stored.cases["hash"]
    found = [number for finding in check(study).findings for number in finding.cases]
    assert sorted(found) == hashes.index[hashes.duplicated(keep=False)].tolist()
    assert len(found) == 12
