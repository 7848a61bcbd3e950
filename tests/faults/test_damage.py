import json
import shutil
import subprocess
import sys
from dataclasses import replace

import duckdb
import numpy as np
import pytest

from tests.faults.children import unprivileged
from tests.faults.damage import assert_same_figures, cut, flip, flip_in_table, make_newer, snapshot
from tests.pipeline.builders import Listener, run_baseline
from tests.pipeline.hospitals import hospital
from uqcore import open_study, run, validate
from uqcore.errors import UserError
from uqcore.store import shards, study_file
from uqcore.store.atomic import digest_of
from uqcore.store.cache import Cache
from uqcore.store.shards import Shards
from uqcore.store.study_file import DamagedStudy, read_study

HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"


@pytest.fixture
def file(cache):
    return Cache(cache).find("tiles")[0].path


@pytest.mark.parametrize("harm", [cut, flip])
def test_damaged_shards_are_made_again(cache, few_tiles, undisturbed, harm):
    whole = {path: path.read_bytes() for path in cache.rglob("*.parquet")}
    for path in whole:
        harm(path)
    heard = Listener()
    run_baseline(few_tiles, cache, progress=heard)
    assert f"Damaged shards in the cache: {len(whole)}." in " ".join(heard.warnings)
    assert f"embedded {undisturbed.info.images}," in " ".join(heard.notes)
    assert {path: path.read_bytes() for path in cache.rglob("*.parquet")} == whole


def test_no_damaged_byte_of_a_shard_breaks_a_reader_or_spreads_to_another_data_set(tmp_path):
    source, values = Shards(tmp_path / "source"), {"a" * 32: b"1234", "b" * 32: b"5678"}
    source.add(list(values), list(values.values()), ["", "note"])
    [path] = source.files()
    whole = path.read_bytes()
    for place in range(0, len(whole), 7):
        path.unlink()
        damaged = source.folder / f"{place:024x}.parquet"
        damaged.write_bytes(whole)
        flip(path := damaged, place)
        assert set(dict(source.values(list(values))).items()) <= set(enumerate(values.values()))
        Shards(tmp_path / "copy").adopt([source], list(values))
    assert not (tmp_path / "copy").exists()


def test_a_flipped_byte_anywhere_in_a_study_is_named_or_harmless(cache, file, undisturbed):
    digest = digest_of(file)
    assert file.stem.endswith(digest), "Every check would be a full read."
    whole, named = file.read_bytes(), 0
    places = [9, 4200, 8300, *np.random.default_rng(0).integers(len(whole), size=8)]
    for number, place in enumerate(places):
        file = file.rename(file.with_name(f"pixel-baseline.{number:016x}{digest}.duckdb"))
        file.write_bytes(whole)
        flip(file, place)
        if Cache(cache).readable("tiles")[1]:
            named += 1
            with pytest.raises(DamagedStudy):
                read_study(file)
        else:
            assert_same_figures(open_study("tiles", cache=cache), undisturbed)
    assert named > len(places) / 2


@pytest.mark.parametrize(
    ("harm", "fault"),
    [(cut, "is damaged"), (flip_in_table, "is damaged"), (make_newer, "Upgrade uqcore")],
)
def test_the_terminal_names_a_bad_study_and_shows_the_rest(cache, undisturbed, cli, harm, fault):
    stored = undisturbed.stored
    harm(Cache(cache).save(replace(stored, info=replace(stored.info, backbone="sœur"))).path)
    for command in (["list"], ["report", "tiles"]):
        code, out, err = cli(*command, "--json")
        assert (code, {row["backbone"] for row in json.loads(out)}) == (0, {"pixel-baseline"})
        assert "tiles with sœur" in err and fault in err
    code, _, err = cli("report", "tiles", "--backbone", "sœur")
    assert code == 1 and fault in err
    assert cli("remove", "tiles", "--backbone", "sœur", "--yes").code == 0
    assert cli("list").err == ""


