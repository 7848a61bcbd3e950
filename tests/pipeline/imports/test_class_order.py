"""An output belongs to the class that its file names, and a class keeps its whole name."""

import shlex

import numpy as np
import pandas as pd
import pytest

import uqcore
from tests.cli.conftest import cli  # noqa: F401
from uqcore.data.readers.grades import grade_order

CODES = np.arange(200) % 2
NAMES = np.array(["well", "ill"])
LOGITS = np.random.default_rng(0).normal(3 * np.eye(2)[CODES])
IMAGES = [f"case{k}" for k in range(200)]


def imported(folder, name, arrays, **options):
    np.savez(folder / "scores.npz", **{"logits": LOGITS, "image": IMAGES} | arrays)
    options = {"outputs": "logits", "unseen": True, "cache": folder / "cache"} | options
    return uqcore.run(folder / "scores.npz", name=name, progress=False, **options)[0]


def accuracy(study):
    return study.report("none", halvings=0)["metrics"]["accuracy"]


@pytest.fixture
def host(tmp_path):
    """A data set whose classes are sorted: ill, well."""
    arrays = {"logits": LOGITS[:, ::-1], "labels": NAMES[CODES]}
    study = imported(tmp_path, "ward", arrays, backbone="host")
    assert study.classes == ("ill", "well") and accuracy(study) > 0.9
    return study


@pytest.mark.parametrize(
    "arrays",
    [
        {"classes": NAMES},
        {"classes": NAMES, "labels": CODES},
        {"class_names": ["Well", " ILL"], "labels": NAMES[CODES]},
        {"classes": NAMES, "logits": LOGITS[:, 1] - LOGITS[:, 0]},
        {"classes": [1, 0]},
    ],
)
def test_joined_outputs_follow_the_classes_that_their_file_lists(tmp_path, host, arrays):
    assert accuracy(imported(tmp_path, "ward", arrays)) == accuracy(host)


@pytest.mark.parametrize("labels", [CODES, np.char.upper(NAMES)[CODES]])
@pytest.mark.parametrize("order", [(), ("ill", "well")])
def test_outputs_alone_follow_their_classes_in_any_grade_order(tmp_path, labels, order):
    study = imported(tmp_path, "ward", {"classes": NAMES, "labels": labels}, order=order)
    assert accuracy(study) > 0.9


@pytest.mark.parametrize(
    ("classes", "cause"),
    [(["healthy", "sick"], "no output for ill, well"), (["well", "ill", "dead"], "has 2 outputs")],
)
def test_classes_that_do_not_fit_are_refused(tmp_path, host, classes, cause):
    with pytest.raises(uqcore.UserError, match=cause):
        imported(tmp_path, "ward", {"classes": classes})


def test_unnamed_outputs_that_would_be_read_otherwise_alone_are_refused(tmp_path):
    host = imported(tmp_path, "ward", {"classes": NAMES, "labels": CODES}, backbone="host")
    with pytest.raises(uqcore.UserError, match=r"sorted labels \(ill, well\)"):
        imported(tmp_path, "ward", {"logits": LOGITS[:, ::-1], "labels": NAMES[CODES]})
    assert accuracy(imported(tmp_path, "ward", {"labels": CODES})) == accuracy(host)


def test_a_comma_in_a_class_survives_the_stored_command(tmp_path, cache, cli):  # noqa: F811
    order = ("Pneumonia, viral", "Pneumonia", "Normal")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)))
    table.add_prefix("logit").assign(label=order * 50).to_csv(tmp_path / "t.csv", index=False)
    options = {"outputs": "logits", "unseen": True, "cache": cache, "progress": False}
    [study] = uqcore.run(tmp_path / "t.csv", order=order, **options)
    assert study.classes == order
    outcome = cli(*shlex.split(study.info.command)[1:])
    assert outcome.code == 0 and "up to date" in outcome.err


def test_an_order_that_commas_make_ambiguous_is_refused():
    classes = ("a", "a,b", "b")
    assert grade_order(classes, ["a,b", "a", "b"]) == ("a,b", "a", "b")
    with pytest.raises(uqcore.UserError, match="two ways"):
        grade_order(classes, ["a", "b", "a", "b"])
