"""`make install` in a stand-in project, whose package indexes are folders of empty wheels."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.pipeline.builders import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the CPU index is for Linux")

PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import os, shutil
def build_editable(folder, *arguments, **options):
    return os.path.basename(shutil.copy("built/app/app-1-py3-none-any.whl", folder))
"""


def publish(index, name, version, *requirements):
    (folder := index / name).mkdir(parents=True, exist_ok=True)
    metadata = [
        f"Name: {name}",
        f"Version: {version}",
        *(f"Requires-Dist: {r}" for r in requirements),
    ]
    files = {
        "METADATA": "\n".join(["Metadata-Version: 2.1", *metadata]),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)
    links = (f'<a href="{wheel.name}">wheel</a>' for wheel in folder.glob("*.whl"))
    (folder / "index.html").write_text("<!DOCTYPE html>" + "".join(links))


def write_program(path, commands):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{commands}\n")
    path.chmod(0o755)
    return path


def disguised_python(path, disguise):
    """A program that runs a script with this Python, after the statement `disguise`."""
    code = f"import platform, runpy, sys; {disguise}; runpy.run_path(sys.argv[1])"
    return write_program(path, f'exec {sys.executable} -c "{code}" "$@"')


@pytest.fixture
def make(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "requirements.lock").write_text("torch==1\nsympy==1\n")
    publish(tmp_path / "built", "app", "1", "torch")
    for version in "12":
        publish(tmp_path / "default", "sympy", version)
        publish(tmp_path / "default", "torch", version, "sympy")
        publish(tmp_path / "cpu", "torch", f"{version}+cpu", "sympy")  # It has no usable sympy.
    publish(tmp_path / "cpu", "torchvision", "1+cpu")
    write_program(tmp_path / "bin" / "nvidia-smi", "exit 1")
    environment = {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": (tmp_path / "default").as_uri(),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "CPU_TORCH": (tmp_path / "cpu").as_uri(),
    }

    def install(python=sys.executable):
        command = ["make", "install", f"PYTHON={python}"]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return install


def installed(project):
    return {path.stem for path in project.glob(".venv/lib/*/site-packages/*.dist-info")}


@pytest.mark.parametrize(
    ("disguise", "advice"),
    [
        ("sys.version_info = (3, 9, 2)", "needs Python 3.11"),
        ("platform.system = lambda: 'Darwin'; platform.machine = lambda: 'x86_64'", "Intel Macs"),
        ("sys.modules['ensurepip'] = None", "apt install python3"),
    ],
    ids=["old", "Intel Mac", "no venv"],
)
def test_an_unsuitable_python_is_refused_before_anything_is_made(disguise, advice, make, tmp_path):
    done = make(disguised_python(tmp_path / "python", disguise))
    assert done.returncode and advice in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_half_made_environment_gets_the_locked_versions_and_is_then_left_alone(make, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    (tmp_path / ".venv" / ".installed").touch()
    assert (done := make()).returncode == 0, done.stderr
    assert installed(tmp_path) >= {"app-1", "torch-1+cpu", "sympy-1"}
    assert "Nothing to be done" in make().stdout


def test_an_old_pythons_environment_is_made_again_even_without_the_cpu_index(make, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    disguised_python(tmp_path / ".venv/bin/python", "sys.version_info = (3, 9, 2)")
    write_program(tmp_path / ".venv/bin/pip", "exit 0")
    shutil.rmtree(tmp_path / "cpu")
    assert (done := make()).returncode == 0, done.stderr
    assert installed(tmp_path) >= {"app-1", "torch-1", "sympy-1"}
