"""Fetching a published file, checked by its MD5."""

import errno
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from uqcore.data.archives import points_outside
from uqcore.data.limits import MEGABYTE
from uqcore.errors import UserError

ATTEMPTS = 3
PAUSE_SECONDS = 1.0
STALL_SECONDS = 30.0
_ABANDONED_SECONDS = 24 * 3600
_ARRIVING = "tmp" + "[a-z0-9_]" * 8
"""How pooch names a file until it is whole."""
_UNPACKING = ".unpacking-"


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    md5: str | None
    """None only for a ZIP whose MD5 is not known. Unpacking checks its own CRCs."""


class _Meter:
    """The progress bar that pooch expects."""

    def __init__(self, report: Callable[[int, int], None]) -> None:
        self.report, self.total, self.done = report, 0, 0

    def update(self, size: int) -> None:
        self.done += size
        # pooch counts the last piece as a whole one, and gives no total where the server does not.
        total = self.total or self.done
        self.report(min(self.done, total), total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing is held open."""


def fetch(download: Download, folder: Path, report: Callable[[int, int], None]) -> Path:
    """The file in `folder`, downloaded unless a good copy is there. `report` gets bytes of all."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    _sweep(folder, _ARRIVING)
    for attempt in range(ATTEMPTS):
        time.sleep(attempt * PAUSE_SECONDS)
        downloader = pooch.HTTPDownloader(_Meter(report), chunk_size=2**18, timeout=STALL_SECONDS)
        try:
            checksum = download.md5 and f"md5:{download.md5}"
            path = Path(
                pooch.retrieve(download.url, checksum, download.name, folder, None, downloader)
            )
            if checksum or zipfile.is_zipfile(path):
                return path
            path.unlink()
            cause = "what arrived is not a whole ZIP file"
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code}"
        except requests.RequestException:
            cause = "the server could not be reached, or the connection stalled or broke"
        except ValueError:
            cause = "what arrived does not match the published MD5"
        except OSError as error:
            raise UserError(
                f"Cannot save {download.name} in {folder}: {error.strerror}. "
                "Make room there, or choose another cache with --cache."
            ) from error
    check = f" (MD5 {download.md5})" if download.md5 else ""
    raise UserError(
        f"Could not download {download.name}: {cause}. Try again later, or fetch {download.url} "
        f"yourself{check} and put it in {folder}."
    )


def unpack(archive: Path, target: Path) -> Path:
    """Unpacks once. `target` appears only when it is whole."""
    if target.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent, f"{_UNPACKING}*")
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


def _sweep(folder: Path, pattern: str) -> None:
    """Removes what killed runs left, which may be gigabytes."""
    for path in folder.glob(pattern):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
