"""What is worked out ahead must be what the pages then ask for, and must fit in memory."""

from types import SimpleNamespace

import pytest

from benchmarks import generated
from tests.dashboard.pages import page_test
from tests.dashboard.state.test_sharing import counted
from uqcore.dashboard.state import prefetch, shared_studies
from uqcore.dashboard.state.shared_cache import deep_nbytes
from uqcore.pipeline.context import RunContext
from uqcore.present.view import View
from uqcore.store.cache import Cache
from uqcore.study import SetOptions, open_study
from uqcore.study.conformal import prediction_sets

SIGNALS = {"best": 4.0, "good": 3.0, "fair": 2.0, "poor": 1.0}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    context = RunContext(Cache.at(tmp_path_factory.mktemp("cache")))
    source = generated.generated_source({"train": 300, "val": 120, "test": 600}, 3)
    for name, signal in SIGNALS.items():
        features = generated.generated_features(source, name, 8, signal, context)
        generated.stored(source, features, context)
    generated.store_as_validation(context.cache.find("generated", "best")[0], context)
    return context.cache


@pytest.fixture
def waiting(cache, monkeypatch):
    """The jobs given to the worker, which the test runs when it likes."""
    jobs = []
    monkeypatch.setenv("UQCORE_CACHE", str(cache.root))
    shared_studies.study_of.cache_clear()
    monkeypatch.setattr(prefetch, "_MIN_SCORES", 0)
    monkeypatch.setattr(prefetch, "_worker", SimpleNamespace(submit=lambda *job: jobs.append(job)))
    shared_studies.cached_payload.cache_clear()
    prefetch.entry_of.cache_clear()
    return jobs


@pytest.fixture
def view(cache, monkeypatch):
    monkeypatch.setattr(prefetch.st, "session_state", {})
    study = open_study("generated", "best", cache=cache.root)
    view = View(study, study.recommended)
    _ = view.sets
    return view


def work(jobs):
    for take, steps in jobs:
        take(steps)


def visit(page, **choices):
    app = page_test(page)
    app.query_params.update(choices)
    assert not app.run().exception
    assert app.get("bidi_component")


@pytest.mark.slow
def test_after_the_first_page_the_others_find_their_work_done(waiting, monkeypatch):
    visit("overview")
    work(waiting)
    drawings, reads = (
        counted(monkeypatch, shared_studies, "payload"),
        counted(monkeypatch, shared_studies, "Study"),
    )
    for page in ("explore", "cases", "compare", "upload"):
        visit(page)
        visit(page, backbone="good")
    visit("explore", backbone="fair")
    visit("hospital")
    assert not drawings
    assert not reads
    replays = counted(monkeypatch, prediction_sets, "replay")
    for name in ("best", "good", "fair"):
        prefetch.entry_of(Cache.at(), Cache.at().find("generated", name)[0], "lac")
    assert not replays
    visit("explore", backbone="poor")
    assert len(drawings) == len(reads) == 1


@pytest.mark.parametrize(
    ("room", "opened"),
    [(1.5, []), (2.5, ["good"]), (4.5, ["good", "fair"]), (9, ["good", "fair", "best"])],
)
def test_only_what_fits_is_opened(waiting, view, monkeypatch, room, opened):
    """The last is the validation."""
    monkeypatch.setattr(shared_studies, "MAX_STUDY_BYTES", int(room * deep_nbytes(view.study)))
    reads = counted(monkeypatch, shared_studies, "Study")
    prefetch.prefetch_next_views(view)
    prefetch.prefetch_next_views(view)
    assert len(waiting) == 1
    work(waiting)
    assert [file.backbone for _, file in reads] == opened


def test_a_later_view_takes_over_between_two_steps(waiting, view, monkeypatch):
    later, methods = View(view.study, view.calibration, SetOptions("aps")), []

    def a_step_then_a_click(build, shown, *arguments):
        backbone = shown.study.backbone if isinstance(shown, View) else None
        if backbone == "good":
            methods.append(shown.set_options.method)
            prefetch.prefetch_next_views(later)
        assert backbone != "fair" or shown.set_options.method == "aps"
        return shared_studies.cached_payload(build, shown, *arguments)

    monkeypatch.setattr(prefetch, "cached_payload", a_step_then_a_click)
    prefetch.prefetch_next_views(view)
    work(waiting)
    assert methods[:2] == ["lac", "aps"]
    assert methods.count("lac") == 1
