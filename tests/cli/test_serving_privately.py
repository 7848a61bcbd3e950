"""However the dashboard is started, it stays on this machine unless told who guards it."""

import json
import os
import subprocess
import sys

import pytest
from streamlit.testing.v1 import AppTest
from websockets.exceptions import InvalidStatus

from tests.cli.servers import OTHER, STAY_HOME, ask, free_port, started, visit
from tests.pipeline.builders import ROOT

HERE = "127.0.0.1"
STREAMLIT = [sys.executable, "-m", "streamlit", "run", "--server.headless=true"]
ELSEWHERE = "elsewhere.invalid"

BANNER = """
from streamlit import config
from streamlit.web import bootstrap

config._main_script_path = {script!r}
bootstrap.load_config_options({{"server_address": "0.0.0.0", "server_headless": True}})
bootstrap._print_url(False)
"""


def is_dashboard(messages):
    return "No studies yet" in str(messages)


@pytest.mark.parametrize("in_repository", [True, False])
def test_streamlit_run_is_private_whatever_else_is_set(tmp_path, in_repository):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text(
        f'[server]\naddress = "{OTHER}"\nenableCORS = false\n[browser]\ngatherUsageStats = true'
    )
    port, (cwd, app) = (
        free_port(),
        (ROOT, "app.py") if in_repository else (tmp_path, ROOT / "app.py"),
    )
    variables = {"UQCORE_CACHE": tmp_path, "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "true"}
    with started([*STREAMLIT, app, f"--server.port={port}"], port, cwd=cwd, **variables) as server:
        assert server.listening == [(HERE, port)]
        messages = visit(HERE, port)
        assert is_dashboard(messages)
        sessions = [own.new_session for own in messages if own.HasField("new_session")]
        assert {own.config.gather_usage_stats for own in sessions} == {False}
        # The first is where Streamlit would look up this machine's external address.
        for stranger in ({"origin": f"http://{ELSEWHERE}"}, {"name": ELSEWHERE}):
            with pytest.raises(InvalidStatus):
                visit(HERE, port, **stranger)
        assert ask(HERE, port, "/media/any", Host=ELSEWHERE).status == 403
        assert json.load(ask(HERE, port, "/_stcore/host-config"))["allowedOrigins"] == []


def test_the_banner_for_every_address_looks_nothing_up(tmp_path):
    """It is printed before app.py is read. Nothing is bound here."""

    def reaches_out(script):
        command = [sys.executable, "-c", BANNER.format(script=str(script))]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | STAY_HOME, capture_output=True, check=True
        )
        return b"REACHED FOR" in done.stderr

    assert reaches_out(tmp_path / "another_app.py")
    assert not reaches_out(ROOT / "app.py")


@pytest.mark.parametrize(
    "start",
    [
        [*STREAMLIT, "app.py", f"--server.address={OTHER}", "--server.port"],
        [sys.executable, "-m", "uvicorn", "app:app", "--host", OTHER, "--port"],
    ],
    ids=["streamlit", "uvicorn"],
)
def test_on_another_address_nothing_is_shown(tmp_path, start):
    port = free_port()
    with started([*start, port], port, OTHER, UQCORE_CACHE=tmp_path):
        for path in ("/", "/cases", "/media/any"):
            answer = ask(OTHER, port, path, Host="localhost")
            assert (answer.status, b"--sign-in" in answer.read()) == (403, True)
        with pytest.raises(InvalidStatus):
            visit(OTHER, port, name="localhost")


def test_behind_a_proxy_it_answers_to_the_public_name_only(tmp_path):
    port, public = free_port(), "https://ward.invalid"
    serve = [sys.executable, "-m", "uqcore", "serve", "--cache", tmp_path, "--port", port]
    flags = ["--host", OTHER, "--behind-proxy", f"{public}/uq/"]
    with started([*serve, *flags], port, OTHER, "/uq") as server:
        assert server.listening == [(OTHER, port)]
        for name in ("ward.invalid", None):  # A proxy may keep the Host header, or put its own.
            assert is_dashboard(visit(OTHER, port, name, public, "/uq"))
        with pytest.raises(InvalidStatus):
            visit(OTHER, port, ELSEWHERE, f"http://{ELSEWHERE}", "/uq")


@pytest.mark.parametrize("page", sorted((ROOT / "pages").glob("*.py")), ids=lambda path: path.stem)
def test_a_page_started_by_itself_shows_nothing(page, cache, monkeypatch):
    monkeypatch.setenv("UQCORE_CACHE", str(cache))
    [only] = AppTest.from_file(str(page), default_timeout=90).run().main.children.values()
    assert "uqcore serve" in only.value
