"""Shared by the tests of the pipeline, of studies and of the command line."""

import shutil
from functools import cache as once

import pytest

import uqcore
from tests.pipeline.builders import labelled_folder, run_baseline


@once
def _built(base):
    """pytest would build a session fixture again for each conftest that imports it."""
    folder = labelled_folder(base / "generated-tiles")
    run_baseline(folder, base / "generated-cache")
    return folder, base / "generated-cache"


@pytest.fixture
def folder(tmp_path_factory):
    """Not to be changed."""
    return _built(tmp_path_factory.getbasetemp())[0]


@pytest.fixture
def cache(tmp_path_factory, tmp_path):
    """The test's own copy of a cache that holds `folder` as 'tiles'."""
    return shutil.copytree(_built(tmp_path_factory.getbasetemp())[1], tmp_path / "cache")


@pytest.fixture
def study(cache):
    return uqcore.open_study("tiles", "pixel-baseline", cache=cache)
