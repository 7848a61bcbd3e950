import json

import pillow_heif
import pytest

from tests.data.images.test_dicom import dicom
from tests.pipeline.builders import CLASSES, python
from tests.pipeline.new_images import STRIPES, another_file, stripes

TILES = ("--dataset", "tiles", "--backbone", "pixel-baseline")


def test_a_folder_gives_what_export_gives_and_stores_nothing(cli, study, folder, cache):
    before = sorted(cache.rglob("*"))
    flags = ("--calibration", "none", "--method", "raps", "--alpha", 0.3, "--per-class")
    done = cli("predict", folder, *TILES, *flags, "--json")
    rows = {row["image"]: row for row in json.loads(done.out)}
    table = study.export("none", "raps", per_class=True)
    assert (done.code, len(rows)) == (0, len(table))
    for _, case in table.dropna().iterrows():
        row = rows[str(folder / case["image"])]
        assert row["p_values"] == {name: case[f"p_value:{name}"] for name in CLASSES}
        assert row["probabilities"] == {name: case[f"probability:{name}"] for name in CLASSES}
        assert set(row["set"]) == {name for name in CLASSES if case[f"p_value:{name}"] > 0.3}
    assert "has seen this image" in done.err
    assert sorted(cache.rglob("*")) == before


def test_unreadable_files_are_named_and_the_rest_go_on(cli, folder, tmp_path):
    (tmp_path / "cut.png").write_bytes(stripes()[:60])
    (tmp_path / "empty").mkdir()
    bad = [tmp_path / name for name in ("cut.png", "absent.png", "empty")]
    done = cli("predict", *bad, folder / "0000.png", *TILES, "--json")
    assert done.code == 1
    assert [row["image"] for row in json.loads(done.out)] == [str(folder / "0000.png")]
    assert all(str(path) in done.err for path in bad)
    assert "3 of 4" in done.err


def test_an_unfamiliar_image_gets_a_warning_and_no_label_in_any_format(cli, tmp_path):
    scans = tmp_path / "scans"
    scans.mkdir()
    (scans / "IM0001").write_bytes(dicom(STRIPES, PatientName="Quixote^Alonso"))
    pillow_heif.register_heif_opener()
    for kind in ("JPEG", "PNG", "TIFF", "HEIF"):
        (scans / f"{kind}.dat").write_bytes(stripes(kind))
    done = cli("predict", scans, *TILES)
    assert (done.code, done.out.count("no answer is given")) == (0, 5)
    assert not any(word in done.out + done.err for word in (*CLASSES, "Quixote"))
    rows = json.loads(cli("predict", scans, *TILES, "--json").out)
    assert [row["familiar"] for row in rows] == [False] * 5


def test_a_new_image_needs_its_subgroup(cli, folder, tmp_path):
    (tmp_path / "new.tif").write_bytes(another_file(folder / "0000.png"))
    command = ("predict", tmp_path / "new.tif", *TILES, "--calibrate-by", "site", "--json")
    done = cli(*command)
    assert done.code == 1
    assert "--group, one of: north, south" in done.err
    [north], [south] = (json.loads(cli(*command, "--group", g).out) for g in ("north", "south"))
    assert (north["group"], south["group"]) == ("north", "south")
    assert north["p_values"] != south["p_values"]


def test_a_label_kept_for_lack_of_patients_is_named(cli, folder):
    done = cli("predict", folder / "0000.png", *TILES, "--must-not-miss", f"{CLASSES[2]}=0.01")
    assert f"{CLASSES[2]} is in every set: it needs 99 calibration patients" in done.err
    assert CLASSES[2] in next(line for line in done.out.splitlines() if "Set:" in line)


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (("--group", "north"), "--calibrate-by"),
        (("--calibrate-by", "site", "--group", "east"), "north, south"),
        (("--alpha", 90), "between 0 and 1"),
    ],
)
def test_mistakes_give_the_remedy(cli, folder, flags, remedy):
    done = cli("predict", folder / "0000.png", *TILES, *flags)
    assert (done.code, done.out) == (1, "")
    assert remedy in done.err


WITHOUT_TORCH = """
import sys
from uqcore.cli import main

try:
    main(["predict", *sys.argv[1:]])
finally:
    assert "torch" not in sys.modules
"""


def test_a_known_image_needs_no_torch(folder, cache):
    done = python(WITHOUT_TORCH, folder / "0000.png", *TILES, "--cache", cache)
    assert done.returncode == 0, done.stderr


def test_a_label_outside_the_set_comes_with_how_often_it_is_missed(cli, study, folder):
    row = study.report("none", alpha=0.3)
    case = study.export("none").dropna().iloc[0]
    flags = ("--calibration", "none", "--alpha", 0.3)
    out = cli("predict", folder / case["image"], *TILES, *flags).out
    outside = [name for name in CLASSES if case[f"p_value:{name}"] <= 0.3]
    assert 0 < len(outside) == out.count("The model missed it")
    for name in outside:
        missed = 1 - row["halvings"]["class_coverage"][name]
        assert f"{name}: The model missed it in {missed:.0%} of patients" in out