def test_a_newer_study_is_not_overwritten_unasked(cache, file, few_tiles):
    make_newer(file)
    with pytest.raises(UserError, match="Upgrade uqcore"):
        run_baseline(few_tiles, cache)
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("step", ["_info", "_head"])
@pytest.mark.parametrize("error", [TypeError, KeyError, OSError, duckdb.IOException])
def test_an_error_that_proves_no_damage_never_costs_the_study(
    cache, file, few_tiles, monkeypatch, step, error
):
    def fail(*_):
        raise error("a fault of ours")

    file = file.rename(file.with_name("pixel-baseline.1.duckdb"))  # So that no memo answers.
    monkeypatch.setattr(study_file, step, fail)
    with pytest.raises(UserError, match=rf"{error.__name__}: .*a fault of ours.*--replace"):
        run_baseline(few_tiles, cache)
    assert list(file.parent.iterdir()) == [file]


def test_a_validation_that_does_not_open_is_not_overwritten_unasked(cache, tmp_path):
    site, options = hospital(tmp_path / "east", patients=12), {"cache": cache, "progress": False}
    file = validate("tiles", site, **options)[0].study.file.path
    make_newer(file)
    with pytest.raises(UserError, match="Upgrade uqcore"):
        validate("tiles", site, **options)
    assert list(file.parent.iterdir()) == [file]
    assert validate("tiles", site, replace=True, **options)[0].study.file.path != file


def test_an_import_does_not_pass_over_a_data_set_that_does_not_open(cache, file, tmp_path):
    make_newer(file)
    np.savez(tmp_path / "own.npz", features=np.eye(40), labels=np.arange(40) % 2)
    with pytest.raises(UserError, match="Upgrade uqcore"):
        run(tmp_path / "own.npz", name="tiles", cache=cache, progress=False)


def test_a_shard_that_cannot_be_read_is_not_deleted(cache, monkeypatch):
    def fail(file):
        raise OSError("Too many open files")

    monkeypatch.setattr(shards, "digest_of", fail)
    thumbnails = Cache(cache).thumbnails("tiles")
    assert thumbnails.drop_damaged() == 0 and thumbnails.files()


def test_a_key_added_by_a_later_version_is_no_damage(file, undisturbed):
    with duckdb.connect(file) as database:
        database.execute("""UPDATE study SET about = '{"later": 1, ' || about[2:]""")
    assert read_study(file).info == undisturbed.info


def test_a_study_that_a_notebook_has_locked_is_not_taken_for_damaged(cache, file, few_tiles):
    command = [sys.executable, "-c", HOLD, file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as notebook:
        notebook.stdout.readline()
        with pytest.raises(UserError, match="open for writing in another program"):
            run_baseline(few_tiles, cache)
        notebook.communicate(b"\n")
    assert [own.path for own in Cache(cache).readable("tiles")[0]] == [file]


def test_a_read_only_cache_is_browsed_and_refuses_changes(start, cache, file, few_tiles):
    secret = shutil.copy(file, file.with_name("secret.0.duckdb"))
    for path in (cache, *cache.rglob("*")):
        path.chmod(0 if path == secret else 0o555)
    before, rerun = snapshot(cache), ["run", few_tiles, "--backbone", "pixel-baseline"]
    expected = [
        (["list"], 0, "tiles with secret (secret.0.duckdb) may not be read"),
        (["report", "tiles"], 0, "pixel-baseline"),
        (["predict", "--dataset", "tiles", few_tiles / "0000.png"], 0, "0000.png"),
        ([*rerun, "--name", "tiles"], 0, "is up to date"),
        ([*rerun, "--name", "new"], 1, "(Permission denied)"),
        (["remove", "tiles", "--yes"], 1, "Cannot remove"),
    ]
    commands = [[*command, "--cache", cache] for command, _, _ in expected]
    answers = start(unprivileged, *commands).heard()
    assert snapshot(cache) == before
    for (_, code, words), answer in zip(expected, answers, strict=True):
        assert answer[0] == code and words in answer[1], answer
