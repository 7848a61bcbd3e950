"""Windows gives a pipe or a redirected stream its old code page, and not UTF-8."""

import io
import sys

import pytest

from uqcore.cli import COMMANDS, main


def printed(encoding, monkeypatch, *arguments):
    """The exit code, and stdout and stderr together."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        main(list(map(str, arguments)))
    return ended.value.code, stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_page_prints_in_cp1252(command, monkeypatch):
    code, text = printed("cp1252", monkeypatch, command, "--help")
    assert (code, "Usage" in text, "\\u" in text) == (0, True, False)


@pytest.mark.parametrize(
    ("encoding", "alpha", "label"),
    [("cp1252", "alpha", "sœur"), ("cp437", "α", "s\\u0153ur"), ("utf-8", "α", "sœur")],
)
def test_only_what_an_encoding_lacks_is_spelt_out(encoding, alpha, label, cache, monkeypatch):
    code, text = printed(encoding, monkeypatch, "report", "tiles", "--cache", cache)
    assert code == 0
    assert f"coverage of {label}" in text
    assert f"safest {alpha} that" in " ".join(
        printed(encoding, monkeypatch, "report", "--help")[1].split()
    )
