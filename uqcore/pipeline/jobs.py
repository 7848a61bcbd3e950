"""A run in a process of its own, which outlives whoever started it."""

import os
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import replace

import psutil

from uqcore.errors import UserError
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.reporter import Reporter, as_job
from uqcore.store.cache import Cache
from uqcore.store.jobs import Job, log_file, read_jobs, read_request, save_job, save_request

MAX_RUNS = 3
_PREFIX = "run-"
_SECONDS_TO_DIE = 10


def job_name(dataset: str) -> str:
    return _PREFIX + dataset


def dataset_of(job: Job) -> str | None:
    """The data set that a job runs, or None for one that `start` did not make, as the demo's."""
    return job.name.removeprefix(_PREFIX) if job.name.startswith(_PREFIX) else None


def running(cache: Cache) -> dict[str, Job]:
    """The runs in progress, by data set."""
    jobs = (job for job in read_jobs(cache) if job.state == "running")
    return {dataset: job for job in jobs if (dataset := dataset_of(job))}


def refuse_if_running(cache: Cache, dataset: str) -> None:
    if dataset in running(cache):
        raise UserError(f"'{dataset}' has a run in progress. Wait for it, or cancel it.")


def refuse_if_busy(cache: Cache, dataset: str) -> None:
    refuse_if_running(cache, dataset)
    if len(running(cache)) >= MAX_RUNS:
        raise UserError(f"{MAX_RUNS} runs are in progress. Wait for one, or cancel it.")


def saved_config(cache: Cache, dataset: str) -> RunConfig | None:
    """The options of a data set's last background run, if they were kept and can be read."""
    with suppress(UserError):
        return RunConfig.from_keywords(read_request(cache, job_name(dataset)) or {})
    return None


def start(cache: Cache, config: RunConfig) -> Job:
    """Starts a run in the background. The config must have a name."""
    assert config.name
    refuse_if_busy(cache, config.name)
    name = job_name(config.name)
    save_request(cache, name, config.keywords())
    with log_file(cache, name).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(cache.root), config.name],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    job = Job(name, _title(config.name), process.pid, psutil.Process(process.pid).create_time())
    try:
        save_job(cache, job)
    finally:
        # This closes the pipe that holds the run back, and collects the process when it ends.
        threading.Thread(target=process.communicate, daemon=True).start()
    return job


def cancel(cache: Cache, dataset: str) -> None:
    """Kills a run. That is safe: the cache commits by renaming, and the next run resumes."""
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


def _title(dataset: str) -> str:
    return f"Running {dataset}"


def _work(cache: Cache, dataset: str) -> None:
    from uqcore.pipeline.audit_ahead import audit_ahead
    from uqcore.pipeline.run import run_studies

    sys.stdin.read()  # Until `start` has saved the job, which must not overwrite our news.
    name = job_name(dataset)
    with suppress(UserError), as_job(cache, name, _title(dataset), Reporter()) as reporter:
        try:
            config = RunConfig.from_keywords(read_request(cache, name) or {})
            config = replace(config, cache=cache.root, progress=reporter, confined=True)
            audit_ahead(run_studies(config), reporter, config.device)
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
