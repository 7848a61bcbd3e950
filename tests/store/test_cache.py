import errno
import shutil
from urllib.parse import unquote

import pytest

from tests.store.builders import a_study
from uqcore.errors import UserError
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import Cache, file_name
from uqcore.store.study_file import read_study


@pytest.fixture
def cache(tmp_path):
    return Cache.at(tmp_path / "deep" / "cache")


def test_a_rerun_gets_a_new_path_and_retires_the_old_file(cache):
    old, new = cache.save(a_study(seed=1)), cache.save(a_study(seed=2))
    assert old.path != new.path
    assert list(new.path.parent.iterdir()) == [new.path]
    assert [file.info.seed for file in cache.files()] == [2]


def test_the_newest_file_wins_where_an_old_one_lingers(cache):
    new = cache.save(a_study())
    shutil.copy(new.path, new.path.with_name(f"small.{0:020x}.duckdb"))
    assert cache.files() == [new]


def test_a_rerun_beats_a_file_from_a_clock_that_ran_ahead(cache):
    first = cache.save(a_study(seed=1)).path
    first.rename(first.with_name(f"small.7{0:019x}.duckdb"))
    cache.save(a_study(seed=2))
    assert [file.info.seed for file in cache.files()] == [2]


@pytest.mark.parametrize("name", ["../../out", "..", "a\\b/c", "*", "[x]'; --", "视网膜 v1.2%41"])
def test_hostile_names_stay_in_the_cache_and_touch_no_other_study(cache, tmp_path, name):
    bystander = cache.save(a_study())
    saved = cache.save(a_study(dataset=name, backbone=name))
    assert saved.path.resolve().parent.parent == cache.root / "studies"
    assert unquote(file_name(name)) == saved.info.dataset == name
    assert cache.remove(name, name) == [saved]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [bystander.path]


@pytest.mark.parametrize("name", ["", "  ", "x" * 300])
def test_an_empty_or_endless_name_is_refused(name):
    with pytest.raises(UserError, match="empty or too long"):
        file_name(name)


def test_a_damaged_study_does_not_hide_the_others(cache):
    good, bad = cache.save(a_study()), cache.save(a_study(backbone="other"))
    assert cache.readable() == ([bad, good], [])
    bad.path.write_bytes(b"rubbish")
    readable, [fault] = cache.readable()
    assert readable == [good]
    assert bad.path.name in fault


def test_a_full_disk_keeps_the_old_study_and_leaves_no_litter(cache, monkeypatch):
    def run_out_of_space(study, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")

    old = cache.save(a_study())
    monkeypatch.setattr("uqcore.store.cache.write_study", run_out_of_space)
    with pytest.raises(CannotWrite, match="No space left"):
        cache.save(a_study())
    assert list(old.path.parent.iterdir()) == [old.path]


def test_embeddings_go_with_the_last_study(cache):
    cache.save(a_study())
    cache.save(a_study(backbone="other"))
    shards = cache.embeddings("eyes", "key", "fp32")
    shards.add(["h"], [b"1234"], [""])
    cache.remove("eyes", "other")
    assert [found.folder for found in cache.embeddings_anywhere("key")] == [shards.folder]
    sizes = [path.stat().st_size for path in cache.root.rglob("*") if path.is_file()]
    assert cache.disk_use("eyes") == sum(sizes) > 0
    cache.remove("eyes", "small")
    assert cache.disk_use("eyes") == 0


def test_finding_nothing_lists_the_choices(cache):
    with pytest.raises(UserError, match="uqcore demo"):
        cache.find("eyes")
    cache.save(a_study())
    with pytest.raises(UserError, match="Choose from: eyes"):
        cache.find("ears")
    with pytest.raises(UserError, match="It has: small"):
        cache.find("eyes", "large")


def test_a_moved_cache_still_opens(cache, tmp_path, monkeypatch):
    cache.save(a_study())
    monkeypatch.setenv("UQCORE_CACHE", str(cache.root.rename(tmp_path / "moved")))
    [file] = Cache.at().files()
    assert read_study(file.path).info == a_study().info
