import csv
from xml.etree import ElementTree

import pytest

from tests.names import COLUMN, DATASET, LABELS, names_in, odd, odd_study
from tests.pipeline.builders import labelled_folder

CLASSES = {"mild", "severe", "other"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    odd_study(folder := tmp_path_factory.mktemp("names") / "home")
    return folder


@pytest.fixture
def cache(home):
    return home / "cache"


def test_a_name_with_dots_and_quotes_stays_in_the_cache(home):
    assert [path.name for path in home.parent.iterdir()] == ["home"]
    assert {path.name for path in home.iterdir()} == {"away", "cache", "images"}
    assert len(list(home.glob("cache/studies/*/*.duckdb"))) == 3


def test_names_stay_text_in_the_terminal_and_in_every_file(cli, home, tmp_path):
    set_options = ["--calibrate-by", COLUMN, "--must-not-miss", f"{LABELS[0]}=0.05"]
    report = cli("report", DATASET, *set_options, "--by", COLUMN, "--calibration", "none")
    assert names_in(report.out) >= {"set", "column", "north", *CLASSES}
    image = home / "images" / odd("folder") / f"{odd('file1')}.png"
    assert names_in(cli("predict", image, "--dataset", DATASET).out) >= {"file", *CLASSES}
    assert names_in(cli("list").out) >= {"set", "site"}

    cli("export", DATASET, *set_options, "--out", tmp_path / "cases.csv")
    cli("report", DATASET, *set_options, "--calibration", "none", "--figures", tmp_path)
    cells = [
        cell
        for path in tmp_path.glob("*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for cell in row
    ]
    assert names_in(" ".join(cells)) >= {"file", "patient", "north", *CLASSES}
    assert not any(cell.startswith("=") for cell in cells)
    drawn = (
        "".join(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.glob("*.svg")
    )
    assert names_in(" ".join(drawn)) >= CLASSES


def test_an_escape_code_in_a_name_does_not_reach_the_terminal(cli, tmp_path):
    code = "\x1b]0;title\x9c"  # It would rename the window.
    table = labelled_folder(tmp_path / "set", patients=60) / "labels.csv"
    table.write_text(table.read_text().replace("sœur", f"one{code}"))
    (tmp_path / f"set/bad{code}.png").write_bytes(b"")
    own = ["--cache", tmp_path / "cache"]
    for command in (
        ["run", table.parent, "--backbone", "pixel-baseline", "--name", f"set{code}"],
        ["report", f"set{code}", "--calibration", "none"],
        ["report", "absent"],
    ):
        done = cli(*command, *own)
        assert "title" in done.out + done.err
        assert not {"\x1b", "\x9c"} & set(done.out + done.err)
