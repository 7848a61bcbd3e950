"""The Data page's published sets, downloaded from a publisher on the loopback address."""

import hashlib
import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.browser.test_data import button, rows
from tests.cli.servers import STAY_HOME, free_port, started
from tests.data.builders import write_npz
from tests.pipeline.builders import ROOT
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.store.cache import Cache

NAME = "breastmnist"
# Python runs this at the start of the server, and of each run that the server starts.
REDIRECTION = """
import runpy
from dataclasses import replace

runpy.run_path({guard!r})
from uqcore.data.datasets.catalogue import DATASETS

[download] = DATASETS[{name!r}].downloads
downloads = (replace(download, url={url!r}, md5={md5!r}),)
DATASETS[{name!r}] = replace(DATASETS[{name!r}], downloads=downloads)
"""


@pytest.fixture
def dashboard(tmp_path):
    """Its address. The publisher serves `tmp_path/public`, where the file is not yet."""
    (tmp_path / "public").mkdir()
    write_npz(tmp_path / f"{NAME}.npz", (28, 28), rows=120)
    md5 = hashlib.md5((tmp_path / f"{NAME}.npz").read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "public")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as publisher:
        threading.Thread(target=publisher.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{publisher.server_port}/{NAME}.npz"
        guard = os.path.join(STAY_HOME["PYTHONPATH"], "sitecustomize.py")
        script = REDIRECTION.format(guard=guard, name=NAME, url=url, md5=md5)
        (tmp_path / "sitecustomize.py").write_text(script)
        port, path = free_port(), os.pathsep.join(map(str, (tmp_path, ROOT)))
        serve = [sys.executable, "-m", "uqcore", "serve", "--cache", tmp_path / "cache"]
        with started([*serve, "--port", port], port, PYTHONPATH=path, no_proxy="127.0.0.1"):
            yield f"http://127.0.0.1:{port}"
        publisher.shutdown()


def pick(tab, name):
    tab.page.get_by_role("combobox", name="Published data set").fill(f"{name}:")
    tab.page.get_by_role("option", name=f"{name}:").first.click()
    return tab.settle()


def test_a_published_set_downloads_once_its_publisher_is_back(new_tab, dashboard, tmp_path):
    tab, classes = new_tab(dashboard).open("/data"), DATASETS[NAME].classes
    tab.page.get_by_text("A published data set").click()
    pick(tab.settle(), "aptos2019")
    expect(tab.named("access")).to_contain_text("cannot be downloaded for you")
    assert button(tab, "Start").count() == 0

    pick(tab, NAME).page.get_by_role("button", name="Remove dinov2").click()
    assert [label for (label,) in rows(tab.settle(), "classes-found")] == list(classes)
    button(tab, "Start").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("the server answered 404")

    (tmp_path / f"{NAME}.npz").rename(tmp_path / f"public/{NAME}.npz")
    button(tab, "Try again").click()
    expect(tab.page.get_by_text(f"{NAME} is ready.")).to_be_visible()
    [study] = Cache(tmp_path / "cache").files()
    info = study.info
    assert (info.known_as, info.classes, info.images) == (NAME, classes, 360)
    assert info.official_split

    button(tab.settle(), "Add a backbone").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text(f"the same cases of {NAME}")
