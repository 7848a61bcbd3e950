"""A large study's first pages come from stored results, and are those computed the slow way."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import uqcore
from benchmarks import generated
from tests.dashboard.pages import page_test
from tests.dashboard.state.test_sharing import counted
from tests.faults.format_2.make import HERE
from tests.faults.test_format_2 import unpacked
from uqcore.dashboard.components.payload import payload
from uqcore.dashboard.state import prefetch, shared_studies
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.saving import save
from uqcore.present.audit.verdict import verdict_of
from uqcore.present.pages.cases import crosstab, gallery
from uqcore.present.pages.compare import comparison, disagreement
from uqcore.present.pages.explore import explore
from uqcore.present.pages.overview import dataset_card, explanation
from uqcore.present.view import View
from uqcore.store import first_views, shards
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import Cache
from uqcore.store.study_file import read_study
from uqcore.study import SetOptions, Study, tables
from uqcore.study import study as study_module
from uqcore.study.case_search import Cases, Filter
from uqcore.study.conformal import prediction_sets
from uqcore.study.first_views import lookup, storing
from uqcore.study.first_views.encoding import decoded, encoded, records_in
from uqcore.study.tables import Case

CLASSES = ["Normal", "Viral", "Bacterial"]


@pytest.fixture(scope="module", autouse=True)
def all_studies_are_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study_module, "LARGE_SCORES", 0)
        patch.setattr(prediction_sets, "_SCORES_TO_REPLAY", 10_000)  # Few resamples.
        for module in (study_module, storing):
            patch.setattr(module, "FIRST_CASES", 24)
        yield
    shared_studies.study_of.cache_clear()


@pytest.fixture(scope="module")
def built(all_studies_are_large, tmp_path_factory):
    """Two backbones' outputs for the same cases, with thumbnails."""
    cache, labels = Cache.at(tmp_path_factory.mktemp("first-views")), np.arange(900) % 3
    logits = 2 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(900, 3))
    made = uqcore.from_arrays(
        "chest",
        labels,
        logits=logits,
        classes=CLASSES,
        cache=cache.root,
        unseen=True,
        progress=False,
    )
    cache.remove("chest")
    hashes, stored = made.stored.cases["hash"].tolist(), made.stored
    for part in (hashes[:500], hashes[500:]):
        cache.thumbnails("chest").add(part, [each.encode() for each in part], [""] * len(part))
    heads = {
        name: replace(head, log_probabilities=np.roll(head.log_probabilities, 3, axis=0))
        for name, head in stored.heads.items()
    }
    worse = {name: nll + 1 for name, nll in stored.info.tune_nll.items()}
    other = replace(stored, heads=heads, info=replace(stored.info, backbone="weak", tune_nll=worse))
    for each in (other, replace(stored, info=replace(stored.info, backbone="best"))):
        save(each, RunContext(cache))
    return cache


@pytest.fixture
def cache(built, tmp_path, monkeypatch):
    monkeypatch.setenv("UQCORE_CACHE", str(shutil.copytree(built.root, tmp_path / "cache")))
    return Cache.at()


@pytest.fixture
def reads(monkeypatch):
    return counted(monkeypatch, tables, "read_study")


def stored_files(cache):
    return sorted((cache.root / "first-views").glob("*/*"))


def best(cache, lazy=True):
    return Study(cache, cache.find("chest", "best")[0], lazy=lazy)


def listed(study, alpha=0.1, options=None):
    view = View(study, study.recommended, options or SetOptions())
    rows = Cases(view.sets, alpha).find(Filter()).tolist()
    return payload([*crosstab(view, alpha), *gallery(view, rows[:24])]), rows


def test_the_real_pages_read_no_study_and_draw_the_same(cache, reads, monkeypatch):
    monkeypatch.setattr(prefetch, "_run_steps", lambda steps: None)

    def visit():
        for memo in ("study_of", "cached_payload", "matching_cases"):
            getattr(shared_studies, memo).cache_clear()
        apps = [page_test(page).run() for page in ("overview", "explore", "cases", "compare")]
        assert not any(app.exception for app in apps)
        return [[each.proto.bytes for each in app.get("bidi_component")] for app in apps]

    monkeypatch.setattr("uqcore.dashboard.controls.dataset_cards.audit_next", lambda files: None)
    indexes = counted(monkeypatch, shards, "_index")
    quick = visit()
    assert not reads
    assert not indexes
    assert "image/jpeg" in str(quick[2])
    monkeypatch.setattr(study_module, "LARGE_SCORES", np.inf)
    assert quick == visit()


def first_pages(study):
    view = View(study, study.recommended)
    second = sorted(study.calibrations, key=study.info.tune_nll.get)[1]
    pair = [view, View(study, second)]
    blocks = [*explanation(view), *dataset_card(view, verdict_of(study, None, [study.file]))]
    blocks += [*explore(view), *comparison(pair), *disagreement(pair, 0.1)]
    return payload(blocks), listed(study)


@pytest.mark.parametrize(
    ("archive", "kind"),
    [
        ("cache.tar.xz", lambda info: info.cross_validated and not info.task.multi_label),
        ("cache.tar.xz", lambda info: info.task.multi_label),
        ("bags.tar.xz", lambda info: info.pooling == "max"),
    ],
    ids=["folds", "findings", "bags"],
)
def test_each_kind_of_study_gives_the_slow_figures(archive, kind, tmp_path, reads):
    cache = Cache(unpacked(HERE / archive, tmp_path))
    file = next(file for file in cache.files() if kind(file.info))
    lazy = Study(cache, file, lazy=True)
    storing.store_first_views(lazy, lazy)
    reads.clear()
    assert first_pages(Study(cache, file, lazy=True)) == first_pages(Study(cache, file))
    assert not reads


