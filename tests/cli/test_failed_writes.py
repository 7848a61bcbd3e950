"""A command that cannot finish a file leaves the user's earlier one as it was."""

import os
import resource
import stat
from contextlib import contextmanager

import pytest

from uqcore.cli.report_files import write_file, write_folder
from uqcore.errors import UserError


@contextmanager
def files_no_larger_than(size):
    """A write past `size` bytes stops part of the way, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [
        ("export", "--out", "cases.csv"),
        ("export", "--out", "cases.parquet"),
        ("report", "--table", "table.tex"),
        ("report", "--html", "report.html"),
        ("report", "--figures", "pixel-baseline-none-coverage.svg"),
    ],
)
def test_a_failed_write_leaves_the_earlier_file(cli, tmp_path, command, option, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_bytes(b"earlier")
    target = out if option == "--figures" else out / name
    with files_no_larger_than(500):
        outcome = cli(command, "tiles", "--calibration", "none", option, target)
    assert f"File too large. Choose another {option}." in outcome.err
    assert contents(out) == {name: b"earlier"}


def test_a_failed_write_leaves_a_benchmarks_tables(cli, folder, tmp_path):
    grid, out = tmp_path / "ours.toml", tmp_path / "out"
    grid.write_text(f'backbones = ["pixel-baseline"]\n[[dataset]]\nsource = "{folder}"')
    assert cli("benchmark", grid, "--out", out).code == 0
    earlier = contents(out)
    with files_no_larger_than(500):
        assert "Choose another --out" in cli("benchmark", grid, "--out", out).err
    assert contents(out) == earlier


def test_a_folder_never_mixes_two_runs(tmp_path):
    (tmp_path / "small").write_bytes(b"earlier")
    with files_no_larger_than(500), pytest.raises(UserError, match="large"):
        write_folder(tmp_path, {"small": b"new", "large": bytes(501)}, "--out")
    assert contents(tmp_path) == {"small": b"earlier"}


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    private, link = tmp_path / "private.csv", tmp_path / "link.csv"
    private.touch(0o600)
    link.symlink_to(private)
    write_file(link, b"new", "--out")
    assert link.is_symlink()
    assert (private.read_bytes(), stat.S_IMODE(private.stat().st_mode)) == (b"new", 0o600)


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"new", "--html")
        assert reader.read() == b"new"
