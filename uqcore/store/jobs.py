"""The state of long runs, as small files that any process can read."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import psutil

from uqcore.notices import Notice
from uqcore.store.atomic import CannotWrite, scratch_file
from uqcore.store.cache import Cache, file_name
from uqcore.temporary import sweep, temporary_folder

T = TypeVar("T")
_RETRIES, _RETRY_SECONDS = 40, 0.05
_IS_WINDOWS = os.name == "nt"


@dataclass
class Job:
    name: str
    title: str
    pid: int
    started: float
    """With `pid`, this tells the job's process from a later one with the same number."""
    state: str = "running"
    task: str = "Starting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    messages: list[str] = field(default_factory=list)
    failure: Notice | None = None
    """Why it failed. `task` then holds the same in words."""

    def __post_init__(self) -> None:
        if isinstance(self.failure, dict):  # As JSON gives it.
            self.failure = Notice(**self.failure)

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.started) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _path(cache: Cache, name: str, kind: str = "json") -> Path:
    return cache.root / "jobs" / f"{file_name(name)}.{kind}"


def _retried(action: Callable[[], T]) -> T:
    """The action's result. Windows denies access to a file for as long as another has it open."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            return action()
        time.sleep(_RETRY_SECONDS)
    return action()


def _read(path: Path) -> Any:
    # Elsewhere a denial is lasting, and to wait for it would slow every page.
    return json.loads(_retried(path.read_text) if _IS_WINDOWS else path.read_text())


def _write(path: Path, fields: dict[str, Any]) -> None:
    with scratch_file(path.parent) as scratch:
        scratch.write_text(json.dumps(fields))
        _retried(partial(scratch.replace, path))


def save_job(cache: Cache, job: Job) -> None:
    _write(_path(cache, job.name), asdict(job))


def save_request(cache: Cache, name: str, request: dict[str, Any]) -> None:
    """What a job was asked to do, so that it can be tried again."""
    _write(_path(cache, name, "request"), request)


def read_request(cache: Cache, name: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(_read(_path(cache, name, "request")))
    return None


def log_file(cache: Cache, name: str) -> Path:
    return _path(cache, name, "log")


def read_jobs(cache: Cache) -> list[Job]:
    """Oldest first. A running job whose process is gone reads as `stopped`."""
    jobs = []
    for path in (cache.root / "jobs").glob("[!.]*.json"):
        with suppress(OSError, ValueError, TypeError):
            job = Job(**_read(path))
            if job.state == "running" and job.process() is None:
                job = Job(**_read(path))  # It may have finished just now.
                job.state = "stopped" if job.state == "running" else job.state
            jobs.append(job)
    return sorted(jobs, key=lambda job: job.started)


def forget_job(cache: Cache, name: str, keep_request: bool = False) -> None:
    for kind in ("json", "log") if keep_request else ("json", "log", "request"):
        _retried(partial(_path(cache, name, kind).unlink, missing_ok=True))


def unfinished(cache: Cache) -> list[str]:
    """Data sets that take up room and have no study."""
    kinds = ("uploads", "embeddings", "thumbnails")
    folders = (folder for kind in kinds for folder in (cache.root / kind).glob("[!.]*/"))
    names = {unquote(folder.name) for folder in folders}
    return sorted(names - {file.dataset for file in cache.files()})


@contextmanager
def staging_folder(cache: Cache) -> Iterator[Path]:
    """A hidden folder beside the uploads, which is deleted when the block ends."""
    uploads = cache.root / "uploads"
    with ExitStack() as cleanup:
        try:
            folder = cleanup.enter_context(temporary_folder(uploads))
        except OSError as error:
            raise CannotWrite(f"Cannot write in {uploads}: {error.strerror}.") from error
        yield folder


def remove_abandoned_staging(cache: Cache) -> None:
    """Deletes the staging folders of killed servers."""
    sweep(cache.root / "uploads")
