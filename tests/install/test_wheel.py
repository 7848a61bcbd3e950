"""The wheel, in an environment that borrows our dependencies and cannot see the checkout."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.browser.conftest import browser, new_tab  # noqa: F401
from tests.cli.servers import free_port, started
from tests.install.touring import tour
from tests.pipeline.builders import ROOT


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    out = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", out, ROOT, cwd=out)
    return next(out.glob("*.whl"))


def test_the_wheel_holds_every_tracked_file_of_the_package_and_no_secret(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert names >= set(run("git", "ls-files", "uqcore", cwd=ROOT).splitlines())
    assert {name for name in names if ".streamlit" in name} == {
        "uqcore/_app/.streamlit/config.toml"
    }


def test_the_wheel_runs_the_demo_and_serves_every_page(wheel, new_tab, tmp_path):  # noqa: F811
    venv.create(home := tmp_path / "environment", symlinks=True)
    python, uqcore = home / "bin/python", home / "bin/uqcore"
    install = ["install", "--no-deps", "--no-index", wheel]
    run(sys.executable, "-m", "pip", "--python", python, *install, cwd=tmp_path)
    # The .pth files of a folder named in a .pth file are not read, so the checkout's is not.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    found = run(python, "-c", "import sys, uqcore; print(uqcore.__file__, *sys.path)", cwd=tmp_path)
    assert Path(found.split()[0]).is_relative_to(home)
    assert str(ROOT) not in found.split()

    port, no_weights = free_port(), {"HF_HUB_CACHE": tmp_path, "UQCORE_WEIGHTS": ""}
    demo = [uqcore, "demo", "--offline", "--limit", 150, "--port", port, "--cache", "cache"]
    with started(demo, port, cwd=tmp_path, **no_weights) as server:
        server.wait_for("The dashboard stays at")
        assert server.listening == [("127.0.0.1", port)]
        tour(new_tab(f"http://127.0.0.1:{port}"))
