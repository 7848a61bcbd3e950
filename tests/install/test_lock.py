import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.pipeline.builders import ROOT

PINS = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]


def test_the_lock_holds_plain_pins_only():
    assert [pin for pin in PINS if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []


def test_every_declared_dependency_is_pinned_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pinned = {canonicalize_name(name): number for name, number in (p.split("==") for p in PINS)}
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
