"""The cache changes, or is damaged, under an open dashboard."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from tests.browser.driving import PATHS, exported_sets, serving
from tests.faults.damage import cut, flip_in_table, make_newer, snapshot
from tests.pipeline.builders import run_baseline
from uqcore.store.cache import Cache


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults") / "cache"
    with serving(root) as address:
        yield root, address


@pytest.fixture
def cache(server, served_cache):
    shutil.rmtree(server[0], ignore_errors=True)
    return Cache(shutil.copytree(served_cache, server[0]))


def alerts(tab):
    return tab.page.get_by_role("alert")


def assert_shows(tab, study):
    expected = exported_sets(study.export(), study.classes, tab.alpha)
    shown = tab.sets()
    assert shown and all(sets[0][0] == expected[image] for image, sets in shown.items())


def test_a_study_is_rerun_and_then_removed_while_it_is_browsed(
    new_tab, server, cache, tiles, shown
):
    tab = new_tab(server[1]).open("/explore?backbone=pixel-baseline&alpha=0.1")
    assert_shows(tab, shown)

    rerun = run_baseline(tiles, cache.root, seed=1, replace=True)
    tab.drag(0.3)
    assert_shows(tab, shown)  # What is on the screen stays of one piece.
    only_before = (set(tab.sets()) - set(exported_sets(rerun.export(), rerun.classes, 0.1))).pop()
    expect(tab.release().page.locator(f'.uq-card[data-image="{only_before}"]')).to_have_count(0)
    assert_shows(tab.settle(), rerun)

    cache.remove("tiles", "pixel-baseline")
    tab.choose("Method", "Adaptive (APS)")
    tab.page.wait_for_url("**/*backbone=grey*")
    assert tab.settle().sets()

    cache.remove("tiles")
    tab.choose("Method", "RAPS")
    expect(tab.page.get_by_text("No studies yet")).to_be_visible()


def test_bad_studies_are_named_and_the_rest_open_on_every_page(new_tab, server, cache, shown):
    """The flipped one is the recommended one, and looks whole until it is read."""
    best = dict.fromkeys(shown.info.tune_nll, 0.0)
    for backbone, harm in {"cut": cut, "flipped": flip_in_table, "newer": make_newer}.items():
        info = replace(shown.info, backbone=backbone, tune_nll=best)
        harm(cache.save(replace(shown.stored, info=info)).path)
    for shard in cache.thumbnails("tiles").files():
        cut(shard)
    tab, before = new_tab(server[1]), snapshot(cache.root)
    for path in PATHS:
        tab.open(path)
        for named in ("cut .* is damaged", "flipped .* is damaged", "newer .* Upgrade uqcore"):
            fault = alerts(tab).filter(has_text=re.compile(f"The study of tiles with {named}"))
            expect(fault).to_have_count(1)
        if path == "/explore":
            assert_shows(tab.settle(), shown)
        elif path in ("/", "/cases", "/compare"):
            expect(tab.page.locator("#uq-alpha")).to_be_visible()
        tab.settle()
    assert snapshot(cache.root) == before, "Browsing wrote to the cache."


def page_whose_study_is_replaced_once_it_is_listed(root):
    import streamlit as st

    from uqcore.dashboard.components.errors import rerun_if_studies_change
    from uqcore.store.cache import Cache
    from uqcore.store.study_file import read_study

    with rerun_if_studies_change():
        [file] = Cache(root).find("tiles", "grey")
        if "replaced" not in st.session_state:
            st.session_state["replaced"] = Cache(root).save(read_study(file.path))
        st.text(read_study(file.path).info.backbone)


def test_a_page_is_drawn_again_if_its_study_goes_half_way(cache_copy, monkeypatch):
    monkeypatch.setenv("UQCORE_CACHE", str(cache_copy))
    page = page_whose_study_is_replaced_once_it_is_listed
    app = AppTest.from_function(page, args=(cache_copy,), default_timeout=90).run()
    assert not app.exception
    assert [text.value for text in app.text] == ["grey"]
