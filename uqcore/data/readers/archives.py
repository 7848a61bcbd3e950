"""Unpacking a ZIP that anyone may have made."""

import io
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

from uqcore.data.images.discovery import is_hidden, visible_entries
from uqcore.data.limits import MEGABYTE
from uqcore.errors import UserError

_MAX_DEPTH = 32
# Images shrink a few times at most. A bomb shrinks a thousand times.
_MAX_RATIO = 100
_HARMLESS_BYTES = 100 * MEGABYTE
_ENTRY_MARK = b"PK\x01\x02"
_ENCRYPTED = 0x1
# zipfile inflates these a piece at a time. It puts no bound on the others.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_TOO_LARGE = "Add a set this large from a folder on the server, or with `uqcore run`."
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
"""What `extract` raises for a file that is no sound ZIP."""

Members = list[tuple[str, ...]]
"""The parts of each file's path."""


class UnsafeEntry(zipfile.BadZipFile):
    """An entry that is not a plain file inside the archive's folder."""


@dataclass(frozen=True)
class Limits:
    """The most that an uploaded ZIP may hold."""

    megabytes: int = 1000
    entries: int = 100_000
    unpacked_megabytes: int = 4000

    def __str__(self) -> str:
        return (
            f"{self.megabytes:,} MB, {self.entries:,} files and "
            f"{self.unpacked_megabytes:,} MB once unpacked"
        )


LIMITS = Limits()


def extract(file: Path | IO[bytes], target: Path, check: Callable[[Members, int], None]) -> None:
    """Writes the visible files below `target`, once `check` has seen them and their total size."""
    with zipfile.ZipFile(file) as archive:
        files = []
        for entry in archive.infolist():
            parts = PureWindowsPath(entry.filename).parts  # It knows both slashes, and drives.
            if fault := _fault(entry, parts):
                raise UnsafeEntry(f"'{entry.filename[:120]}' {fault}")
            is_folder = entry.filename.endswith(("/", "\\"))
            if parts and not is_folder and not any(map(is_hidden, parts)):
                files.append((entry, parts))
        # Reading stops at the size that an entry declares, so this sum is a true bound.
        check([parts for _, parts in files], sum(entry.file_size for entry, _ in files))
        for entry, parts in files:
            path = target.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as packed, path.open("xb") as unpacked:
                shutil.copyfileobj(packed, unpacked)


def _fault(entry: zipfile.ZipInfo, parts: tuple[str, ...]) -> str:
    if ".." in parts or any(PureWindowsPath(part).anchor for part in parts):
        return "points outside its folder"
    if len(parts) > _MAX_DEPTH:
        return f"is more than {_MAX_DEPTH} folders deep"
    if stat.S_ISLNK(entry.external_attr >> 16):
        return "is a link"
    if entry.flag_bits & _ENCRYPTED:
        return "needs a password"
    return "" if entry.compress_type in _METHODS else "is not compressed with Deflate"


def unpack_upload(content: bytes, target: Path, limits: Limits = LIMITS) -> Path:
    """Makes `target`, or leaves nothing. Returns the folder in it where the contents begin."""
    if len(content) > limits.megabytes * MEGABYTE:
        raise UserError(f"The ZIP is larger than {limits.megabytes:,} MB. {_TOO_LARGE}")
    # Counted in the raw bytes, since merely listing millions of entries takes minutes.
    if content.count(_ENTRY_MARK) > limits.entries:
        raise UserError(f"The ZIP holds more than {limits.entries:,} files. {_TOO_LARGE}")
    target.mkdir()
    try:
        _extract_upload(content, target, limits)
    except UserError:
        shutil.rmtree(target)
        raise
    while len(inside := visible_entries(target)) == 1 and inside[0].is_dir():
        target = inside[0]
    return target


def _extract_upload(content: bytes, target: Path, limits: Limits) -> None:
    def check(members: Members, size: int) -> None:
        if not members:
            raise UserError("The ZIP is empty. Put a folder of images for each class in it.")
        _check_folders(members, limits)
        _check_room(size, len(content), target, limits)

    try:
        extract(io.BytesIO(content), target, check)
    except UserError:
        raise
    except UnsafeEntry as error:
        raise UserError(
            f"The ZIP was refused: {error}. Make a plain ZIP of the folder, with no password and "
            "no links."
        ) from error
    except DAMAGE as error:
        raise UserError("This file is not a ZIP, or is damaged. Make the ZIP again.") from error
    except (FileExistsError, NotADirectoryError) as error:
        name = Path(error.filename).name
        raise UserError(f"The ZIP holds two things called '{name}'. Rename one.") from error
    except OSError as error:
        raise UserError(
            f"The ZIP cannot be unpacked: {error.strerror}. Shorten its names, or free some space."
        ) from error


def _check_folders(members: Members, limits: Limits) -> None:
    """Limits the number of folders too, since one entry can imply many."""
    folders: set[tuple[str, ...]] = set()
    for parts in members:
        folders.update(parts[:depth] for depth in range(1, len(parts)))
        if len(folders) > limits.entries:
            raise UserError(f"The ZIP holds more than {limits.entries:,} folders. {_TOO_LARGE}")


def _check_room(size: int, packed: int, target: Path, limits: Limits) -> None:
    megabytes = f"{size / MEGABYTE:,.0f} MB"
    if size > limits.unpacked_megabytes * MEGABYTE:
        raise UserError(
            f"The ZIP unpacks to {megabytes}, and the limit is {limits.unpacked_megabytes:,} MB. "
            f"{_TOO_LARGE}"
        )
    if size > max(_HARMLESS_BYTES, _MAX_RATIO * packed):
        raise UserError(
            f"The ZIP unpacks to {megabytes}, over {_MAX_RATIO} times its own size, which "
            f"images do not. If it does hold images, add them from a folder or with `uqcore run`."
        )
    if size > shutil.disk_usage(target).free:
        raise UserError(f"The ZIP unpacks to {megabytes}, more than the disk has free. Make room.")
