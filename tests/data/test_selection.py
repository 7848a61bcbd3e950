"""`--where` and `--rename`, against the files that a user would otherwise have to edit."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.data.builders import labels_of, made_up, write_images, write_npz
from uqcore.data import limits
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.dispatch import read_source
from uqcore.data.selection import renamed, rows_chosen
from uqcore.data.steps import Step
from uqcore.errors import UserError
from uqcore.tasks import CLASSES_TASK, FINDINGS_TASK, GRADES_TASK

TABLE = pd.DataFrame(
    {
        "View Position": ["PA", "ap ", "LL", "", "PA"],
        "grade": ["1.0", "1", "10", "-1.0", "0"],
        "site": ["Leeds, UK", "Leeds", "Oslo", "Oslo", "a=b"],
        "findings": ["Mass|Hernia", "Mass", "Hernia", "", "Oedema"],
    }
)


def read(path, **options):
    return read_source(path, ReadOptions(**options), Path("unused"), print)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["view_position = pa"], [0, 4]),
        (["VIEW POSITION==PA, AP"], [0, 1, 4]),
        (["View Position!=PA,LL"], [1, 3]),
        (["View Position="], [3]),
        (["View Position!=", "site!=oslo"], [0, 1, 4]),
        (["grade=1"], [0, 1]),
        (["grade=-1,10.0"], [2, 3]),
        (["site=leeds,uk"], [0]),
        (["site=Oslo,Leeds, UK"], [0, 2, 3]),
        (['site="Leeds, UK", Leeds'], [0, 1]),
        (["site=a=b"], [4]),
        (["findings!=hernia"], [1, 3, 4]),
    ],
)
def test_conditions_keep_the_rows_that_they_name(where, rows):
    kept, steps = rows_chosen(TABLE, where, "t.csv")
    assert list(kept.index) == rows
    assert sum(step.count for step in steps) == len(TABLE) - len(rows)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (["grade>=1"], "cannot read"),
        (["PA"], "COLUMN=VALUE"),
        (["site!=Olso"], "No row has 'Olso' in 'site'. Its values are: .*'Oslo'"),
        (["View Positon=PA"], "no column 'View Positon'.*View Position, grade"),
        (["site=Oslo", "site=Leeds"], "No row meets .* list them"),
    ],
)
def test_a_slip_in_a_condition_is_named(where, message):
    with pytest.raises(UserError, match=message) as error:
        rows_chosen(TABLE, where, "t.csv")
    assert error.value.notice.option == "where"


def test_a_comma_that_may_be_read_in_two_ways_is_asked_about():
    table = pd.DataFrame({"x": ["a", "b", "a,b"]})
    with pytest.raises(UserError, match="one value or 2"):
        rows_chosen(table, ["x=a,b"], "t.csv")
    assert list(rows_chosen(table, ['x="a","b"'], "t.csv")[0].index) == [0, 1]


def test_rows_are_chosen_before_they_are_judged(tmp_path):
    write_images(tmp_path, *(f"{k}.png" for k in range(5)))
    rows = ["0.png,viral,train,X", "1.png,bacterial,test,X", "2.png,clear,test,X"]
    rows += ["2.png,viral,test,CT", "3.png,#N/A,later,CT", "4.png,pending,test,X"]
    rows += [f"absent{k}.png,clear,test,CT" for k in range(9)]
    (tmp_path / "t.csv").write_text("\n".join(["image,dx,split,modality", *rows]))
    rename = {"Viral": "ill", "bacterial": "ILL"}
    where = ("modality=x", "label!=pending")
    source = read(tmp_path, where=where, rename=rename, order=("ill", "clear"))
    assert labels_of(source) == {"0.png": "ill", "1.png": "ill", "2.png": "clear"}
    assert source.classes == ("ill", "clear") and not source.skipped
    assert source.steps == (
        Step("where", "modality=x", 11, "row"),
        Step("where", "label!=pending", 1, "case"),
        Step("rename", "bacterial=ill", 1, "case"),
        Step("rename", "viral=ill", 1, "case"),
    )
    assert "--where 'modality=x' left out 11 rows." in source.notes


def test_folders_and_archives_are_chosen_by_class_and_split(tmp_path, monkeypatch):
    names = [f"{split}/{label}/0.png" for split in ("train", "test") for label in "abcd"]
    folder = write_images(tmp_path / "images", *names)
    monkeypatch.setattr(limits, "MAX_CLASSES", 3)
    source = read(folder, where=("class!=A", "split=test"), rename={"d": "B"})
    assert labels_of(source) == {"test/b/0.png": "b", "test/c/0.png": "c", "test/d/0.png": "b"}
    write_npz(tmp_path / "set.npz", classes=3, rows=6)
    assert len(read(tmp_path / "set.npz", where=("label=0,2",)).cases) == 12
    monkeypatch.undo()
    with pytest.raises(UserError, match=r"no column 'view'.*label, image, split"):
        read(folder, where=("view=PA",))
    with pytest.raises(UserError, match=r"--where leaves too few classes \(a\)"):
        read(folder, where=("label=a",))


def test_classes_are_counted_once_they_are_chosen(tmp_path, monkeypatch):
    folder = write_images(tmp_path, *(f"{label}/{label}.png" for label in "abcd"))
    monkeypatch.setattr(limits, "MAX_CLASSES", 3)
    assert read(folder, where=("label!=a",)).classes == ("b", "c", "d")
    with pytest.raises(UserError, match="4 classes"):
        read(folder)
    (folder / "labels.csv").write_text("image,label,view\na,p|q,PA\nb,p,AP\nc,q|r,AP\nd,s,AP")
    assert read(folder, rename={"s": "r"}).classes == ("p", "q", "r")
    (folder / "labels.csv").write_text("image,label,view\na,ill,PA\nb,well,AP")
    with pytest.raises(UserError, match=r"--where leaves too few classes \(ill\)"):
        read(folder, where=("view=PA",))


@pytest.mark.parametrize(
    ("rename", "labels"),
    [({"a": "b", "b": "a"}, "bac"), ({"a": "b", "b": "c"}, "bcc"), ({"A ": "z"}, "zbc")],
)
def test_renames_apply_at_once_and_equal_editing_the_labels(rename, labels):
    source, edited = renamed(made_up(3, list("abc")), rename), made_up(3, list(labels))
    assert source.classes == edited.classes and source.cases.equals(edited.cases)


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"x": "a"}, "no class 'x'.*a, b"),
        ({"a": " "}, "no new name"),
        ({"a": "x", "A": "y"}, "twice"),
    ],
)
def test_a_slip_in_a_rename_is_named(rename, message):
    with pytest.raises(UserError, match=message):
        renamed(made_up(2), rename)


def test_grades_stay_grades_only_if_neighbours_merge():
    grades = replace(made_up(3, list("abc")), task=GRADES_TASK)
    low = renamed(grades, {"a": "low", "b": "low"})
    assert (low.classes, low.task) == (("low", "c"), GRADES_TASK)
    assert renamed(grades, {"c": "a"}).task == CLASSES_TASK


def test_a_merged_finding_is_present_if_any_part_is_and_else_unknown_if_any_is():
    source = made_up(3, list("abc"))
    cases = source.cases.assign(labels=[(0, 1), (0,), ()], ignored=[(2,), (1,), (1,)])
    merged = renamed(replace(source, cases=cases, task=FINDINGS_TASK), {"b": "a"}).cases
    assert list(merged["labels"]) == [(0,), (0,), ()]
    assert list(merged["ignored"]) == [(1,), (), (0,)]


@pytest.mark.parametrize(("findings", "classes"), [(False, ("clear", "lump")), (True, ("lump",))])
def test_readers_vote_after_their_words_are_merged(tmp_path, findings, classes):
    write_images(tmp_path, "0.png", "1.png")
    none = "No finding" if findings else "clear"
    rows = ["0.png,a,mass", "0.png,b,nodule", *(f"1.png,{reader},{none}" for reader in "abc")]
    (tmp_path / "t.csv").write_text("\n".join(["image,reader,label", *rows, f"0.png,c,{none}"]))
    source = read(tmp_path, findings=findings, rename={"mass": "lump", "nodule": "lump"})
    assert source.classes == classes
    assert source.cases["labels"].iloc[0] == (classes.index("lump"),)
