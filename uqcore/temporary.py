"""Temporary files and folders, the locks that show them in use, and the sweep of those left."""

import os
import platform
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Lock

from uqcore.errors import UserError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED_SECONDS = 24 * 3600
_FOLDER_PREFIX = ".staging-"
_STAGING = Lock()


@contextmanager
def file_lock(path: Path, if_taken: Callable[[], None]) -> Iterator[None]:
    """Holds a lock file, waiting for it unless `if_taken` raises. A killed run's lock is freed.

    Files stay whole without a lock, so where none can be had, as on a read-only disk, we go on.
    """
    from filelock import FileLock, Timeout  # Slow to import, and reading takes no lock.

    lock = FileLock(path)
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                if_taken()
                held.enter_context(lock.acquire())
        yield


def temporary_name(folder: Path) -> Path:
    """A new hidden file name, which tells `sweep` whose file it is."""
    return folder / f".{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.tmp"


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is deleted when the block ends. Until then it holds a lock file."""
    parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix=_FOLDER_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder,
        file_lock(Path(folder, "lock"), lambda: None),
    ):
        yield Path(folder)


@contextmanager
def private_file(content: bytes, name: str) -> Iterator[Path]:
    """A file that only this user can read, deleted when the block ends, or else by the next one."""
    parent = Path(gettempdir(), f"uqcore-{zlib.crc32(os.fsencode(Path.home())):08x}")
    with ExitStack() as held:
        try:
            with _STAGING:  # A new folder is not locked at once, and would be swept.
                sweep(parent)
                file = held.enter_context(temporary_folder(parent)) / name
            file.write_bytes(content)
        except OSError as error:
            raise UserError(
                f"Cannot write a temporary file in {parent} ({error.strerror}). Free some space, "
                "or set TMPDIR to another folder."
            ) from error
        yield file


def sweep(folder: Path) -> None:
    """Removes what killed processes left. Another machine's files get a day's grace."""
    import psutil
    from filelock import FileLock

    for file in folder.glob(".*-*-*.tmp*"):
        host, pid, _ = file.name[1:].split("-", 2)
        with suppress(OSError, ValueError):
            old = time.time() - file.stat().st_mtime > _ABANDONED_SECONDS
            if old or (host == _HOST and not psutil.pid_exists(int(pid))):
                file.unlink()
    for staged in folder.glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError, NotImplementedError):  # A lock that is held raises an OSError.
            FileLock(staged / "lock").acquire(blocking=False).lock.release()
            shutil.rmtree(staged)
