"""Fetching a published file, checked by its MD5."""

import time
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from uqcore.errors import UserError

ATTEMPTS = 3
PAUSE_SECONDS = 1.0
STALL_SECONDS = 30.0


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
            cause = "the server could not be reached, or the connection broke"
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
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            try:
                with zipfile.ZipFile(archive) as opened:
                    opened.extractall(Path(scratch, "all"))
            except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
                raise UserError(
                    f"Cannot unpack {archive.name}: {error}. Delete {archive} and try again."
                ) from error
            except OSError as error:
                raise UserError(
                    f"Cannot unpack {archive.name} in {target.parent}: {error.strerror}. "
                    "Make room there, or choose another cache with --cache."
                ) from error
            try:
                Path(scratch, "all").rename(target)
            except OSError:
                if not target.is_dir():  # Otherwise another run finished first.
                    raise
    return target
