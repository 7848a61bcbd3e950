import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import log_softmax, softmax

import uqcore
from tests.pipeline.builders import python
from uqcore import UserError
from uqcore.cli import main

NAMES = ["well", "mild", "ill"]
CODES = np.arange(150) % 3
LABELS = np.array(NAMES)[CODES]
LOGITS = np.random.default_rng(0).normal(2 * np.eye(3)[CODES])
IDS = [f"case-{k}" for k in range(150)]


@pytest.fixture
def make(tmp_path):
    def call(name="ward", **arguments):
        defaults = {"labels": CODES, "unseen": True, "cache": tmp_path / "cache", "progress": False}
        return uqcore.from_arrays(name, **defaults | arguments)

    return call


def probabilities_of(study):
    """Each held-out case's, by its place in the arrays and in the order of NAMES."""
    table = study.export("none").dropna()
    rows = table["image"].str.removeprefix("case-").astype(int).to_numpy()
    assert table["label"].tolist() == LABELS[rows].tolist()
    return rows, table[[f"probability:{name}" for name in NAMES]].to_numpy()


def test_arrays_give_the_study_that_a_file_of_them_gives(make, tmp_path):
    patients = np.arange(150) // 2
    study = make(logits=LOGITS, classes=NAMES, patients=patients)
    np.savez(tmp_path / "ward.npz", logits=LOGITS, labels=CODES, patient=patients, classes=NAMES)
    [imported] = uqcore.run(
        tmp_path / "ward.npz", outputs="logits", unseen=True, cache=tmp_path / "b", progress=False
    )
    assert isinstance(study, uqcore.Study)
    assert (study.classes, study.info.unit, study.info.command) == (tuple(NAMES), "patient", "")
    pd.testing.assert_frame_equal(study.export(), imported.export())


@pytest.mark.parametrize(
    "arguments",
    [
        {"logits": LOGITS.tolist(), "labels": LABELS.tolist(), "classes": NAMES},
        {
            "probabilities": softmax(LOGITS, axis=1),
            "labels": CODES[:, None] * 1.0,
            "classes": NAMES,
        },
        {
            "logits": pd.DataFrame(LOGITS, columns=NAMES),
            "labels": pd.Series(LABELS, dtype="category"),
        },
        {"logits": pd.DataFrame(LOGITS, columns=NAMES)[NAMES[::-1]], "classes": NAMES},
    ],
    ids=["lists", "float labels", "named columns", "columns in another order"],
)
def test_each_output_goes_to_its_class(make, arguments):
    rows, probabilities = probabilities_of(make(images=IDS, **arguments))
    assert probabilities == pytest.approx(softmax(LOGITS, axis=1)[rows])


def test_tensors_may_have_gradients_and_a_type_that_numpy_lacks(make):
    import torch

    logits = torch.tensor(LOGITS, requires_grad=True).bfloat16()
    study = make(logits=logits, labels=list(torch.tensor(CODES)), classes=NAMES, images=IDS)
    rows, probabilities = probabilities_of(study)
    assert probabilities == pytest.approx(logits.detach().double().softmax(1).numpy()[rows])


def test_outputs_need_no_torch(tmp_path):
    script = (
        "import sys, numpy as np, uqcore\n"
        "logits = np.random.default_rng(0).normal(size=60)\n"
        "uqcore.from_arrays('a', logits > 0.1, logits=logits, unseen=True, cache=sys.argv[1])\n"
        "assert 'torch' not in sys.modules"
    )
    outcome = python(script, tmp_path)
    assert outcome.returncode == 0, outcome.stderr


