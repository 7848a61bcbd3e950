"""A study whose cases are bags of images, from the run to its export, audit and report."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uqcore
from tests.pipeline.builders import labelled_folder, run_baseline
from uqcore.dashboard.data_page.origins import _ALLOWED_OPTIONS
from uqcore.dashboard.data_page.reading import read
from uqcore.errors import UserError
from uqcore.pipeline.config import RunConfig
from uqcore.present.report.cohort import Cohort
from uqcore.present.report.flow import flow_diagram
from uqcore.present.report.methods import methods
from uqcore.present.view import View
from uqcore.study.audit.duplicates import duplicates
from uqcore.study.audit.inputs import AuditInputs
from uqcore.study.audit.shortcuts.check import check_shortcuts
from uqcore.study.study_choice import open_study

BAGS = {"answer_per": "slide", "folds": 3}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each of 120 slides has a patient. One class has larger files, and one file is broken."""
    folder = labelled_folder(tmp_path_factory.mktemp("bags") / "tiles", patients=120)
    table = pd.read_csv(folder / "labels.csv")
    table["slide"] = table["patient"].str.replace("p", "s")
    table.to_csv(folder / "labels.csv", index=False)
    for image in table["image"][table["label"] == "=mild"]:
        Image.open(folder / image).resize((48, 48)).save(folder / image)
    (folder / table["image"][table.duplicated("slide")].iloc[0]).write_bytes(b"broken")
    return folder


@pytest.fixture(scope="module")
def table(folder):
    return pd.read_csv(folder / "labels.csv")


@pytest.fixture(scope="module")
def cache(folder):
    return folder.parent / "cache"


@pytest.fixture(scope="module")
def exported(folder, cache):
    return run_baseline(folder, cache, **BAGS).export()


@pytest.fixture(scope="module")
def study(exported, cache):
    return open_study("tiles", cache=cache)


def test_a_row_is_a_bag(exported, table):
    expected = table.groupby("slide")[["patient", "label"]].first()
    assert exported.set_index("image")[["patient", "label"]].to_dict() == expected.to_dict()


def test_a_bags_embedding_is_the_mean_of_its_images(study):
    info, members = study.info, study.stored.members
    shards = study.cache.embeddings("tiles", info.embedding_key, info.mode)
    means = pd.DataFrame(shards.vectors(members["hash"].tolist())).groupby(members["case"]).mean()
    assert np.allclose(shards.vectors(study.stored.cases["hash"].tolist()), means, atol=1e-5)


def test_the_report_counts_images_and_slides_apart(study, table):
    flow = flow_diagram(study.stored)
    found, analysed = (stage.box for stage in flow.stages)
    assert (found.images, analysed.images, analysed.cases) == (len(table), len(table) - 1, 120)
    assert sum(part.images for part in flow.parts) == analysed.images
    totals = {row[0]: row[-1] for row in Cohort(study).table().rows}
    assert (totals["Slides"], totals["Images"]) == ("120", str(analysed.images))
    words = " ".join(text.text for text in methods([View(study, "none", alpha=0.1)]))
    assert f"{analysed.images} were analysed as 120 slides" in words
    assert "mean pooling" in words
    assert "Metrics count the 120 slides" in words


def test_another_pooling_is_another_request(study, folder, cache):
    assert run_baseline(folder, cache, **BAGS, pooling="mean").info.created == study.info.created
    with pytest.raises(UserError, match="--replace"):
        run_baseline(folder, cache, **BAGS, pooling="max")


def test_what_cannot_be_pooled_is_refused(study, folder, cache, tmp_path):
    with pytest.raises(UserError, match="--answer-per COLUMN"):
        run_baseline(folder, cache, pooling="max")
    with pytest.raises(UserError, match="drop --keep-head"):
        RunConfig(folder, keep_head=["a", "b"], pooling="max", **BAGS)
    outputs = tmp_path / "outputs.csv"
    outputs.write_text("image,label,slide,risk\na,0,s,0.2\nb,1,s,0.7\n")
    with pytest.raises(UserError, match="one row for each case, and drop them"):
        uqcore.run(outputs, output_column="risk", cache=cache, **BAGS)
    with pytest.raises(UserError, match="cannot join"):
        uqcore.run(outputs, output_column="risk", cache=cache, name="tiles")


def test_a_dry_run_counts_both(folder, table, tmp_path):
    preview = uqcore.run(folder, dry_run=True, cache=tmp_path, progress=False, **BAGS)
    assert (preview.cases, preview.files, preview.noun) == (120, len(table), "slide")


def test_the_audit_reads_the_members_file_facts(study):
    findings = check_shortcuts(AuditInputs(study)).findings
    first = next(each for each in findings if each.details["nature"] == "file")
    assert (first.details["cue"], first.class_name, first.auroc[0]) == ("width", "=mild", 1)


def test_a_copy_inside_two_bags_is_found_and_can_be_kept_in_one_fold(folder, table, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "tiles")
    last = table[table.duplicated("slide")].drop_duplicates("slide", keep="last").tail(6)
    for source, target in last["image"].to_numpy().reshape(3, 2):
        Image.open(folder / source).save(folder / target, compress_level=0)
    for grouped in (False, True):
        run_baseline(folder, tmp_path / f"{grouped}", group_duplicates=grouped, **BAGS)
        copied = open_study("tiles", cache=tmp_path / f"{grouped}")
        cases, findings = copied.stored.cases, duplicates(AuditInputs(copied)).findings
        named = cases["image"][[number for each in findings for number in each.cases]]
        assert set(named) == set(last["slide"])
        assert cases["group"].nunique() == 120 - 3 * grouped
        [files, *_] = (
            copied.stored.members.iloc[p["members"]] for p in findings[0].details["pairs"]
        )
        assert set(files["image"]) <= set(last["image"])


def test_the_data_page_asks_for_the_order_of_mixed_labels(folder, table, study, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "tiles")
    table = table.drop(columns="patient").assign(slide=np.arange(len(table)) // 3)
    table.to_csv(folder / "labels.csv", index=False)
    choices = {"name": "ward", "answer_per": "slide", "patient_column": "none"}
    asked = read(study.cache, folder, RunConfig("", **choices))
    assert (asked.option, asked.classes) == ("answer_per", study.classes)
    assert "--" not in asked.question
    answered = read(study.cache, folder, RunConfig("", order=asked.classes, **choices))
    assert (answered.extent.unit, answered.extent.units) == ("slide", table["slide"].nunique())
    assert set(answered.config.keywords()) <= _ALLOWED_OPTIONS
