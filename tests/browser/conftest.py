import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import uqcore
from tests.browser.driving import Tab, launch, serving
from tests.pipeline.builders import labelled_folder, run_baseline
from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source
from uqcore.store.cache import Cache


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("browser") / "tiles", patients=300)


@pytest.fixture(scope="session")
def served_cache(tiles):
    """'tiles' under the baseline, and under 'grey', which cannot see the colours that matter."""
    cache = tiles.parent / "cache"
    run_baseline(tiles, cache)
    baseline, context = BACKBONES[BASELINE], RunContext(Cache.at(cache))
    grey = replace(baseline, name="grey", preprocessing=replace(baseline.preprocessing, grey=True))
    DatasetRun(open_source(tiles, context), context).run_backbone(grey)
    return cache


@pytest.fixture
def cache_copy(served_cache, tmp_path):
    return shutil.copytree(served_cache, tmp_path / "cache")


@pytest.fixture(scope="session")
def shown(served_cache):
    """The study that the pages open by default."""
    return uqcore.open_study("tiles", cache=served_cache)


@pytest.fixture(scope="session")
def address(served_cache):
    with serving(served_cache) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def new_tab(browser):
    """Whatever a test does, its pages may neither fail nor ask another host for anything."""
    tabs = []

    def opened(address, **options):
        tabs.append(Tab(browser, address, **options))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.close()
        assert tab.errors == []
        assert tab.foreign_requests() == []


@pytest.fixture
def tab(new_tab, address):
    return new_tab(address)
