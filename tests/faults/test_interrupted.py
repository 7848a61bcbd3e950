"""A rerun that would replace a finished study is killed, or finds the disk full."""

import errno
import os
import re
import shutil
import signal

import numpy as np
import pytest

from tests.faults.children import cramped, killed
from tests.faults.damage import assert_same_figures, litter
from tests.pipeline.builders import Listener, run_baseline
from uqcore import open_study
from uqcore.pipeline.fit import fit_study
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import Cache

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

    monkeypatch.setattr("uqcore.pipeline.studies.fit_study", fit)


def assert_recovers(cache, rerun):
    heard = Listener()
    study = run_baseline(rerun.folder, cache, replace=True, progress=heard)
    assert_same_figures(study, rerun.study)
    assert [warning for warning in heard.warnings if "damaged" in warning.lower()] == []
    assert litter(cache) == []
    assert list(study.file.path.parent.iterdir()) == [study.file.path]
    return " ".join(heard.notes)


def test_twenty_kills_at_random_moments(start, undisturbed, rerun, tmp_path):
    rng, littered = np.random.default_rng(0), 0
    either = {study.about.fingerprint: study for study in (undisturbed, rerun.study)}
    runs = []
    for number, stretch in enumerate(np.array_split(np.arange(len(rerun.steps)), KILLS)):
        cache = shutil.copytree(undisturbed.cache.root, tmp_path / str(number))
        moment = rng.choice(stretch), rng.choice([0, rng.exponential(0.05)])
        runs.append((cache, start(killed, rerun.folder, cache, *moment, replace=True)))
        if number % 2:  # Two at a time.
            runs[-1][1].exit_code()
    for cache, run in runs:
        assert run.exit_code() == -signal.SIGKILL
        assert Cache(cache).readable("tiles")[1] == []
        found = open_study("tiles", cache=cache)
        assert_same_figures(found, either[found.about.fingerprint])
        littered += bool(litter(cache))
        assert_recovers(cache, rerun)
    assert littered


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
