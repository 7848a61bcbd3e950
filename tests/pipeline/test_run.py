import shutil
import signal

import numpy as np
import pandas as pd
import pytest

import uqcore
from tests.pipeline.builders import Listener, python, run_baseline
from uqcore.backbones.embedding.engines import PixelEngine
from uqcore.errors import UserError
from uqcore.store.cache import Cache


@pytest.fixture
def no_embedding(monkeypatch):
    monkeypatch.setattr(PixelEngine, "start", lambda *_: pytest.fail("an image was embedded"))


def test_a_second_run_embeds_and_fits_nothing(folder, cache, study, no_embedding):
    heard = Listener()
    assert run_baseline(folder, cache, progress=heard).file == study.file
    assert "plan" in heard.events
    assert "Fitting" not in heard.events


def test_a_new_seed_refits_without_embedding(folder, cache, study, no_embedding):
    again = run_baseline(folder, cache, seed=1, replace=True)
    assert not again.export()["role"].equals(study.export()["role"])
    assert not study.file.path.exists()
    assert uqcore.open_study("tiles", cache=cache).info.seed == 1


@pytest.mark.parametrize("change", [{"seed": 1}, {"per_image": True}, {"limit": 200}])
def test_other_settings_need_replace(folder, cache, study, change):
    with pytest.raises(UserError, match=r"--replace.*--name"):
        run_baseline(folder, cache, **change)
    assert Cache.at(cache).files() == [study.file]


def test_a_changed_label_needs_replace_or_another_name(folder, cache, tmp_path, no_embedding):
    table = pd.read_csv(folder / "labels.csv")
    table.loc[0, "label"] = table["label"].iloc[-1]
    table.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(UserError, match="--replace"):
        run_baseline(folder, cache, labels=tmp_path / "new.csv")
    other = run_baseline(folder, cache, labels=tmp_path / "new.csv", name="relabelled")
    assert other.export()["label"].tolist() == table["label"].tolist()
    assert [file.dataset for file in Cache.at(cache).files()] == ["relabelled", "tiles"]


KILLED_RUN = """
import os, signal, sys
import uqcore
from uqcore.store import shards

shards.ROWS_PER_SHARD = 100
add = shards.Shards.add

def add_then_die(self, *rows):
    add(self, *rows)
    if "embeddings" in self.folder.parts:
        os.kill(os.getpid(), signal.SIGKILL)

shards.Shards.add = add_then_die
uqcore.run(sys.argv[1], name="tiles", backbone="pixel-baseline", cache=sys.argv[2])
"""


def test_a_killed_run_resumes_and_ends_with_the_same_study(folder, study, tmp_path):
    assert python(KILLED_RUN, folder, tmp_path / "killed").returncode == -signal.SIGKILL
    assert Cache.at(tmp_path / "killed").files() == []
    heard = Listener()
    resumed = run_baseline(folder, tmp_path / "killed", progress=heard)
    assert f"embedded {study.info.images - 100}, 100 cached" in " ".join(heard.notes)
    assert heard.events.index("plan") < heard.events.index("Embedding")
    pd.testing.assert_frame_equal(resumed.export(), study.export())


def test_a_moved_cache_opens_with_its_pictures(cache, study, tmp_path):
    expected = study.report()
    moved = uqcore.open_study("tiles", cache=shutil.move(cache, tmp_path / "it's elsewhere"))
    assert moved.report() == expected
    pictures = moved.thumbnails(moved.pool.cases["hash"].tolist())
    assert {picture[:2] for picture in pictures} == {b"\xff\xd8"}


def test_a_damaged_study_is_refitted(folder, cache, study, no_embedding):
    study.file.path.write_bytes(b"not a database")
    with pytest.raises(UserError):
        uqcore.open_study("tiles", cache=cache)
    pd.testing.assert_frame_equal(run_baseline(folder, cache).export(), study.export())


def test_an_unreadable_image_is_named_and_many_stop_the_run(folder, cache, tmp_path):
    copy, heard = shutil.copytree(folder, tmp_path / "copy"), Listener()
    (copy / "0003.png").write_bytes(b"cut short")
    study = run_baseline(copy, cache, name="damaged", progress=heard)
    assert list(study.stored.skipped) == ["0003.png"]
    assert "0003.png" not in set(study.export()["image"])
    assert any("0003.png" in warning for warning in heard.warnings)
    assert run_baseline(copy, cache, name="damaged").file == study.file
    for number in range(60):
        (copy / f"{number:04d}.png").write_bytes(b"cut short %d" % number)
    with pytest.raises(UserError, match="cannot be read"):
        run_baseline(copy, cache, name="ruined")


def test_no_patient_has_two_roles(study):
    table = study.export()
    assert table.groupby("patient")["role"].nunique().max() == 1
    assert set(table["role"]) == {"train", "tune", "calibration", "test"}


def test_dinov2_tells_real_tissues_apart(shared_data, tmp_path):
    source = shared_data / "histo-kather2016-sample"
    [study] = uqcore.run(source, limit=64, precision="fp32", cache=tmp_path, progress=False)
    assert study.backbone == "dinov2-small"
    assert study.report("none")["metrics"]["auroc"] > 0.85
    assert any("split by tile" in warning for warning in study.info.warnings)
    assert np.allclose(study.export().filter(like="probability:").dropna().sum(axis=1), 1)
    with pytest.raises(UserError, match="precision"):
        uqcore.run(source, limit=64, precision="bf16", cache=tmp_path, progress=False)
