"""DuckDB connections that read study files, and can reach nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb

QUIET = "SET enable_progress_bar = false"
"""A slow query would draw one on stdout, among the results."""
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_MAX_SHARED_FILES, _MAX_SHARED_BYTES = 100, 32 * 2**20
"""A connection keeps each file open, and in memory whatever it has read."""

_shared: ContextVar[tuple[duckdb.DuckDBPyConnection, dict[Path, str]] | None] = ContextVar(
    "shared", default=None
)


@contextmanager
def connection_to(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection whose current database is this file, read-only."""
    with ExitStack() as own:
        if not (database := _shared_connection(path)):
            database = own.enter_context(_connect())
            database.execute(f"USE {_attach(database, path, 'stored')}")
            _confine(database)
        yield database


@contextmanager
def one_connection(paths: Sequence[Path]) -> Iterator[None]:
    """Within the block, this thread reads the small ones of these files through one connection.

    Starting DuckDB takes ten times as long as reading a study's description.
    """
    with _connect() as database:
        names = {}
        for number, path in enumerate(paths[:_MAX_SHARED_FILES]):
            with suppress(duckdb.Error, OSError, ValueError):  # It fails again when it is read.
                if path.stat().st_size <= _MAX_SHARED_BYTES:
                    names[path] = _attach(database, path, f"stored_{number}")
        _confine(database)
        token = _shared.set((database, names))
        try:
            yield
        finally:
            _shared.reset(token)


def _shared_connection(path: Path) -> duckdb.DuckDBPyConnection | None:
    if (shared := _shared.get()) and path in shared[1]:
        with suppress(duckdb.Error):  # A damaged file may have put it out of use.
            return shared[0].execute(f"USE {shared[1][path]}")
    return None


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(":memory:", config=OFFLINE).execute(QUIET)


def _attach(database: duckdb.DuckDBPyConnection, path: Path, name: str) -> str:
    """Attached, since connecting would clash with a notebook's own connection to the file."""
    quoted = str(path).replace("'", "''")
    database.execute(f"ATTACH '{quoted}' AS {name} (TYPE DUCKDB, READ_ONLY)")
    return name


def _confine(database: duckdb.DuckDBPyConnection) -> None:
    """A cache may come from another machine, so a file gets no access to the disk or network."""
    database.execute("SET enable_external_access = false")
