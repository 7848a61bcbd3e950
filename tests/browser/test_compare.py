import pandas as pd
from playwright.sync_api import expect

import uqcore
from tests.browser.driving import exported_sets


def test_a_researcher_sees_which_model_is_worse_under_a_live_alpha(tab, served_cache):
    tab.open("/compare?backbone=pixel-baseline&calibration=none&second=grey:none")
    tab.choose("A third model", "pixel-baseline (temperature)")
    expect(tab.named("verdict")).to_have_count(2)
    expect(tab.named("verdict").first).to_contain_text("worse on labels in a set, accuracy")
    rows = tab.named("comparison").locator("tbody tr")
    # A temperature cannot change the likeliest label.
    expect(rows.nth(2).locator("td").last).to_contain_text("No difference")

    sent, alpha = len(tab.sent), tab.drag(0.45)
    ours, theirs = (
        uqcore.open_study("tiles", name, cache=served_cache).report("none", alpha=alpha)["set_size"]
        for name in ("pixel-baseline", "grey")
    )
    cells = rows.nth(1).locator("td").all_inner_texts()
    assert [cell.split()[0] for cell in cells[:2]] == [f"{ours:.2f}", f"{theirs:.2f}"]
    assert f"+{theirs - ours:.2f}" in cells[2]
    assert len(tab.sent) == sent
    expect(tab.release().named("disagreements")).to_contain_text(f"α = {alpha:g}")
    assert all(first != second for first, second, _ in tab.sets().values())


def test_every_disagreement_of_two_calibrations_can_be_listed_and_stepped_through(tab, shown):
    alpha = 0.03  # Where these two disagree on several pages of cases.
    first, second = (
        exported_sets(shown.export(head), shown.classes, alpha) for head in ("none", "weight-decay")
    )
    differing = {image for image in first if first[image] != second[image]}
    page = tab.open(
        f"/compare?calibration=none&second=pixel-baseline:weight-decay&alpha={alpha}"
    ).page
    offered = list(tab.sets())
    assert len(offered) == 12 < len(differing)

    tab.named("gallery").locator(".uq-card").first.click()
    for place, image in enumerate(offered[:2], 1):
        expect(page.get_by_text(f"Case {place} of {len(differing)} in the list")).to_be_visible()
        sets = tab.settle().sets("case")
        assert [labels for labels, _ in sets[image]] == [first[image], second[image]]
        page.get_by_role("button", name="Next case").click()
    page.get_by_role("button", name="Back to the list").click()
    assert list(tab.sets())[:12] == offered

    tab.go_to("Compare").page.get_by_role("button", name=f"List all {len(differing)}").click()
    listed = pd.read_csv(tab.download("Download CSV").path())
    assert set(listed["image"]) == differing
    assert (listed["set"] != listed["set:pixel-baseline (weight decay)"]).all()
