"""Fetching a published file, checked by its MD5."""

import errno
import hashlib
import os
import shutil
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

from uqcore.data.limits import MEGABYTE
from uqcore.data.readers.archives import DAMAGE, Members, extract
from uqcore.errors import UserError
from uqcore.temporary import file_lock, sweep, temporary_folder

ATTEMPTS = 3
"""Failures allowed for one file. One that got further than any before it does not count."""
PAUSE_SECONDS = 1.0
STALL_SECONDS = 30.0
_CHUNK_BYTES = 2**16
_MAKE_ROOM = "Make room there, or choose another cache with --cache."


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    md5: str | None
    """None only for a ZIP whose MD5 is not known. Unpacking checks its own CRCs."""


def fetch(download: Download, folder: Path, report: Callable[[int, int], None]) -> Path:
    """The file in `folder`, downloaded unless a good copy is there. `report` gets bytes of all."""
    path = folder / download.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with file_lock(folder / f".{download.name}.lock", if_taken=lambda: None):
            if not _is_intact(path, download):
                _download_with_retries(download, path, report)
    except OSError as error:
        raise UserError(
            f"Cannot save {download.name} in {folder}: {error.strerror}. {_MAKE_ROOM}"
        ) from error
    return path


def _is_intact(path: Path, download: Download) -> bool:
    if not download.md5 or not path.is_file():
        return zipfile.is_zipfile(path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == download.md5


def _download_with_retries(
    download: Download, path: Path, report: Callable[[int, int], None]
) -> None:
    """Collects the bytes in a `.part` file, which a later attempt or a later run continues."""
    import requests

    partial = path.with_name(f"{path.name}.part")
    failures, furthest = 0, _size_of(partial)
    while failures < ATTEMPTS:
        time.sleep(failures * PAUSE_SECONDS)
        try:
            _append_rest(download.url, partial, report)
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code}"
        except requests.RequestException:
            cause = "the server could not be reached, or the connection stalled or broke"
        else:
            if _is_intact(partial, download):
                partial.replace(path)
                return
            partial.unlink(missing_ok=True)
            expected = "does not match the published MD5" if download.md5 else "is not a whole ZIP"
            cause = f"what arrived {expected}"
        if _size_of(partial) <= furthest:
            failures += 1
        furthest = max(furthest, _size_of(partial))
    check = f" (MD5 {download.md5})" if download.md5 else ""
    raise UserError(
        f"Could not download {download.name}: {cause}. Try again later, or fetch {download.url} "
        f"yourself{check} and put it in {path.parent}."
    )


def _append_rest(url: str, partial: Path, report: Callable[[int, int], None]) -> None:
    import requests

    # Zenodo refuses the default user agent. Ranges count the bytes as sent, so ask for them plain.
    headers = {"User-Agent": f"uqcore/{version('uqcore')}", "Accept-Encoding": "identity"}
    if offset := _size_of(partial):
        headers["Range"] = f"bytes={offset}-"
    with requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Every byte is here already.
        response.raise_for_status()
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as file:
            total = file.tell() + int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                report(file.tell(), max(total, file.tell()))


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def unpack(archive: Path, target: Path) -> Path:
    """Unpacks a downloaded ZIP, unless `target` exists. That appears only when it is whole."""

    def check_room(_: Members, size: int) -> None:
        if size > shutil.disk_usage(target.parent).free:
            cause = f"{os.strerror(errno.ENOSPC)} for its {size / MEGABYTE:,.0f} MB"
            raise OSError(errno.ENOSPC, cause)

    if target.exists():
        return target
    try:
        sweep(target.parent)
        with temporary_folder(target.parent) as scratch:
            (unpacked := scratch / "unpacked").mkdir()
            extract(archive, unpacked, check_room)
            unpacked.rename(target)
    except DAMAGE as error:
        raise UserError(
            f"Cannot unpack {archive.name}: {error}. Delete {archive} and try again."
        ) from error
    except OSError as error:
        if not target.is_dir():  # Otherwise another run finished first.
            raise UserError(
                f"Cannot unpack {archive.name} in {target.parent}: {error.strerror}. {_MAKE_ROOM}"
            ) from error
    return target
