"""What a run says of the files that it could not use, in the terminal and on the Data page."""

import numpy as np
import pytest
from PIL import Image

import uqcore
from tests.data.builders import write_images
from tests.data.files import dicom
from uqcore.pipeline.predictor import NewImage, Predictor
from uqcore.pipeline.training.preparation import decoding_notices
from uqcore.present.pages.data_page import stored_dataset
from uqcore.present.pages.upload import opinions

NAMES = [f"{'ab'[k % 2]}/scan{k:02d}.png" for k in range(60)]


def run(root):
    return uqcore.run(root, backbone="pixel-baseline", cache=root.parent / "cache")[0]


def test_each_fault_is_counted_and_named_on_every_run(tmp_path, capsys):
    root = write_images(tmp_path / "set", *NAMES, "lone/only.png")
    (root / "a/cut.png").write_bytes((root / NAMES[0]).read_bytes()[:90])
    (root / "b/empty.jpg").touch()
    (root / "b/gone.png").symlink_to("nowhere")
    (root / "b/copy.png").write_bytes((root / NAMES[0]).read_bytes())
    (root / "a/clip").write_bytes(dicom(np.arange(48, dtype="u1").reshape(3, 4, 4)))
    Image.fromarray(np.eye(8, dtype=bool)).save(root / "a/outline.png")
    for _ in range(2):
        study, messages = run(root), capsys.readouterr().err
        assert (
            "Skipped 1 (damaged, cut short or in a form that cannot be decoded): a/cut" in messages
        )
        assert "the file is empty): b/empty.jpg" in messages
        assert "a/clip: The file holds 3 frames. The first was used." in messages
        assert "a/outline.png: The picture has only a few flat colours" in messages
        assert "different labels: a/scan00.png, b/copy.png" in messages
        assert "Only one image of lone" in messages
    assert len(study.export()) == len(NAMES) + 4
    page = repr(stored_dataset([study.file], 0))
    for expected in ("3 files skipped", "a/cut.png", "b/empty.jpg", "b/gone.png", "a/outline.png"):
        assert expected in page

    clip = dicom(np.arange(80, dtype="u1").reshape(5, 4, 4))
    upload_page = repr(opinions(Predictor([study]).assess(NewImage("clip", clip))))
    assert "The file holds 5 frames. The first was used." in upload_page


def test_many_faults_stop_the_run_and_store_nothing(tmp_path):
    root = write_images(tmp_path / "set", *NAMES)
    for name in NAMES[:7]:
        (root / name).write_text(f"<html>{name}")
    with pytest.raises(uqcore.UserError, match=r"Stopped: at least 7 of 60 .* a/scan00\.png"):
        run(root)
    assert not list((tmp_path / "cache").rglob("*.duckdb"))


def test_copies_of_one_fault_each_count(tmp_path):
    root = write_images(tmp_path / "set", *NAMES)
    for name in NAMES[:20]:
        (root / name).write_bytes(b"")
    with pytest.raises(uqcore.UserError, match=r"Stopped: at least 20 of 60"):
        run(root)


def test_clips_of_many_lengths_make_one_line():
    notes = {f"{k}.dcm": f"The file holds {k} frames. The first was used." for k in range(2, 9)}
    [notice], remark = decoding_notices(notes), "The file holds several frames. The first was used."
    assert notice.text() == f"7 images (2.dcm, 3.dcm, 4.dcm and 4 more): {remark}"
    assert notice.text(examples=False) == f"7 images: {remark}"
