"""The state of long runs, as small files that any process can read."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from uqcore.store.atomic import scratch_file
from uqcore.store.cache import Cache, file_name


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


def _path(cache: Cache, name: str) -> Path:
    return cache.root / "jobs" / f"{file_name(name)}.json"


def save_job(cache: Cache, job: Job) -> None:
    path = _path(cache, job.name)
    with scratch_file(path.parent) as scratch:
        scratch.write_text(json.dumps(asdict(job)))
        scratch.replace(path)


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
    _path(cache, name).unlink(missing_ok=True)