def test_a_class_with_no_cases_keeps_its_output(make):
    study = make(logits=LOGITS, labels=CODES // 2 * 2, images=IDS)
    rows = study.export().dropna()["image"].str.removeprefix("case-").astype(int)
    assert study.classes == ("0", "1", "2")
    expected = log_softmax(LOGITS, axis=1)[rows]
    assert study.stored.heads["none"].log_probabilities == pytest.approx(expected)


def test_features_are_fitted_and_outputs_join_them(make):
    split = np.repeat(["train", "val", "test"], 50)
    fitted = make(features=LOGITS, labels=LABELS, split=split, unseen=False)
    outputs = make(logits=LOGITS, classes=NAMES, unseen=False, backbone="vendor")
    assert (fitted.backbone, outputs.backbone) == ("imported-features", "vendor")
    assert fitted.info.fingerprint == outputs.info.fingerprint
    assert min(study.report()["metrics"]["accuracy"] for study in (fitted, outputs)) > 0.7


def test_paths_give_pictures_and_other_names_do_not(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    for k, name in enumerate(IDS):
        Image.new("L", (8, 8), k).save(f"scans/{name}.png")
    paths = [tmp_path / f"scans/{name}.png" for name in IDS]
    assert make(logits=LOGITS, images=paths).info.has_pictures
    assert not make("ids", logits=LOGITS, images=IDS).info.has_pictures


def test_other_numbers_need_replace(make):
    first = make(logits=LOGITS)
    assert make(logits=LOGITS).file == first.file
    with pytest.raises(UserError, match="replace=True"):
        make(logits=LOGITS * 2)
    assert make(logits=LOGITS * 2, replace=True).file != first.file


def with_cell(value):
    changed = LOGITS.copy()
    changed[7, 1] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"logits": None}, "exactly one of"),
        ({"features": LOGITS}, "exactly one of"),
        ({"labels": None}, "Give labels="),
        ({"name": LOGITS}, "data set's name"),
        ({"labels": CODES[1:]}, "`labels` has 149 entries, and `logits` has 150 rows"),
        ({"patients": "p1"}, "`patients` must be a flat list"),
        ({"labels": np.eye(3)[CODES]}, "argmax"),
        ({"labels": [None, *CODES[1:]]}, r"labels\[0\] is missing"),
        ({"labels": CODES + 1, "classes": NAMES}, "labels 3 are not all among"),
        ({"classes": ["a", "A", "b"]}, "name of its own"),
        ({"classes": [*NAMES, "dead"]}, "List one class for each"),
        ({"logits": [[1, 2], [3]]}, "rows of one length"),
        ({"logits": LABELS}, "must be numbers"),
        ({"logits": LOGITS[:, :, None]}, r"not \(150, 3, 1\)"),
        ({"logits": with_cell(np.nan)}, r"logits\[7, 1\] is nan"),
        ({"logits": None, "features": with_cell(np.inf)}, r"features\[7, 1\] is inf"),
        ({"logits": softmax(LOGITS, axis=1)}, "Give probabilities="),
        ({"logits": None, "probabilities": LOGITS}, "give logits="),
        ({"images": [Image.new("L", (1, 1))] * 150}, "`images` must"),
        ({"unseen": False}, "unseen=True"),
        ({"unseen": "yes"}, "True or False"),
    ],
)
def test_a_mistake_is_named(make, arguments, message):
    with pytest.raises(UserError, match=message):
        make(**{"logits": LOGITS} | arguments)


def test_a_study_without_a_command_has_a_report(make, tmp_path):
    study, page = make(logits=LOGITS, classes=NAMES), tmp_path / "report.html"
    with pytest.raises(SystemExit, match="0"):
        main(["report", "ward", "--html", str(page), "--cache", str(study.cache.root)])
    assert "imported from the Python input" in page.read_text()
    assert "uqcore run" not in page.read_text()


def test_a_categorical_in_another_order_needs_its_classes(make):
    labels = pd.Series(pd.Categorical.from_codes(CODES, NAMES))
    with pytest.raises(UserError, match=r"categories \(well, mild, ill\).*classes="):
        make(labels=labels, logits=LOGITS)
    named = make(labels=labels, logits=pd.DataFrame(LOGITS, columns=NAMES))
    assert named.report()["metrics"]["accuracy"] > 0.7


def test_a_keyword_for_tables_is_explained(make):
    with pytest.raises(UserError, match="`outputs` describes a table"):
        make(logits=LOGITS, outputs="logits")
