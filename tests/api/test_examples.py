import re
import runpy
import sys

import pytest

from tests.pipeline.builders import ROOT


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.delenv("UQCORE_CACHE", raising=False)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return run


def test_a_temperature_mends_the_overconfident_logits(example):
    ece = dict(re.findall(r"(\w+): ECE ([\d.]+)", example("your_own_logits.py")))
    assert float(ece["temperature"]) < float(ece["none"]) / 2


def test_a_real_tile_gets_a_set_that_holds_its_class(example, shared_data, tmp_path):
    tiles = shared_data / "histo-kather2016-sample"
    tile = min((tiles / "08_EMPTY").iterdir())
    printed = example("sets_for_new_images.py", tiles, tile, "pixel-baseline")
    assert "Background" in printed.rpartition(": ")[2]
    assert "plotly" in (tmp_path / "reliability.html").read_text()
