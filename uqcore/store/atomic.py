"""Atomic writes: a file is written aside, and a rename commits it."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import duckdb

from uqcore.errors import UserError
from uqcore.temporary import temporary_name


class CannotWrite(UserError):
    """The disk is full, or the cache is read-only."""


@contextlib.contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A path to write to. Whatever has not been committed by the end is removed."""
    scratch = temporary_name(folder)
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
    """Syncs a finished file to the disk and gives it its name."""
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
        status = file.stat()
        return status.st_mtime_ns, status.st_size
    return None


def digest_of(file: Path) -> str:
    """The hash that ends a stored file's name, by which damage is found."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:24]
