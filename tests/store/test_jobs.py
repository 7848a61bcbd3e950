from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from uqcore.store import jobs
from uqcore.store.atomic import CannotWrite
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


@pytest.fixture
def deny(monkeypatch):
    """Makes a method of Path fail so many times, as on Windows while the file is open elsewhere."""
    monkeypatch.setattr(jobs, "_IS_WINDOWS", True)
    monkeypatch.setattr(jobs.time, "sleep", lambda _: None)

    def denying(method, times):
        original, denials = getattr(Path, method), iter(range(times))

        def denied(path, *arguments, **options):
            if path.suffix == (".tmp" if method == "replace" else ".json"):
                for _ in denials:
                    raise PermissionError(13, "Access is denied")
            return original(path, *arguments, **options)

        monkeypatch.setattr(Path, method, denied)

    return denying


def test_a_job_file_that_is_open_elsewhere_is_waited_for(tmp_path, deny):
    cache = Cache(tmp_path)
    save_job(cache, JOB)
    for method in ("replace", "read_text", "unlink"):
        deny(method, 3)
    save_job(cache, replace(JOB, done=5))
    assert read_jobs(cache) == [replace(JOB, done=5)]
    forget_job(cache, JOB.name)
    assert read_jobs(cache) == []


def test_a_lasting_denial_is_named_and_leaves_the_earlier_state(tmp_path, deny):
    cache = Cache(tmp_path)
    save_job(cache, JOB)
    deny("replace", 10**6)
    with pytest.raises(CannotWrite, match="denied"):
        save_job(cache, replace(JOB, done=5))
    assert read_jobs(cache) == [JOB]


def test_only_abandoned_staging_folders_are_removed(tmp_path):
    cache = Cache(tmp_path)
    for name in (".staging-killed/upload", "ward"):
        (tmp_path / "uploads" / name).mkdir(parents=True)
    with jobs.staging_folder(cache) as in_use:
        jobs.remove_abandoned_staging(cache)
        assert set((tmp_path / "uploads").iterdir()) == {in_use, cache.uploads("ward")}
    assert not in_use.exists()
