import shutil
from types import SimpleNamespace

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.faults.children import children, steps_of
from tests.pipeline.builders import labelled_folder, run_baseline
from tests.pipeline.hospitals import hospital
from uqcore import open_study


@pytest.fixture(scope="session")
def few_tiles(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("faults") / "tiles", patients=45)


@pytest.fixture(scope="session")
def undisturbed(few_tiles):
    return run_baseline(few_tiles, few_tiles.parent / "cache")


@pytest.fixture
def cache(undisturbed, tmp_path):
    """The test's own copy of a cache that holds the undisturbed study, 'tiles'."""
    return shutil.copytree(undisturbed.cache.root, tmp_path / "cache")


@pytest.fixture
def start():
    with children() as start:
        yield start


@pytest.fixture(scope="session")
def rerun(undisturbed, few_tiles):
    """Other images under the name 'tiles': their folder, the run's steps and its study."""
    folder = hospital(few_tiles.parent / "other", patients=45)
    cache = shutil.copytree(undisturbed.cache.root, few_tiles.parent / "rerun")
    with children() as start:
        steps = start(steps_of, folder, cache, replace=True).heard()
    return SimpleNamespace(folder=folder, steps=steps, study=open_study("tiles", cache=cache))
