import pytest
from playwright.sync_api import expect

import uqcore
from tests.browser.driving import serving
from tests.data.builders import write_npz
from tests.pipeline.builders import run_baseline
from tests.pipeline.published_sets import idrid_folder, stand_in_backbones

TRIAL = "trial (sample of 80 of 400 images)"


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


@pytest.fixture(scope="module")
def papers_cache(tmp_path_factory):
    """IDRiD under two stand-ins, then a trial of it, and a set that only the baseline has run."""
    home = tmp_path_factory.mktemp("papers")
    idrid, cache = idrid_folder(home / "idrid"), home / "cache"
    with pytest.MonkeyPatch.context() as monkeypatch:
        stand_in_backbones(monkeypatch)
        backbones = ["retfound-mae", "dinov2-large", "pixel-baseline"]
        uqcore.run(idrid, name="eyes", backbone=backbones, cache=cache, progress=False)
        uqcore.run(
            idrid, name="trial", backbone=backbones[0], limit=80, cache=cache, progress=False
        )
    write_npz(home / "breastmnist.npz", rows=50)
    run_baseline(home / "breastmnist.npz", cache, name="breasts")
    run_baseline(idrid, cache, name="uncertainty/idrid", limit=80)
    return cache


@pytest.fixture(scope="module")
def papers_address(papers_cache):
    with serving(papers_cache) as address:
        yield address


@pytest.fixture
def board(new_tab, papers_address):
    return new_tab(papers_address).open("/benchmark?scope=Your+own+studies&figure=ece")


def rows_of(table):
    table.locator("tbody tr").first.wait_for()
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    )


def ece(cache, dataset, backbone):
    study = uqcore.open_study(dataset, backbone, cache=cache)
    return "{:.3f} ({:.3f} to {:.3f})".format(*study.metric("none", "ece"))


def test_a_trial_is_marked_and_takes_no_figure_from_the_full_study(board, papers_cache):
    full, trial = (ece(papers_cache, name, "retfound-mae") for name in ("eyes", "trial"))
    board.page.get_by_text("Beside the published figures").click()
    beside = [row for row in rows_of(board.named("published")) if row[1] == "retfound-mae †"]
    assert beside == [
        ["eyes", "retfound-mae †", "0.048", full],
        [TRIAL, "retfound-mae †", "0.048", trial],
    ]
    leaders = {row[0]: row[1:3] for row in rows_of(board.named("leaderboard"))}
    assert leaders.keys() == {"retfound-mae †", "dinov2-large", "pixel-baseline"}
    assert leaders["retfound-mae †"] == ["1 of 2 only", full]
    assert TRIAL in [row[0] for row in rows_of(board.named("heat-map"))]
    expect(board.named("caveats")).to_contain_text(f"as the full study is here: {TRIAL}")
    expect(board.page.get_by_text("pre-trained on the test data")).to_be_visible()


def test_the_pre_training_claims_are_tested_on_the_stored_studies(board, papers_cache):
    rows = rows_of(board.named("claims"))
    [smaller_sets] = [row for row in rows if row[0] == "Domain pre-training gives smaller sets"]
    assert smaller_sets[2:] == ["Results agree", "1 agree, 0 disagree, 0 too few cases († in 1)"]

    title = "The pairs: Domain pre-training calibrates better"
    board.page.get_by_text(title).click()
    dataset, first, second, difference, _ = rows_of(
        board.page.locator("details", has_text=title).last
    )[0]
    domain, general = (
        uqcore.open_study("eyes", name, cache=papers_cache).metric("none", "ece")[0]
        for name in ("retfound-mae", "dinov2-large")
    )
    assert (dataset, first[-1], second.split()[0].strip(",")) == ("eyes", "†", "dinov2-large")
    assert float(difference.split()[0].replace("−", "-")) == round(domain - general, 3)


def test_sizes_are_drawn_though_the_baseline_has_more_data_sets(board):
    expect(board.named("model-size")).to_be_visible()
    expect(board.named("size-note")).to_have_text(
        "Means over eyes. Not drawn: pixel-baseline (no parameters)."
    )


def test_an_auprc_of_two_classes_names_its_class(board):
    caveats = board.choose("Rank by", "AUPRC").named("caveats")
    expect(caveats).to_contain_text("AUPRC is that of Normal or benign in breasts")


def test_a_papers_grid_counts_its_sets_as_the_command_does(board):
    board.choose("Studies", "uncertainty")
    expect(board.named("caveats")).to_contain_text("1 of the paper's 9 data sets")
    expect(board.named("caveats")).to_contain_text("include uncertainty/idrid (sample of 80")
    assert rows_of(board.named("leaderboard"))[0][:2] == ["pixel-baseline", "1 of 9"]
