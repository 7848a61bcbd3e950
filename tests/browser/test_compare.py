from playwright.sync_api import expect

import uqcore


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
