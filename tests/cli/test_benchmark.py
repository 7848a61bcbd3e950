import pandas as pd
import pytest

import uqcore
from uqcore.cli import main
from uqcore.store.cache import Cache


@pytest.fixture
def bench(tmp_path, capsys):
    def run(*arguments, code=0):
        places = ["--cache", tmp_path / "cache", "--out", tmp_path / "out"]
        with pytest.raises(SystemExit, match=str(code)):
            main(list(map(str, ["benchmark", *arguments, *places])))
        return capsys.readouterr()

    return run


def test_medmnist_runs_what_is_there_says_so_and_resumes(bench, shared_data, tmp_path):
    arguments = ["medmnist", "--data", shared_data, "--limit", 200]
    arguments += ["--backbone", "pixel-baseline", "--backbone", "biovfm"]
    assert "mean of 3 of 12 sets" in bench(*arguments).out
    table = pd.read_csv(tmp_path / "out/medmnist.csv")
    assert set(table["metric"]) == {"mcc", "balanced_accuracy", "f1", "auroc"}
    *each, mean = table.query("metric == 'mcc'").to_dict("records")
    assert mean["value"] == pytest.approx(sum(row["value"] for row in each) / 3)
    study = uqcore.open_study(f"medmnist/{each[0]['dataset']}", cache=tmp_path / "cache")
    assert study.about.per_image
    assert [each[0][key] for key in ("value", "low", "high")] == pytest.approx(
        study.metric("none", "mcc")
    )
    skipped = pd.read_csv(tmp_path / "out/medmnist-skipped.csv")
    assert len(skipped) == 9 + 1
    assert "biovfm" in set(skipped["backbone"])
    for ending in ("md", "tex"):
        assert f"{mean['value']:.3f}" in (tmp_path / f"out/medmnist.{ending}").read_text()

    before = Cache.at(tmp_path / "cache").files()
    assert bench(*arguments).err.count("is up to date") == 3
    assert Cache.at(tmp_path / "cache").files() == before


def test_published_figures_stand_beside_ours_and_are_marked(bench, shared_data, tmp_path):
    bench("uncertainty", "--data", shared_data, "--backbone", "pixel-baseline", "--limit", 150)
    table = pd.read_csv(tmp_path / "out/uncertainty.csv").query("dataset == 'idrid'")
    assert (table["source"] == "measured").equals(table["backbone"] == "pixel-baseline")
    assert set(table["source"]) == {"measured", "published, not measured"}
    assert {"set_size_lac", "set_size_raps"} < set(table["metric"])


def test_a_grid_of_ones_own(bench, folder, tmp_path):
    (tmp_path / "ours.toml").write_text(
        f'backbones = ["pixel-baseline"]\n[[dataset]]\nsource = "{folder}"\nname = "tiles"\n'
        '[[dataset]]\nsource = "nowhere"\n'
    )
    assert "Skipped nowhere" in bench(tmp_path / "ours.toml").err
    table = pd.read_csv(tmp_path / "out/ours.csv").set_index(["dataset", "calibration", "metric"])
    row = uqcore.open_study("ours/tiles", cache=tmp_path / "cache").report("temperature")
    assert row["unit"] == "patient"
    assert table.at[("tiles", "temperature", "set_size_lac"), "value"] == pytest.approx(
        row["set_size"]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backbone = []", "backbones"),
        ('backbones = "resnet50"', "a list in brackets"),
        ("[[dataset]]\nname = 'a'", "no `source`"),
        ("figures = ['auc']\n[[dataset]]\nsource = 'a'", "auroc"),
        ("not toml", "Cannot read"),
    ],
)
def test_a_faulty_grid_names_the_cause(bench, tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    assert message in bench(tmp_path / "grid.toml", code=1).err
