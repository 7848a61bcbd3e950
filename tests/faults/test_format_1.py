"""A cache as the first release wrote it. Every later version must pass this, unchanged."""

import json
import tarfile

import pytest

import uqcore
from tests.faults.format_1.make import HERE, figures
from tests.pipeline.builders import Listener, run_baseline
from uqcore.store.cache import Cache

RECORDED = json.loads((HERE / "recorded.json").read_text())


@pytest.fixture
def cache(tmp_path):
    with tarfile.open(HERE / "cache.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


def flat(tree, path=()):
    if not isinstance(tree, dict | list | tuple):
        return {path: tree}
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {k: v for key, branch in branches for k, v in flat(branch, (*path, key)).items()}


def test_every_study_opens_with_its_recorded_figures(cache):
    files, faults = Cache(cache).readable(thorough=True)
    assert faults == []
    found = {
        f"{file.dataset}:{file.backbone}": figures(uqcore.Study(Cache(cache), file))
        for file in files
    }
    assert flat(found) == pytest.approx(flat(RECORDED), abs=1e-9, nan_ok=True)


def test_every_study_is_reported(cli):
    for name in RECORDED:
        dataset, backbone = name.split(":")
        code, out, _ = cli("report", dataset)
        assert code == 0 and backbone in out


def test_its_embeddings_and_study_are_reused(cache):
    heard = Listener()
    run_baseline(cache / "images", cache, progress=heard)
    assert "pixel-baseline: embedded 0, 74 cached (fp32)." in heard.notes
    assert "tiles with pixel-baseline is up to date." in heard.notes
