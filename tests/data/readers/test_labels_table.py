import openpyxl
import pandas as pd
import pytest

from tests.data.builders import column_of, labels_of, read, write_images
from uqcore.errors import UserError

LABELS = {"scans/001.png": "NA", "scans/002.png": "None", "scans/010.png": "NA"}
CLEAN = "image,label\n001,NA\n002,None\n010,NA\n"


@pytest.fixture
def table(tmp_path):
    def write(text, name="labels.csv"):
        (write_images(tmp_path, *LABELS) / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def with_column(name, *cells):
    lines = zip(CLEAN.splitlines(), (name, *cells), strict=True)
    return "\n".join(f"{line},{cell}" for line, cell in lines)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",,,\n,,,,\n"),
        "Study of 2024\n\n" + CLEAN,
        CLEAN + CLEAN,
        CLEAN.replace("image", "key"),
        " File Name , Diagnosis \nSCANS\\001.PNG , NA\nD:\\x\\scans\\002.png,None\n./010.jpg,NA",
    ],
)
def test_a_table_as_people_save_it(text, table):
    path = table(text)
    assert labels_of(read(path)) == labels_of(read(path.parent)) == LABELS


def test_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Grades"], [], ["image", "grade"], ["001", 0], ["002", 2.0], ["010", 2]):
        workbook.active.append(row)
    workbook.save(write_images(tmp_path, *LABELS) / "labels.xlsx")
    assert list(labels_of(read(tmp_path)).values()) == ["0", "2", "2"]


@pytest.mark.parametrize("name", ["patient", "Patient ID", "case_id", "subject"])
def test_a_plain_patient_column_is_used(name, table):
    source = read(table(with_column(name, "07", "07", "7")))
    assert source.cases["patient"].tolist() == ["07", "07", "7"]


def test_an_id_that_repeats_is_asked_about(table):
    path = table("image,label,hosp_uid\n001,a,1\n002,b,2\n010,a,3\n011,b,3")
    write_images(path.parent, "scans/011.png")
    with pytest.raises(UserError, match="Is the column 'hosp_uid' the patient"):
        read(path)
    assert read(path, patient="hosp_uid").cases["patient"].tolist() == ["1", "2", "3", "3"]
    assert set(read(path, patient="none").cases["patient"]) == {""}


def test_other_columns_stay_with_their_case(table):
    source = read(table("image,label,age\n010,a,10\n001,b,1\n002,a,2"))
    assert source.columns.loc[source.cases.index, "age"].tolist() == ["1", "2", "10"]


def test_whatever_is_left_out_is_named(table):
    path = table(CLEAN + "404,NA\n011,\n")
    source = read(write_images(path.parent, "scans/011.png", "scans/012.png"))
    assert labels_of(source) == LABELS
    assert set(source.skipped) == {"404", "scans/011.png", "scans/012.png"}


def test_folders_give_the_label_and_split_that_the_table_lacks(tmp_path):
    write_images(tmp_path, "train/a/1.png", "test/b/2.png")
    (tmp_path / "patients.csv").write_text("image,patient\n1,p\n2,q")
    source = read(tmp_path)
    assert labels_of(source) == {"train/a/1.png": "a", "test/b/2.png": "b"}
    assert column_of(source, "split") == {"train/a/1.png": "train", "test/b/2.png": "test"}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CLEAN + "001,None", {}, "Rows 2, 5 .* more than one label"),
        (with_column("split", "train", "fold 1", "test"), {}, "Row 3 .* 'fold 1'"),
        (with_column("label", 1, 2, 3), {}, "two columns called 'label'"),
        (with_column("file", 1, 2, 3), {}, "More than one column may be the image"),
        (CLEAN.replace("label", "outcome"), {}, "--label-column, one of: image, outcome"),
        (CLEAN, {"label": "grade"}, "no column 'grade'.*image, label"),
        (CLEAN.replace("00", "x"), {}, "Only 1 of the 3 rows"),
        ("image,label\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_an_unclear_table_is_put_to_the_user(text, flags, message, table):
    path = table(text)
    for spec in (path, path.parent):
        with pytest.raises(UserError, match=message):
            read(spec, **flags)


def test_another_encoding_is_refused_with_the_remedy(table):
    path = table("")
    path.write_text(CLEAN, encoding="utf-16")
    with pytest.raises(UserError, match="CSV UTF-8"):
        read(path)


def test_several_tables_are_asked_about(table):
    chosen, root = table(CLEAN, "mine.csv"), table(CLEAN, "yours.csv").parent
    with pytest.raises(UserError, match=r"mine.csv, yours.csv.*--labels"):
        read(root)
    assert labels_of(read(root, labels=chosen)) == LABELS


def test_real_table_with_patients_is_found_by_itself(shared_data):
    cases = read(shared_data / "histo-ebhi").cases
    assert cases.groupby("labels").size().tolist() == [280, 129, 280, 59, 280, 42]
    assert cases["patient"].nunique() == 234


def test_real_files_of_one_name_are_told_apart_by_the_split(shared_data, tmp_path):
    root, labels = shared_data / "fundus-idrid", tmp_path / "labels.csv"
    train, test = map(pd.read_csv, sorted(root.glob("2. Groundtruths/*.csv")))
    pd.concat([train.assign(split="train"), test.assign(split="test")]).to_csv(labels, index=False)
    cases = read(root, labels=labels).cases
    counts = cases.groupby(["split", "labels"]).size().tolist()
    assert counts == [34, 5, 32, 19, 13, 134, 20, 136, 74, 49]
    assert cases["image"].str.contains("Testing").equals(cases["split"] == "test")
    with pytest.raises(UserError, match="may be any of"):
        read(root, labels=labels, split="none")
