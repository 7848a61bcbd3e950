"""A rerun that would replace a finished study is killed, or finds the disk full."""

import errno
import os
import re
import signal

import numpy as np
import pytest

from tests.faults.children import cramped, killed
from tests.faults.damage import assert_same_figures, litter
from tests.pipeline.builders import Listener, run_baseline
from uqcore import open_study
from uqcore.pipeline.training.fit import fit_study
from uqcore.store.atomic import CannotWrite

KILLS = 20
fitted = {}


@pytest.fixture(autouse=True)
def each_fit_once(monkeypatch):
    """Fitting is most of a run, so it is repeated only if a case or one bit of a vector differs."""

    def fit(source, features, *rest):
        vectors = features.shards.vectors(source.cases["hash"].tolist())
        key = source.cases.to_csv(), vectors.tobytes()
        if key not in fitted:
            fitted[key] = fit_study(source, features, *rest)
        return fitted[key]

    monkeypatch.setattr("uqcore.pipeline.training.dataset_run.fit_study", fit)


def assert_recovers(cache, rerun):
    heard = Listener()
    study = run_baseline(rerun.folder, cache, replace=True, progress=heard)
    assert_same_figures(study, rerun.study)
    assert [warning for warning in heard.warnings if "damaged" in warning.lower()] == []
    assert litter(cache) == []
    assert list(study.file.path.parent.iterdir()) == [study.file.path]
    return " ".join(heard.notes)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_a_random_moment(start, cache, undisturbed, rerun, seed):
    """Each seed has its own stretch of the run, so that none is left out."""
    rng = np.random.default_rng(seed)
    step = rng.choice(np.array_split(np.arange(len(rerun.steps)), KILLS)[seed])
    delay = rng.choice([0, rng.exponential(0.05)])
    run = start(killed, rerun.folder, cache, step, delay, replace=True)
    assert run.exit_code() == -signal.SIGKILL
    found = open_study("tiles", cache=cache)
    is_old = found.info.fingerprint == undisturbed.info.fingerprint
    assert_same_figures(found, undisturbed if is_old else rerun.study)
    assert_recovers(cache, rerun)


def test_a_kill_in_the_middle_of_the_study_file(start, cache, undisturbed, rerun):
    run = start(cramped, rerun.folder, cache, 300_000, fatal=True, replace=True)
    assert run.exit_code() == -signal.SIGXFSZ
    assert {path.parent for path in litter(cache)} == {cache / "studies" / "tiles"}
    assert_same_figures(open_study("tiles", cache=cache), undisturbed)
    assert "embedded 0," in assert_recovers(cache, rerun)


def test_a_kill_before_the_old_study_is_retired(start, cache, rerun):
    last_removal = len(rerun.steps) - 1 - rerun.steps[::-1].index("os.remove")
    start(killed, rerun.folder, cache, last_removal, 0, replace=True).exit_code()
    assert len(list(cache.rglob("*.duckdb"))) == 2
    assert_same_figures(open_study("tiles", cache=cache), rerun.study)
    assert "up to date" in assert_recovers(cache, rerun)


@pytest.mark.parametrize(
    ("most_bytes", "place"), [(2000, "thumbnails|embeddings"), (300_000, "studies")]
)
def test_a_file_that_cannot_grow(start, cache, undisturbed, rerun, most_bytes, place):
    answer = start(cramped, rerun.folder, cache, most_bytes, replace=True).heard()
    assert re.match(rf"Error: Cannot write in \S+/({place})/tiles\S* \(File too large\)", answer)
    assert litter(cache) == []
    assert_same_figures(open_study("tiles", cache=cache), undisturbed)
    assert_recovers(cache, rerun)


def test_a_disk_that_only_says_it_is_full_when_synced(cache, undisturbed, rerun, monkeypatch):
    """As network shares and quotas do."""

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = set(cache.rglob("*.parquet"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CannotWrite, match=r"No space left on device.*Free some space"):
        run_baseline(rerun.folder, cache, replace=True)
    assert set(cache.rglob("*.parquet")) == before
    assert litter(cache) == []
    assert_same_figures(open_study("tiles", cache=cache), undisturbed)
