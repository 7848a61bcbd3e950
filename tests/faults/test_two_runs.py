import numpy as np
import pytest

import uqcore
from tests.faults.children import paused
from tests.faults.damage import assert_same_figures, litter
from tests.pipeline.builders import Listener
from tests.pipeline.hospitals import hospital
from uqcore import open_study
from uqcore.errors import UserError
from uqcore.store.cache import Cache


@pytest.fixture
def empty(tmp_path):
    return tmp_path / "empty"


def test_the_second_of_two_like_runs_waits_and_finds_the_work_done(
    start, few_tiles, empty, undisturbed
):
    first = start(paused, few_tiles, empty, "Embedding")
    assert first.heard() == "paused"
    second = start(paused, few_tiles, empty, None)
    assert second.heard() == "waiting"
    first.go_on()
    assert "Stored tiles" in first.heard()
    assert "up to date" in second.heard()
    assert_same_figures(open_study("tiles", cache=empty), undisturbed)


def test_a_run_with_other_settings_does_not_overwrite_one_that_finished_meanwhile(
    start, few_tiles, empty, undisturbed
):
    first = start(paused, few_tiles, empty, "Fitting")
    assert first.heard() == "paused"
    second = start(paused, few_tiles, empty, None, seed=1)
    assert second.heard() == "waiting"
    first.go_on()
    assert "other cases or settings. Add --replace" in second.heard()
    assert_same_figures(open_study("tiles", cache=empty), undisturbed)


def test_a_waiting_run_takes_over_from_a_killed_one(start, few_tiles, empty, undisturbed):
    first = start(paused, few_tiles, empty, "Fitting")
    assert first.heard() == "paused"
    second = start(paused, few_tiles, empty, None)
    assert second.heard() == "waiting"
    first.process.kill()
    assert "embedded 0," in second.heard()
    assert_same_figures(open_study("tiles", cache=empty), undisturbed)


def test_two_runs_race_safely_where_no_lock_can_be_had(start, few_tiles, empty, undisturbed):
    empty.mkdir()
    (empty / "locks").touch()
    runs = [start(paused, few_tiles, empty, "Embedding") for _ in range(2)]
    assert [run.heard() for run in runs] == ["paused"] * 2
    for run in runs:
        run.go_on()
    earlier, later = sorted((run.heard() for run in runs), key=lambda said: "Stored" in said)
    assert "Stored tiles" in later
    assert "Stored tiles" in earlier or "has been removed or replaced" in earlier
    assert len(list(empty.rglob("*.duckdb"))) == 1
    assert litter(empty) == []
    assert_same_figures(open_study("tiles", cache=empty), undisturbed)


def test_a_data_set_is_not_removed_from_under_its_run(start, cache, rerun, cli):
    run = start(paused, rerun.folder, cache, "Fitting", replace=True)
    assert run.heard() == "paused"
    assert "in progress" in cli("remove", "tiles", "--yes").err
    with pytest.raises(UserError, match="in progress"):
        Cache(cache).remove("tiles", "pixel-baseline")
    run.go_on()
    assert "Stored tiles" in run.heard()
    assert_same_figures(open_study("tiles", cache=cache), rerun.study)
    assert cli("remove", "tiles", "--yes").code == 0
    assert list(cache.glob("*/*")) == []


class Waiting(Exception):
    pass


class Impatient(Listener):
    def note(self, text):
        if text.startswith("Waiting"):
            raise Waiting


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tiles at east", {}),
        ("tiles at east", {"unlabelled": True}),
        ("local", {"save_as": "local"}),
        ("tiles at north", {"source": None, "test_on": "site=north"}),
    ],
)
def test_a_validation_waits_for_the_lock_of_its_study(cache, tmp_path, name, options):
    options = {"source": hospital(tmp_path / "east", patients=12)} | options
    with Cache(cache).lock(name, "pixel-baseline", pytest.fail), pytest.raises(Waiting):
        uqcore.validate("tiles", cache=cache, progress=Impatient(), **options)
    assert Cache(cache).files(name) == []


def test_an_import_waits_for_the_lock_of_its_study(empty, tmp_path):
    np.savez(tmp_path / "own.npz", features=np.eye(40), labels=np.arange(40) % 2)
    with Cache(empty).lock("own", "imported-features", pytest.fail), pytest.raises(Waiting):
        uqcore.run(tmp_path / "own.npz", cache=empty, progress=Impatient())
    assert Cache(empty).files() == []
