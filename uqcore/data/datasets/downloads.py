"""Fetching a published file, checked by its MD5."""

import errno
import hashlib
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from uqcore.data.limits import MEGABYTE
from uqcore.data.readers.archives import points_outside
from uqcore.errors import UserError

ATTEMPTS = 3
"""Failures allowed for one file. One that got further than any before it does not count."""
PAUSE_SECONDS = 1.0
STALL_SECONDS = 30.0
_ABANDONED_SECONDS = 24 * 3600
_CHUNK_BYTES = 2**16
_UNPACKING = ".unpacking-"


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
        with ExitStack() as stack:
            with suppress(
                OSError, NotImplementedError
            ):  # A read-only folder, or one without locks.
                stack.enter_context(FileLock(folder / f".{download.name}.lock"))
            if not _is_intact(path, download):
                _download_with_retries(download, path, report)
    except OSError as error:
        raise UserError(
            f"Cannot save {download.name} in {folder}: {error.strerror}. "
            "Make room there, or choose another cache with --cache."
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
    """Unpacks once. `target` appears only when it is whole."""
    if target.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent)
        with TemporaryDirectory(prefix=_UNPACKING, dir=target.parent) as scratch:
            with zipfile.ZipFile(archive) as opened:
                if name := next(filter(points_outside, opened.namelist()), None):
                    raise zipfile.BadZipFile(f"'{name[:120]}' points outside its folder")
                size = sum(entry.file_size for entry in opened.infolist())
                if size > shutil.disk_usage(scratch).free:
                    cause = f"{os.strerror(errno.ENOSPC)} for its {size / MEGABYTE:,.0f} MB"
                    raise OSError(errno.ENOSPC, cause)
                opened.extractall(Path(scratch, "all"))  # It makes plain files of links.
            Path(scratch, "all").rename(target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot unpack {archive.name}: {error}. Delete {archive} and try again."
        ) from error
    except OSError as error:
        if not target.is_dir():  # Otherwise another run finished first.
            raise UserError(
                f"Cannot unpack {archive.name} in {target.parent}: {error.strerror}. "
                "Make room there, or choose another cache with --cache."
            ) from error
    return target


def _remove_abandoned(folder: Path) -> None:
    """Removes what killed runs left half unpacked, which may be gigabytes."""
    for path in folder.glob(f"{_UNPACKING}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(path)
