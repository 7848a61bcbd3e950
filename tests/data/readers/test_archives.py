import io
import stat
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from uqcore.data.readers.archives import MEGABYTE, Limits, unpack_upload
from uqcore.errors import UserError


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def patched(content, offset, layout, value):
    """With one field of the first entry in the ZIP's index overwritten."""
    content = bytearray(content)
    struct.pack_into(layout, content, content.index(b"PK\x01\x02") + offset, value)
    return bytes(content)


def link():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def refusal(content, tmp_path, **limits):
    with pytest.raises(UserError) as error:
        unpack_upload(content, tmp_path / "out", Limits(**limits))
    assert list(tmp_path.iterdir()) == []
    return str(error.value)


def test_wrapping_folders_and_system_files_are_passed_over(tmp_path):
    files = {
        "export/set/sœur/1.png": b"1",
        "export\\set\\b\\2.png": b"2",
        "export/set/.DS_Store": b"",
        "export/empty/": b"",
        "__MACOSX/export/._set": b"",
    }
    folder = unpack_upload(zipped(files), tmp_path / "out")
    assert folder == tmp_path / "out/export/set"
    written = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {folder / "sœur/1.png": b"1", folder / "b/2.png": b"2"}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{}/x", "C:\\x", "a/C:x"])
def test_no_entry_leaves_the_folder(tmp_path, name):
    content = zipped({"fine.png": b"1", name.format(tmp_path): b"2"})
    assert "outside its folder" in refusal(content, tmp_path)


FAULTS = {
    "not a ZIP": b"image,label\n",
    "is empty": zipped({".hidden": b""}),
    "is a link": zipped({link(): "elsewhere"}),
    "needs a password": patched(zipped({"a": b"1"}), 8, "<H", 1),
    "Deflate": zipped({"a": b"1"}, zipfile.ZIP_BZIP2),
    "folders deep": zipped({"a/" * 40 + "x": b""}),
    "two things called 'a'": zipped({"a": b"", "a/b": b""}),
    "Shorten its names": zipped({"a" * 300: b""}),
    "damaged": patched(zipped({"a": bytes(MEGABYTE)}), 24, "<I", 10),  # It understates its size.
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_zip_is_refused_with_its_cause(tmp_path, cause):
    assert cause in refusal(FAULTS[cause], tmp_path)


@pytest.mark.parametrize(
    ("size", "cause"), [(4100 * MEGABYTE, "the limit is 4,000 MB"), (200 * MEGABYTE, "100 times")]
)
def test_a_bomb_is_refused_before_anything_is_inflated(tmp_path, monkeypatch, size, cause):
    content = patched(zipped({"a.png": bytes(1000)}), 24, "<I", size)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    assert cause in refusal(content, tmp_path)


def test_the_limits_are_exact(tmp_path):
    three = zipped(dict.fromkeys("abc", b""))
    large = zipped({"a": bytes(MEGABYTE)}, zipfile.ZIP_STORED)
    assert "more than 2 files" in refusal(three, tmp_path, entries=2)
    assert "more than 2 folders" in refusal(zipped({"a/b/c/x": b""}), tmp_path, entries=2)
    assert "larger than 1 MB" in refusal(large, tmp_path, megabytes=1)
    unpack_upload(three, tmp_path / "three", Limits(entries=3))
    unpack_upload(large, tmp_path / "large", Limits(unpacked_megabytes=1))


def test_random_damage_is_unpacked_or_refused_and_never_a_traceback(tmp_path):
    rng, whole = np.random.default_rng(0), zipped({"a/é.png": b"1" * 99, "b/2.png": b"2"})
    for trial in range(500):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
        with suppress(UserError):
            unpack_upload(content.tobytes(), tmp_path / str(trial))
    assert 0 < len(list(tmp_path.iterdir())) < 500


def test_a_real_bomb_and_a_million_entries_are_refused_in_little_memory(tmp_path):
    bomb = io.BytesIO()
    with (
        zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.png", "w") as entry,
    ):
        for _ in range(101):
            entry.write(bytes(MEGABYTE))
    one = zipped({"a": b""})
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    ending = bytearray(one[end:])
    struct.pack_into("<I", ending, 12, (end - start) * 10**6)  # The size of the index.
    crowd = one[:start] + one[start:end] * 10**6 + ending
    for content, cause in ((bomb.getvalue(), "100 times"), (crowd, "more than 100,000 files")):
        tracemalloc.start()
        try:
            assert cause in refusal(content, tmp_path)
            assert tracemalloc.get_traced_memory()[1] < 5 * MEGABYTE
        finally:
            tracemalloc.stop()
