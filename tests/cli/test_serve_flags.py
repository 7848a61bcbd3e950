from types import SimpleNamespace

import pytest

from uqcore.cli.commands import serve


@pytest.fixture
def given(monkeypatch):
    """The environment of a server that is never started."""
    environment = {}

    def server(_, env):
        environment.update(env)
        return SimpleNamespace(wait=lambda *_: 0, terminate=lambda: None, kill=lambda: None)

    monkeypatch.delenv("UQCORE_READ_ONLY", raising=False)
    monkeypatch.setattr(serve.subprocess, "Popen", server)
    monkeypatch.setattr(serve.signal, "signal", lambda *_: None)
    monkeypatch.setattr(serve, "_check_port_free", lambda *_: None)
    return environment


@pytest.mark.parametrize(
    ("flags", "setting"), [([], None), (["--read-only"], "1"), (["--allow-changes"], "0")]
)
def test_the_flag_reaches_the_dashboard_and_the_warning(cli, given, flags, setting):
    done = cli("serve", "--host", "127.0.0.2", "--behind-proxy", "https://ward.invalid", *flags)
    assert (done.code, given.get("UQCORE_READ_ONLY")) == (0, setting)
    assert ("add or remove" in done.err) == (setting == "0")


def test_the_data_root_must_exist_and_is_made_absolute(cli, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("serve", "--data-root", "images")
    assert (done.code, given) == (1, {})
    assert "--data-root" in done.err
    (tmp_path / "images").mkdir()
    cli("serve", "--data-root", "images")
    assert given["UQCORE_DATA_ROOT"] == str(tmp_path.resolve() / "images")


@pytest.mark.parametrize(
    "command", [["serve"], ["serve", "--allow-changes"], ["demo", "--offline"]]
)
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "127.0.0.2", "ward.invalid"])
def test_another_address_needs_a_guard(cli, given, command, host):
    done = cli(*command, "--host", host)
    assert (done.code, given) == (1, {})
    assert "--sign-in" in done.err
    assert "--behind-proxy" in done.err


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--sign-in", "absent.toml"], "cannot be read"),
        (["--behind-proxy", "yes"], "visitors type"),
    ],
)
def test_a_guard_that_cannot_work_stops_the_start(cli, given, flags, named):
    done = cli("serve", *flags)
    assert (done.code, given, named in done.err) == (1, {}, True)
