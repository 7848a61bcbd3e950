import tracemalloc

import numpy as np
import pytest

from tests.data.builders import read, write_npz
from tests.data.chest import write_chest
from uqcore.errors import UserError


@pytest.mark.parametrize("shape", [(6, 5), (6, 5, 1), (6, 5, 3)])
def test_each_name_gives_its_own_row_in_any_order(shape, tmp_path):
    arrays = write_npz(tmp_path / "mine.npz", shape)
    source = read(tmp_path / "mine.npz")
    cases = source.cases.sample(frac=0.8, random_state=0)
    loaders = list(source.pixels.loaders(list(cases["image"])))
    for image, labels, load in zip(cases["image"], cases["labels"], loaders, strict=True):
        split, row = image.split("/")
        expected = arrays[f"{split}_images"][int(row)].reshape(6, 5, -1)
        assert (np.asarray(load(None).image) == expected).all()
        assert labels == tuple(arrays[f"{split}_labels"][int(row)])
    assert (source.name, source.classes, source.modality) == ("mine", ("0", "1"), None)


def test_a_known_name_brings_what_is_known(tmp_path):
    write_npz(tmp_path / "retinamnist_224.npz", classes=5)
    source = read(tmp_path / "retinamnist_224.npz")
    assert source.name == source.known_as == "retinamnist_224"
    assert (source.classes[4], source.modality, source.task.ordered) == (
        "Proliferative",
        "fundus",
        True,
    )
    assert "CC BY 4.0" in source.credit


def test_other_labels_under_a_known_name_get_no_class_names(tmp_path):
    write_npz(tmp_path / "breastmnist.npz", classes=3)
    source = read(tmp_path / "breastmnist.npz")
    assert (source.classes, source.known_as) == (("0", "1", "2"), "")


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (np.zeros((2, 4, 4), "f4"), [0, 1], "uint8"),
        (np.zeros((2, 4, 4, 4), "u1"), [0, 1], "Volumes"),
        (np.zeros((2, 4, 4), "u1"), [0, 1, 1], "each of 2 images"),
        (np.zeros((2, 4, 4), "u1"), [None, 1], "plain array"),
        (np.zeros((2, 4, 4), "u1"), [[0, 2], [1, 1]], "0 or 1"),
        (np.zeros((2, 4, 4), "u1"), [[0, 0], [0, 0]], "has a finding"),
    ],
)
def test_unusable_arrays_are_refused(images, labels, message, tmp_path):
    np.savez(tmp_path / "mine.npz", train_images=images, train_labels=labels)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "mine.npz")


def test_a_cut_file_is_refused(tmp_path):
    path = tmp_path / "mine.npz"
    write_npz(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        read(path)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("breastmnist", {"Malignant": 210, "Normal or benign": 570}),
        ("pneumoniamnist", {"Normal": 1583, "Pneumonia": 4273}),
    ],
)
def test_real_class_names_fit_the_published_counts(name, counts, shared_data):
    source = read(shared_data / "medmnist" / f"{name}.npz")
    assert dict(zip(source.classes, source.cases.groupby("labels").size(), strict=True)) == counts


def test_chestmnist_has_any_number_of_findings(tmp_path):
    arrays = write_chest(tmp_path / "chestmnist_64.npz")
    source = read(tmp_path / "chestmnist_64.npz")
    assert (source.task.multi_label, source.known_as) == (True, "chestmnist_64")
    assert (source.classes[0], source.classes[13]) == ("Atelectasis", "Hernia")
    for image, labels in zip(source.cases["image"], source.cases["labels"], strict=True):
        split, row = image.split("/")
        assert [k in labels for k in range(14)] == list(arrays[f"{split}_labels"][int(row)])
    with pytest.raises(UserError, match="not grades"):
        read(tmp_path / "chestmnist_64.npz", order=source.classes)


def test_one_hot_labels_are_classes(tmp_path):
    marks = np.eye(3, dtype=int)[[2, 0, 1]]
    np.savez(tmp_path / "mine.npz", train_images=np.zeros((3, 4, 4), "u1"), train_labels=marks)
    source = read(tmp_path / "mine.npz")
    assert (source.task.multi_label, source.cases["labels"].tolist()) == (False, [(2,), (0,), (1,)])


def test_memory_does_not_grow_with_the_file(tmp_path):
    peaks = []
    for rows in (40, 400):  # 2 MB and 20 MB of pixels.
        images, path = np.zeros((rows, 224, 224), "u1"), tmp_path / f"{rows}.npz"
        np.savez_compressed(path, train_images=images, train_labels=np.arange(rows) % 2)
        tracemalloc.start()
        source = read(path)
        for load in source.pixels.loaders(list(source.cases["image"])):
            load(None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2**20
