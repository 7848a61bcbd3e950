"""A run in a process of its own, which outlives whoever started it."""

import os
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any

import psutil

from uqcore.errors import UserError
from uqcore.pipeline.reporter import Reporter, as_job
from uqcore.store.cache import Cache
from uqcore.store.jobs import Job, log_file, read_jobs, read_request, save_job, save_request

MAX_RUNS = 3
_PREFIX = "run-"
_SECONDS_TO_DIE = 10

Request = dict[str, Any]
"""The arguments of `uqcore.run`, with `source`, `name` and `backbone` always given."""


def job_name(dataset: str) -> str:
    return _PREFIX + dataset


def dataset_of(job: Job) -> str | None:
    """None for a job that `start` did not make. The demo's process is the server's parent."""
    return job.name.removeprefix(_PREFIX) if job.name.startswith(_PREFIX) else None


def running(cache: Cache) -> dict[str, Job]:
    """By data set."""
    jobs = (job for job in read_jobs(cache) if job.state == "running")
    return {dataset: job for job in jobs if (dataset := dataset_of(job))}


def refuse_if_running(cache: Cache, dataset: str) -> None:
    if dataset in running(cache):
        raise UserError(f"'{dataset}' has a run in progress. Wait for it, or cancel it.")


def refuse_if_busy(cache: Cache, dataset: str) -> None:
    refuse_if_running(cache, dataset)
    if len(running(cache)) >= MAX_RUNS:
        raise UserError(f"{MAX_RUNS} runs are in progress. Wait for one, or cancel it.")


def start(cache: Cache, request: Request) -> Job:
    refuse_if_busy(cache, request["name"])
    name = job_name(request["name"])
    save_request(cache, name, request)
    with log_file(cache, name).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(cache.root), name],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    job = Job(name, _title(request), process.pid, psutil.Process(process.pid).create_time())
    try:
        save_job(cache, job)
    finally:
        # This closes the pipe that holds the run back, and collects the process when it ends.
        threading.Thread(target=process.communicate, daemon=True).start()
    return job


def cancel(cache: Cache, dataset: str) -> None:
    """Killing is safe: the cache commits by renaming, and the next run resumes."""
    job = running(cache).get(dataset)
    if not job or not (process := job.process()):
        return
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs(family, _SECONDS_TO_DIE)
    for last in read_jobs(cache):
        if last.name == job.name and last.state in ("running", "stopped"):
            last.state = "cancelled"
            save_job(cache, last)


def _title(request: Request) -> str:
    return f"Running {request['name']}"


def _work(cache: Cache, name: str) -> None:
    from uqcore.pipeline.run import run

    sys.stdin.read()  # Until `start` has saved the job, which must not overwrite our news.
    request = read_request(cache, name) or {}
    with suppress(UserError), as_job(cache, name, _title(request), Reporter()) as reporter:
        try:
            run(**request, cache=cache.root, progress=reporter)
        except UserError:
            raise
        except Exception as error:
            traceback.print_exc()
            log = os.path.relpath(log_file(cache, name), cache.root)
            raise UserError(
                f"An unexpected {type(error).__name__} ended the run. The details are in {log}, "
                "in the cache folder."
            ) from error


if __name__ == "__main__":
    _work(Cache.at(sys.argv[1]), sys.argv[2])
