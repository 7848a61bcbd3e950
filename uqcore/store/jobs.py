"""The state of long runs, as small files that any process can read."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import psutil

from uqcore.store.atomic import CannotWrite, scratch_file
from uqcore.store.cache import Cache, file_name

_STAGING = ".staging-"
_ABANDONED_SECONDS = 24 * 3600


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

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.started) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _path(cache: Cache, name: str, kind: str = "json") -> Path:
    return cache.root / "jobs" / f"{file_name(name)}.{kind}"


def _write(path: Path, fields: dict[str, Any]) -> None:
    with scratch_file(path.parent) as scratch:
        scratch.write_text(json.dumps(fields))
        scratch.replace(path)


def save_job(cache: Cache, job: Job) -> None:
    _write(_path(cache, job.name), asdict(job))


def save_request(cache: Cache, name: str, request: dict[str, Any]) -> None:
    """What a job was asked to do, so that it can be tried again."""
    _write(_path(cache, name, "request"), request)


def read_request(cache: Cache, name: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_path(cache, name, "request").read_text()))
    return None


def log_file(cache: Cache, name: str) -> Path:
    return _path(cache, name, "log")


def read_jobs(cache: Cache) -> list[Job]:
    """Oldest first. A running job whose process is gone reads as `stopped`."""
    jobs = []
    for path in (cache.root / "jobs").glob("[!.]*.json"):
        with suppress(OSError, ValueError, TypeError):
            job = Job(**json.loads(path.read_text()))
            if job.state == "running" and job.process() is None:
                job = Job(**json.loads(path.read_text()))  # It may have finished just now.
                job.state = "stopped" if job.state == "running" else job.state
            jobs.append(job)
    return sorted(jobs, key=lambda job: job.started)


def forget_job(cache: Cache, name: str) -> None:
    for kind in ("json", "request", "log"):
        _path(cache, name, kind).unlink(missing_ok=True)


def unfinished(cache: Cache) -> list[str]:
    """Data sets that take up room and have no study."""
    kinds = ("uploads", "embeddings", "thumbnails")
    folders = (folder for kind in kinds for folder in (cache.root / kind).glob("[!.]*/"))
    names = {unquote(folder.name) for folder in folders}
    return sorted(names - {file.dataset for file in cache.files()})


def staging_folder(cache: Cache) -> TemporaryDirectory[str]:
    """Where an upload waits for its name. It goes when the object does, or a day after a crash."""
    uploads = cache.root / "uploads"
    for folder in uploads.glob(f"{_STAGING}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder)
    try:
        uploads.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix=_STAGING, dir=uploads, ignore_cleanup_errors=True)
    except OSError as error:
        raise CannotWrite(f"Cannot write in {uploads}: {error.strerror}.") from error
