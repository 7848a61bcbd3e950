"""A report without images names no case, whichever release stored the study."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uqcore
from tests.pipeline.builders import CLASSES, run_baseline
from tests.pipeline.hospitals import hospital
from uqcore.present.report.privacy import notice_texts
from uqcore.store.cache import Cache

NAMES = "Jane; a.png, Doe (1).png; Jane. b.png"
FIRST_RELEASE = {
    f"Identical images carry different labels: {NAMES} and 2 more. The copies were kept, in one "
    "role. Remove the wrong ones.": "different labels. The copies were kept",
    "The official split puts a patient or an identical image on both sides. The training side "
    f"was kept out: 3 of 90 images ({NAMES}).": "kept out: 3 of 90 images.",
    f"3 files that t.csv names look like masks, and are used as images: {NAMES}. If they are "
    "masks, remove their rows or give --image-column.": "as images. If they are masks",
    f"3 images lie in the folder of another class than t.csv gives them: {NAMES} (row 2). The "
    "table was followed.": "gives them. The table was followed.",
    f"3 cases have no image to show: {NAMES}.": "3 cases have no image to show.",
    "2 held-out patients are also in the train split (Jane, Doe), so the figures of m may be "
    "better than on new patients.": "train split, so the figures",
    "Left out 3 images of the other sites, as the same patient or image is also at north "
    f"({NAMES}).": "Left out 3 images of the other sites",
    "Left out 3 of the site's 90 images, as 'tiles' has already seen the image or its patient "
    f"({NAMES}).": "the image or its patient.",
    "The classes are the outer folders (a, b), and not those inside them (Jane, Doe). If that is "
    "wrong, move the folders or give a table with --labels.": "outer folders. If that is wrong",
    "The split folders of Jane, Doe were joined, and the classes are the folders inside them. If "
    "that is wrong, give one of them, or a table with --labels.": "were joined",
    "t.csv was not used. t.csv has two columns called 'Jane.png'. Rename one.": "was not used.",
    "Jane: Doe: The file holds 3 frames. The first was used.": "holds 3 frames",
    f"7 images ({NAMES}, ...): The picture has only a few flat colours, as a mask has. If it is "
    "one, remove it.": "a few flat colours",
    "An unknown sentence on 0000.png;0001.png.": "A remark that names files is left out.",
    "Too few patients for tune (15): the choice is close to a guess.": "for tune (15): the choice",
}


def report_of(cli, name, tmp_path, *flags):
    assert cli("report", name, "--html", tmp_path / "report.html", *flags).code == 0
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def untidy(folder, tmp_path):
    """Copies under other labels and patients, a clip and a mask, all named after a patient."""
    source = shutil.copytree(folder, tmp_path / "source")
    table = pd.read_csv(source / "labels.csv")
    for row in range(3):
        shutil.copy(source / table["image"][row], source / f"Jane {row}.png")
        other = next(name for name in CLASSES if name != table["label"][row])
        table.loc[len(table)] = [f"Jane {row}.png", other, "Jane", "north"]
    frames = [Image.open(source / f"000{k}.png") for k in range(2)]
    frames[0].save(source / "Jane.tif", save_all=True, append_images=frames[1:])
    Image.fromarray(np.eye(16, dtype=bool)).save(source / "Jane_mask.png")
    for image in ("Jane.tif", "Jane_mask.png"):
        table.loc[len(table)] = [image, CLASSES[0], "Jane", "south"]
    table.to_csv(source / "labels.csv", index=False)
    return source


def test_every_warning_is_kept_and_no_name(cli, cache, untidy, tmp_path):
    info = run_baseline(untidy, cache, name="ward").info
    assert "Jane 0.png; " in " ".join(info.warnings)
    page = report_of(cli, "ward", tmp_path)
    assert "Jane" not in page and "0000.png" not in page
    for kept in ("different labels", "different patient ids", "like masks", "holds 2 frames"):
        assert kept in page


def test_a_validation_names_no_case_of_either_site(cli, cache, untidy, tmp_path):
    options = {"cache": cache, "progress": False}
    site = hospital(tmp_path / "east", patients=30)
    shutil.copy(untidy / "0005.png", site / "Jane.png")
    with (site / "labels.csv").open("a", encoding="utf-8") as table:
        table.write(f"Jane.png,{CLASSES[0]},Jane\n")
    run_baseline(untidy, cache, name="ward")
    for where in ({"source": site}, {"test_on": "site=north"}):
        [result] = uqcore.validate("ward", **where, **options)
        assert any("Left out" in w and ".png" in w for w in result.report["warnings"])
        page = report_of(cli, result.study.dataset, tmp_path)
        assert "Left out" in page and "Jane" not in page and ".png" not in page


def test_the_first_release_s_sentences_lose_their_names_only(cli, cache, study, tmp_path):
    sentences = tuple(FIRST_RELEASE)
    info = replace(study.info, warnings=sentences, notes=sentences, notices=())
    old = uqcore.Study(Cache(cache), Cache(cache).save(replace(study.stored, info=info)))
    discreet = notice_texts(old, "warning", file_names=False)
    for text, kept in zip(discreet, FIRST_RELEASE.values(), strict=True):
        assert kept in text
    page = report_of(cli, "tiles", tmp_path)
    assert not any(name in page for name in ("Jane", "Doe", "0000.png"))
    assert old.report(halvings=0)["warnings"] == list(sentences)
    assert notice_texts(old, "note", file_names=True) == list(sentences)
