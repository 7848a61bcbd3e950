"""The dashboard at 390 px, under a finger."""

import pytest
from playwright.sync_api import expect

from tests.pipeline.builders import CLASSES


@pytest.fixture
def phone(new_tab, address):
    return new_tab(address, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)


def swipe(tab, start, across, down):
    session = tab.page.context.new_cdp_session(tab.page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
        point = {"x": start[0] + across * step / 10, "y": start[1] + down * step / 10}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return tab.settle()


def on_the_slider(tab):
    box = tab.page.locator("#uq-alpha").bounding_box()
    return box["x"] + 0.6 * box["width"], box["y"] + box["height"] / 2


def test_only_a_sideways_swipe_from_the_slider_changes_alpha(phone):
    assert phone.open("/cases").sets()
    swipe(phone, on_the_slider(phone), 50, 2).page.wait_for_url(lambda url: "alpha=0.4" in url)
    alpha = phone.settle().alpha
    swipe(phone, on_the_slider(phone), 3, -200)
    assert phone.page.get_by_test_id("stMain").evaluate("main => main.scrollTop") > 100
    assert phone.alpha == float(phone.query["alpha"]) == alpha


def test_the_explanation_of_a_label_has_the_width_of_the_screen(phone):
    row = phone.open("/cases?case=0&alpha=0.3").named("labels").locator("tbody tr").last
    expect(row).to_contain_text("not ruled out")
    assert row.locator("td").last.bounding_box()["width"] > 300


def test_a_case_from_far_down_the_list_opens_at_its_image(phone):
    assert phone.open("/cases").sets()
    phone.named("gallery").locator(".uq-card").nth(15).tap()
    assert phone.sets("case")
    expect(phone.settle().named("case").locator("img")).to_be_in_viewport()


def test_a_level_is_set_at_once_and_cases_names_it(phone):
    page = phone.open("/cases").page
    page.get_by_role("button", name="Guarantee").click()
    level = phone.settle().choose("Must not miss", CLASSES[2]).page.get_by_label("Misses in 100")
    level.tap(timeout=10_000)  # Nothing covers it.
    level.fill("5")
    level.press("Enter")
    in_force = f"Guarantee: {CLASSES[2]} is missed at most 5 times in 100."
    expect(page.get_by_text(in_force)).to_be_attached()
    phone.settle().page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Guarantee: ")).to_have_count(0)


def test_the_menu_carries_the_selection_and_closes(phone):
    page = phone.open("/explore?backbone=grey").page
    page.get_by_test_id("stExpandSidebarButton").tap()
    page.get_by_role("link", name="Cases").tap()
    page.wait_for_url("**/cases?*backbone=grey*")
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
