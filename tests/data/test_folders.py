import pytest

from tests.data.builders import column_of, labels_of, read, write_images
from uqcore.errors import UserError


def test_numbered_classes_sort_as_numbers_and_are_not_taken_for_grades(tmp_path):
    source = read(write_images(tmp_path, "10/a.png", "2/a.png", "1/a.png"))
    assert source.classes == ("1", "2", "10")
    assert (source.ordered, source.modality) == (False, None)


def test_hidden_and_stray_files_are_no_cases(tmp_path):
    write_images(tmp_path, "a/1.png", "b/bare", "a/._1.png", ".cache/1.png", "__MACOSX/a/1.png")
    (tmp_path / "a" / "notes.txt").write_text("notes")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert labels_of(read(tmp_path)) == {"a/1.png": "a", "b/bare": "b"}


def test_splits_share_one_list_of_classes_under_a_wrapping_folder(tmp_path):
    names = ["all/Train/a/1.png", "all/Train/b/1.png", "all/valid/b/1.png", "all/Test/B/1.png"]
    source = read(write_images(tmp_path, *names))
    assert [labels_of(source)[name] for name in names] == ["a", "b", "b", "b"]
    assert [column_of(source, "split")[n] for n in names] == ["train", "train", "val", "test"]


@pytest.mark.parametrize("unlabelled", ["test/1.png", "test/images/1.png", "test/unknown/1.png"])
def test_an_unlabelled_folder_is_no_split(unlabelled, tmp_path):
    source = read(write_images(tmp_path, "train/a/1.png", "train/b/1.png", unlabelled))
    assert source.classes == ("a", "b")
    assert source.skipped == {unlabelled: "not in a class folder"}


def test_masks_are_left_out_and_named(tmp_path):
    masks = ["a/masks/1.png", "b/1_mask.png"]
    source = read(write_images(tmp_path, "a/images/1.png", "b/1.png", *masks))
    assert labels_of(source) == {"a/images/1.png": "a", "b/1.png": "b"}
    assert sorted(source.skipped) == masks


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no JPEG"),
        (["1.png", "2.png"], "no labels.*--labels"),
        (["a/1.png", "a/2.png"], "Only one class"),
        (["train/a/1.png", "b/1.png"], "others are not"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(names, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write_images(tmp_path, *names))


def test_real_split_folders(shared_data):
    source = read(shared_data / "cxr-kermany")
    assert source.classes == ("BacterialPneumonia", "Normal", "ViralPneumonia")
    counts = source.cases.groupby(["split", "labels"]).size().tolist()
    assert counts == [416, 567, 264, 144, 207, 99]