def test_a_validation_is_judged_from_what_is_stored(cache, reads):
    generated.store_as_validation(best(cache).file, RunContext(cache))
    [site] = cache.files("chest at elsewhere")
    storing.prepare_first_views(cache, site)
    reads.clear()
    assert first_pages(Study(cache, site, lazy=True)) == first_pages(Study(cache, site))
    assert not reads


@pytest.mark.parametrize("other", [{"alpha": 0.3}, {"options": SetOptions("aps")}])
def test_a_view_that_is_not_stored_is_computed(cache, reads, other):
    slow = best(cache, lazy=False)
    assert listed(best(cache), **other) == listed(slow, **other) != listed(slow)
    assert len(reads) == 1


def renamed_for_its_bytes(path, content):
    path.unlink()
    name = f"{path.name.split('.')[0]}.{hashlib.sha256(content).hexdigest()[:24]}.json"
    path.with_name(name).write_bytes(content)


def with_results(change):
    def spoil(path):
        file = json.loads(path.read_text())
        file["results"] = {key: change(value) for key, value in file["results"].items()}
        renamed_for_its_bytes(path, json.dumps(file).encode())

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"AAAA", b"AAEA")),
        lambda path: path.write_bytes(path.read_bytes()[:1000]),
        lambda path: renamed_for_its_bytes(path, b"[1]"),
        lambda path: renamed_for_its_bytes(path, path.read_bytes().replace(b'n": "', b'n": "0', 1)),
        with_results(lambda value: {"record": ["Cache", {"root": value}]}),
        with_results(lambda value: {"array": ["|O", [1], "AAAAAAAAAAA="]}),
    ],
    ids=["changed", "cut short", "other JSON", "other version", "other class", "objects"],
)
def test_a_spoilt_file_is_ignored(cache, reads, spoil):
    for path in stored_files(cache):
        spoil(path)
    assert listed(best(cache)) == listed(best(cache, lazy=False))
    assert len(reads) == 1


def test_thumbnails_are_found_in_shards_that_were_made_again(cache):
    thumbnails, expected = cache.thumbnails("chest"), listed(best(cache, lazy=False))
    hashes = thumbnails.index().index.tolist()[::-1]
    shutil.rmtree(thumbnails.folder)
    thumbnails.add(hashes, [each.encode() for each in hashes], [""] * len(hashes))
    assert listed(best(cache)) == expected


def test_nothing_outlives_its_study(cache):
    def ids():
        return {each for path in stored_files(cache) for each in path.stem.split(".")[0].split("-")}

    old = best(cache).file
    new = save(read_study(old.path), RunContext(cache))
    weak, renewed = (f.path.stem.split(".")[1] for f in (cache.find("chest", "weak")[0], new))
    assert ids() == {weak, renewed}
    cache.remove("chest", "best")
    assert ids() == {weak}
    cache.remove("chest")
    assert not list((cache.root / "first-views").iterdir())


def test_the_dashboard_stores_what_an_upgrade_made_useless(cache, reads, monkeypatch):
    monkeypatch.setattr(lookup, "CODE_VERSION", "later")
    for drawing in ("_pages_of", "_pages_across_studies", "cached_payload"):
        monkeypatch.setattr(prefetch, drawing, lambda *arguments: [])
    study, count = shared_studies.study_of(best(cache).file), len(stored_files(cache))
    expected = listed(study)
    list(prefetch._steps(View(study, study.recommended), cache.files(), 0.1))
    reads.clear()
    assert listed(best(cache)) == expected
    assert not reads
    assert len(stored_files(cache)) == count


def test_a_run_that_is_up_to_date_stores_what_is_missing(tmp_path):
    labels = np.arange(90) % 3
    common = {"logits": -np.eye(3)[labels], "cache": tmp_path, "unseen": True, "progress": False}
    first = uqcore.from_arrays("tiny", labels, **common)
    names = stored_files(first.cache)
    shutil.rmtree(tmp_path / "first-views")
    assert uqcore.from_arrays("tiny", labels, **common).file == first.file
    assert stored_files(first.cache) == names != []


def test_a_full_disk_loses_no_study(cache, monkeypatch):
    def refuse(folder):
        raise CannotWrite("The disk is full.")

    monkeypatch.setattr(first_views, "scratch_file", refuse)
    expected = listed(best(cache))
    save(read_study(best(cache).file.path), RunContext(cache))
    assert listed(best(cache)) == expected


def test_a_small_study_stores_nothing(cache, monkeypatch):
    monkeypatch.setattr(study_module, "LARGE_SCORES", 1_000_000)
    shutil.rmtree(cache.root / "first-views")
    save(read_study(best(cache).file.path), RunContext(cache))
    assert not stored_files(cache)


def test_encoding_keeps_every_bit_and_type():
    arrays = [np.array([[np.nan, -0.0], [np.inf, 1 / 3]]).T, np.empty((0, 2), np.int32)]
    plain = {"array": (np.float32(0.1), 1 / 3, True, None), "case": Case("é", "0", [1], [])}
    text = json.dumps(encoded([arrays, plain]))
    copies, copy = decoded(json.loads(text), records_in(list[Case | None]))
    assert repr(copy) == repr(plain)
    for before, after in zip(arrays, copies, strict=True):
        np.testing.assert_array_equal(before, after, strict=True)
        assert before.tobytes() == after.tobytes()
