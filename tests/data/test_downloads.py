import hashlib
import io
import os
import stat
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.data.builders import write_images, write_npz
from uqcore.data import downloads
from uqcore.data.downloads import Download, fetch, unpack
from uqcore.data.named import DATASETS
from uqcore.data.reading import ReadOptions, read_source
from uqcore.errors import UserError

CONTENT = bytes(range(256)) * 2500


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = b"<html>Sign in</html>" if fault == "page" else self.server.content
        self.send_response(503 if fault == "busy" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:10] if fault in ("busy", "cut", "stall") else body)
        if fault == "stall":
            self.rfile.read()  # Until the client gives up.

    def log_message(self, *args):
        """Keeps the test output clean."""


@pytest.fixture
def publish(monkeypatch):
    """Serves a file on the loopback address, after the given faults."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", 0)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def offer(name, content, *faults):
        server.content, server.faults = content, list(faults)
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        return Download(name, url, hashlib.md5(content).hexdigest())

    yield offer
    server.shutdown()
    server.server_close()


def test_progress_rises_to_the_size_of_the_file(publish, tmp_path):
    reports = []
    path = fetch(publish("a.npz", CONTENT), tmp_path, lambda *counts: reports.append(counts))
    assert path.read_bytes() == CONTENT
    assert reports == sorted(reports)
    assert reports[0][0] < len(CONTENT)
    assert {total for _, total in reports} == {reports[-1][0]} == {len(CONTENT)}


@pytest.mark.parametrize("fault", ["busy", "page", "cut", "stall"])
def test_a_passing_fault_is_retried(fault, publish, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 1)
    assert fetch(publish("a.npz", CONTENT, fault), tmp_path, print).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "cause"), [("busy", "503"), ("page", "match"), ("cut", "broke"), ("stall", "stalled")]
)
def test_a_lasting_fault_leaves_nothing_and_says_what_to_do(
    fault, cause, publish, tmp_path, monkeypatch
):
    if fault == "stall":
        monkeypatch.setattr(downloads, "STALL_SECONDS", 0.1)
    download = publish("a.npz", CONTENT, *[fault] * downloads.ATTEMPTS)
    with pytest.raises(UserError, match=cause) as caught:
        fetch(download, tmp_path, print)
    assert all(part in str(caught.value) for part in (download.url, download.md5, str(tmp_path)))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("placed", "faults"), [(CONTENT, 9), (b"damaged", 0)], ids=["good", "bad"])
def test_a_file_placed_by_hand_is_used_only_if_it_is_right(placed, faults, publish, tmp_path):
    (tmp_path / "a.npz").write_bytes(placed)
    download = publish("a.npz", CONTENT, *["busy"] * faults)
    assert fetch(download, tmp_path, print).read_bytes() == CONTENT


def test_a_folder_that_cannot_be_written_is_named(publish, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot save"):
        fetch(publish("a.npz", CONTENT), tmp_path / "file" / "downloads", print)


def read_named(name, download, folder, monkeypatch):
    monkeypatch.setitem(DATASETS, name, replace(DATASETS[name], downloads=(download,)))
    return read_source(name, ReadOptions(), folder, print)


def test_a_named_file_is_downloaded_and_read(publish, tmp_path, monkeypatch):
    write_npz(tmp_path / "served.npz")
    download = publish("pneumoniamnist_64.npz", (tmp_path / "served.npz").read_bytes())
    source = read_named("pneumoniamnist_64", download, tmp_path / "downloads", monkeypatch)
    assert (source.name, source.classes) == ("pneumoniamnist_64", ("Normal", "Pneumonia"))


def test_a_named_archive_is_unpacked_and_read(publish, tmp_path, monkeypatch):
    names = [f"tiles/{folder}/1.tif" for folder in DATASETS["kather2016"].layout.folders]
    write_images(tmp_path, *names)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.write(tmp_path / name, name)
    download = publish("tiles.zip", buffer.getvalue())
    for _ in range(2):
        source = read_named("kather2016", download, tmp_path / "downloads", monkeypatch)
        assert (source.name, source.known_as, len(source.cases)) == ("kather2016", "kather2016", 8)


def test_a_damaged_archive_leaves_no_folder(tmp_path):
    (tmp_path / "a.zip").write_bytes(b"no archive")
    with pytest.raises(UserError, match="Cannot unpack"):
        unpack(tmp_path / "a.zip", tmp_path / "out" / "a")
    assert list((tmp_path / "out").iterdir()) == []


def test_a_zip_with_no_known_checksum_must_still_be_a_zip(publish, tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a", "b")
    download = replace(publish("a.zip", buffer.getvalue(), "page"), md5=None)
    assert fetch(download, tmp_path, print).read_bytes() == buffer.getvalue()


def zip_at(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("name", ["../../x", "a/../../../x", "..\\x", "{}/x", "C:\\x"])
def test_a_downloaded_zip_that_points_outside_is_refused(name, tmp_path):
    archive = zip_at(tmp_path / "a.zip", {"fine.png": "1", name.format(tmp_path): "2"})
    with pytest.raises(UserError, match="outside its folder"):
        unpack(archive, tmp_path / "out" / "a")
    assert set(tmp_path.rglob("*")) == {archive, tmp_path / "out"}


def test_a_link_in_a_downloaded_zip_is_not_followed(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    archive = zip_at(tmp_path / "a.zip", {link: str(tmp_path), "link/x": "2"})
    with pytest.raises(UserError, match="Cannot unpack"):
        unpack(archive, tmp_path / "out" / "a")
    assert set(tmp_path.rglob("*")) == {archive, tmp_path / "out"}


def test_nowhere_to_unpack_is_a_message(tmp_path):
    archive = zip_at(tmp_path / "a.zip", {"x": "1"})
    with pytest.raises(UserError, match="Make room"):
        unpack(archive, archive / "out" / "a")


def test_what_a_killed_run_left_goes_after_a_day(publish, tmp_path):
    content, folder, seen = zip_at(tmp_path / "a", {"x": "1"}).read_bytes(), tmp_path / "in", set()
    fetch(publish("a.zip", content), folder, lambda *_: seen.update(folder.iterdir()))
    [partial] = seen
    partial.touch()
    for name in (".unpacking-old/all", ".unpacking-live"):
        (folder / name).mkdir(parents=True)
    for path in (partial, folder / ".unpacking-old", folder / "a.zip"):
        os.utime(path, (0, 0))
    unpack(fetch(publish("a.zip", content), folder, print), folder / "a")
    assert {path.name for path in folder.iterdir()} == {"a.zip", "a", ".unpacking-live"}


def test_a_zip_too_large_for_the_disk_is_refused_before_it_fills_it(tmp_path, monkeypatch):
    archive = zip_at(tmp_path / "a.zip", {"x": bytes(2_000_000)})
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1_999_999))
    with pytest.raises(UserError, match=r"for its 2 MB\. Make room"):
        unpack(archive, tmp_path / "out" / "a")
    assert list((tmp_path / "out").iterdir()) == []
