from dataclasses import replace

import psutil

from uqcore.store.cache import Cache
from uqcore.store.jobs import Job, forget_job, read_jobs, save_job

PROCESS = psutil.Process()
JOB = Job("a/b", "Demo", PROCESS.pid, PROCESS.create_time(), messages=["α"])


def test_the_last_state_is_read_until_the_job_is_forgotten(tmp_path):
    cache = Cache(tmp_path)
    save_job(cache, JOB)
    save_job(cache, replace(JOB, done=5))
    assert read_jobs(cache) == [replace(JOB, done=5)]
    forget_job(cache, JOB.name)
    assert read_jobs(cache) == []


def test_a_job_whose_number_went_to_another_process_has_stopped(tmp_path):
    cache = Cache(tmp_path)
    save_job(cache, replace(JOB, name="killed", started=2.0))
    save_job(cache, replace(JOB, name="over", started=1.0, state="done"))
    assert [job.state for job in read_jobs(cache)] == ["done", "stopped"]


def test_damaged_job_files_are_passed_over(tmp_path):
    save_job(Cache(tmp_path), JOB)
    for number, text in enumerate(["", "[]", '{"name": 1}']):
        (tmp_path / "jobs" / f"{number}.json").write_text(text)
    assert read_jobs(Cache(tmp_path)) == [JOB]
