"""Nothing in the cache changes in place. A file is written aside, and the rename commits it."""

import contextlib
import os
import platform
import secrets
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import duckdb
import psutil

from uqcore.errors import UserError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED_SECONDS = 24 * 3600


class CannotWrite(UserError):
    """The disk is full, or the cache is read-only."""


@contextlib.contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A name to write to. Whatever has not been committed by the end is removed."""
    scratch = folder / f".{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.tmp"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield scratch
    except (
        OSError,
        duckdb.IOException,
        duckdb.FatalException,
        duckdb.TransactionException,
    ) as error:
        number = error.errno if isinstance(error, OSError) else None
        # DuckDB's text ends with the system's own.
        cause = os.strerror(number) if number else str(error).rpartition(": ")[2].strip('"\n')
        raise CannotWrite(
            f"Cannot write in {folder} ({cause}). Free some space, or choose another folder with "
            "--cache. What was finished is kept, and the next run goes on from there."
        ) from error
    finally:
        for leftover in (scratch, scratch.with_suffix(".tmp.wal")):
            with contextlib.suppress(OSError):
                leftover.unlink()


def commit(scratch: Path, target: Path) -> None:
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    scratch.replace(target)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def stamp_of(file: Path) -> tuple[int, int] | None:
    """A memo key that changes when the file is damaged or written again, as its name does not."""
    with contextlib.suppress(OSError):
        found = file.stat()
        return found.st_mtime_ns, found.st_size
    return None


def sweep(folder: Path) -> None:
    """Removes what killed writers left. Another machine's files get a day's grace."""
    for scratch in folder.glob(".*-*-*.tmp*"):
        host, pid, _ = scratch.name[1:].split("-", 2)
        with contextlib.suppress(OSError, ValueError):
            old = time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS
            if old or (host == _HOST and not psutil.pid_exists(int(pid))):
                scratch.unlink()
