"""Short commands import little, and a small study's usual report is stored."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import uqcore
from tests.dashboard.state.test_sharing import counted
from uqcore.cli.commands import run
from uqcore.store.atomic import CannotWrite
from uqcore.study.audit.auditing import stored_audit
from uqcore.study.conformal.p_values import PValues
from uqcore.study.first_views import lookup, usual_report

HEAVY = {"torch", "sklearn", "scipy.special", "scipy.sparse", "scipy.stats", "PIL", "pydicom"}
HEAVY |= {"plotly", "matplotlib", "openpyxl", "rich", "streamlit", "filelock", "psutil"}
IMPORTS_AFTER_EACH = """
import contextlib, io, json, sys
from uqcore.cli import main

for words in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            main(words)
        except SystemExit as ended:
            assert ended.code == 0, words
    print(json.dumps(list(sys.modules)))
"""
UPGRADED_WHILE_RUNNING = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from uqcore.study.first_views.lookup import as_file

pathlib.Path(sys.argv[1], "uqcore/stats/arrays.py").write_text("")
print(json.loads(as_file("", {}))["version"])
"""


def python(script, *words):
    command = [sys.executable, "-c", script, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def stored_reports(cache):
    return list(cache.glob("first-views/tiles/*.json"))


def test_short_commands_import_nothing_heavy(cli, cache):
    cli("report", "tiles")
    commands = ["list"], ["report", "--help"], ["report", "tiles"], ["report", "tiles", "--json"]
    words = [["--help"], *([*each, "--cache", str(cache)] for each in commands)]
    lines = python(IMPORTS_AFTER_EACH, json.dumps(words)).splitlines()
    assert not {"numpy", "pandas", "duckdb"} & set(json.loads(lines[0]))
    assert not HEAVY & set(json.loads(lines[-1]))


def test_type_checkers_see_the_names_that_load_on_use():
    nodes = ast.walk(ast.parse(Path(uqcore.__file__).read_text("utf-8")))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    declared = {n.names[0].asname: n.module for n in imports if n.module.startswith("uqcore")}
    assert declared == {name: getattr(uqcore, name).__module__ for name in uqcore.__all__}
    assert python("import uqcore; print({*uqcore.__all__} - {*dir(uqcore)})") == "set()\n"
    assert not hasattr(uqcore, "nothing")


def test_a_stored_report_is_the_computed_one(cli, cache, study, monkeypatch):
    computed = cli("report", "tiles")
    rows = [study.report(head) for head in study.calibrations]
    assert json.loads(cli("report", "tiles", "--json", "--alpha", 0.2).out)[0]["alpha"] == 0.2
    monkeypatch.setattr("uqcore.study.tables.read_study", None)
    assert cli("report", "tiles") == computed
    assert cli("report", "tiles", "--json").out == json.dumps(rows, indent=2) + "\n"


@pytest.mark.parametrize("is_large", [False, True])
def test_a_report_and_its_verdict_share_their_scores(cli, study, monkeypatch, is_large):
    monkeypatch.setattr(usual_report, "is_large", lambda info: is_large)
    scorings = counted(monkeypatch, PValues, "_pool_scores")
    cli("report", "tiles")
    assert len(scorings) == len(study.calibrations)


@pytest.mark.parametrize("fault", ["damaged", "other code", "read-only"])
def test_a_report_that_is_not_soundly_stored_is_computed(cli, cache, monkeypatch, fault):
    def refuse(*arguments):
        raise CannotWrite("No.")

    expected = cli("report", "tiles", "--json")
    [file] = stored_reports(cache)
    content = file.read_text()
    if fault == "other code":
        monkeypatch.setattr(lookup, "CODE_VERSION", "later")
    else:
        file.write_text(re.sub(r'"alpha": 0.1\b', '"alpha": 0.3', content))
    if fault == "read-only":
        monkeypatch.setattr(usual_report, "write_first_views", refuse)
    assert cli("report", "tiles", "--json") == expected
    [file] = stored_reports(cache)
    assert (file.read_text() == content) == (fault == "damaged")


def test_results_are_marked_with_the_code_that_was_loaded(tmp_path):
    package = shutil.copytree(Path(uqcore.__file__).parent, tmp_path / "uqcore")
    (package / "stats/.#editing.py").symlink_to("an editor's lock")
    assert python(UPGRADED_WHILE_RUNNING, tmp_path).strip() == lookup.CODE_VERSION


def test_a_run_stores_the_report_and_only_a_long_one_audits(cli, cache, folder, study, monkeypatch):
    words = "run", folder, "--name", "tiles", "--backbone", "pixel-baseline"
    monkeypatch.setattr(run, "_AUDIT_SHARE", 1e-6)
    quick = cli(*words)
    assert stored_reports(cache) and not stored_audit(study)
    monkeypatch.setattr(run, "_AUDIT_SHARE", 1e6)
    assert cli(*words).out == quick.out
    assert stored_audit(study)


def test_nothing_unasked_fails_a_finished_run(cli, folder, study, monkeypatch):
    def exhaust(*arguments):
        raise MemoryError

    words = "run", folder, "--name", "tiles", "--backbone", "pixel-baseline"
    monkeypatch.setattr(run, "_AUDIT_SHARE", 1e6)
    monkeypatch.setattr("uqcore.pipeline.audit_ahead.audit_on", exhaust)
    assert "No audit of tiles with pixel-baseline. It ran out of memory." in cli(*words).err
    monkeypatch.setattr(run, "print_overview", lambda rows: study.file.path.unlink())
    assert "Error" not in cli(*words).err
