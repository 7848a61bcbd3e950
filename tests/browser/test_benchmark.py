from playwright.sync_api import expect

import uqcore


def test_the_leaderboard_ranks_by_the_chosen_figure(tab, served_cache):
    tab.open("/benchmark?calibration=temperature").choose("Rank by", "Labels in a set")
    expect(tab.named("leaderboard").locator("th").nth(2)).to_contain_text("Labels in a set")
    sizes = {
        name: uqcore.open_study("tiles", name, cache=served_cache).report("temperature")["set_size"]
        for name in ("grey", "pixel-baseline")
    }
    names = tab.named("leaderboard").locator("tbody th").all_inner_texts()
    assert names == sorted(sizes, key=sizes.get)
    cells = tab.named("heat-map").locator("td").all_inner_texts()
    assert [cell.split()[0] for cell in cells] == [f"{sizes[name]:.3f}" for name in names]
    expect(tab.named("claims")).to_contain_text("It needs a backbone made for")
    tab.page.get_by_text("Beside the published figures").click()
    expect(tab.page.get_by_text("The paper gives no such figure")).to_be_visible()
