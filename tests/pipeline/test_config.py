import inspect
import shlex
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import uqcore
from uqcore import UserError
from uqcore.cli import main
from uqcore.pipeline.config import RunConfig, ValidateConfig, config_of

RUN = RunConfig(
    "my scans/",
    name="it's",
    labels="labels.csv",
    patient_column="case id",
    order=["low", "high"],
    per_image=True,
    backbone=["a", "b"],
    features=False,
    seed=3,
    limit=50,
)
VALIDATE = ValidateConfig("ward", "east", map={"0": "a=b", "1": "c"}, local=5, other_patients=True)


@pytest.mark.parametrize(
    ("config", "target"), [(RUN, "run.run_studies"), (VALIDATE, "validate.validate_study")]
)
def test_the_command_gives_the_same_config(config, target, monkeypatch):
    parsed = []

    def stop(config):
        parsed.append(config)
        raise UserError("Parsed.")

    monkeypatch.setattr(f"uqcore.cli.commands.{target}", stop)
    with pytest.raises(SystemExit):
        main(shlex.split(config.command())[1:])
    assert parsed[0].keywords() == config.keywords()


def test_the_command_leaves_out_what_does_not_bear_on_the_results():
    elsewhere = replace(RUN, device="cpu", ray="head:1", replace=True, refit=True, cache="other")
    assert elsewhere.command() == RUN.command()


@pytest.mark.parametrize(
    ("function", "config_type"), [(uqcore.run, RunConfig), (uqcore.validate, ValidateConfig)]
)
def test_every_field_is_a_keyword(function, config_type):
    parameters = inspect.signature(function).parameters
    defaults = {field.name: field.default for field in fields(config_type) if field.kw_only}
    assert defaults.items() <= {name: each.default for name, each in parameters.items()}.items()
    assert "source" in parameters


def test_a_study_stores_its_config(study, folder):
    expected = RunConfig(str(folder), name="tiles", backbone="pixel-baseline")
    assert config_of(study.info) == config_of(replace(study.info, command="")) == expected
    assert study.info.command == expected.command()


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        (
            "uqcore run 'a b' --per-image --images --seed 2",
            {"source": "a b", "per_image": True, "features": False, "seed": 2},
        ),
        ("uqcore demo --limit 600", {"source": "kather2016", "limit": 600}),
        ("uqcore demo --data sets --limit 600", None),
        ("uqcore validate tiles east", None),
        ("uqcore run scans --later-option 1", None),
        ("uqcore run 'unclosed", None),
        ("", None),
    ],
)
def test_the_first_releases_command_is_read(study, command, keywords):
    info = replace(study.info, config=None, command=command, known_as="kather2016")
    assert config_of(info) == (keywords and RunConfig(name="tiles", **keywords))


def test_numpy_values_and_paths_are_taken():
    config = RunConfig(Path("scans"), seed=np.int64(3), order=np.array(["a", "b"]))
    assert config.command() == "uqcore run scans --order a,b --seed 3"


def test_flags_and_counts_are_taken_as_the_first_release_took_them():
    loose = RunConfig("scans", per_image=1, replace=0, unseen=None, progress=None, limit=60.0)
    strict = RunConfig("scans", per_image=True, progress=False, limit=60)
    assert (loose, loose.command()) == (strict, strict.command())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": np.zeros((50, 3))}, "`source` must be text or a path"),
        ({"limit": "60"}, "`limit` must be a whole number or None, not '60'"),
        ({"seed": 1.5}, "`seed` must be a whole number"),
        ({"seed": True}, "`seed` must be a whole number"),
        ({"order": "a,b"}, "`order` must be a list of names"),
        ({"backbone": [1]}, "`backbone` must be"),
        ({"per_image": "no"}, "True or False"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        uqcore.run(**{"source": "scans"} | arguments)


def test_validate_checks_its_mappings():
    with pytest.raises(UserError, match="`map` must be a dictionary"):
        uqcore.validate("tiles", "east", map=["0=a"])
