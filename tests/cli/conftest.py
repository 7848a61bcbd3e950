from typing import NamedTuple

import pytest

from tests.pipeline.fixtures import cache, folder, study  # noqa: F401
from uqcore.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, cache):  # noqa: F811
    """Runs a command on the test's cache. An error that would show a traceback fails the test."""

    def call(command, *arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([command, "--cache", str(cache), *map(str, arguments)])
        return Outcome(ended.value.code, *capsys.readouterr())

    return call
