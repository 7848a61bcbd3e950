import os
import subprocess
import sys
from functools import partial

import psutil
import pytest

from uqcore.data import parallel
from uqcore.data.parallel import in_processes, over_thumbnails
from uqcore.errors import UserError


@pytest.fixture(autouse=True)
def two_processes(monkeypatch):
    monkeypatch.setattr("uqcore.data.parallel.usable_cores", lambda: 2)


def test_an_endless_job_is_read_only_a_little_ahead_and_leaves_no_process():
    submitted = []
    results = in_processes(iter(lambda: submitted.append(1) or os.getpid, None), 64)
    workers = {next(results) for _ in range(100)}
    results.close()
    assert len(submitted) < 100 + 2 * 64
    assert len(workers - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, workers))


def test_a_process_that_dies_is_an_error_and_no_hang():
    with pytest.raises(UserError, match="ended early"):
        list(in_processes([partial(os._exit, 1)] * 100, 64))


def test_workers_do_not_run_the_script_again_and_end_when_it_is_killed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import itertools, os\n"
        "from uqcore.data import parallel\n"
        "parallel.usable_cores = lambda: 1\n"
        "results = parallel.in_processes(itertools.repeat(os.getpid), 64)\n"
        "print(next(results), flush=True)\n"
        "input()\n"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, script], **pipes) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        parent.wait()
        rest, _ = parent.communicate(timeout=30)  # The pipe is open for as long as a worker lives.
    assert rest == b""


@pytest.mark.parametrize("count", [100, parallel.MIN_THUMBNAILS_FOR_PROCESSES])
def test_each_thumbnail_is_read_once_and_keeps_its_number(count, monkeypatch):
    def read(thumbnails):
        return [(os.getpid(), int(each)) for each in thumbnails]

    monkeypatch.setattr(parallel, "MIN_CORES", 2)
    numbered = ((number, b"%d" % number) for number in range(99, -1, -1))
    rows = [
        row for part in over_thumbnails(read, numbered, count) for row in zip(*part, strict=True)
    ]
    assert [(number, value) for number, (_, value) in rows] == [(n, n) for n in range(99, -1, -1)]
    assert {pid == os.getpid() for _, (pid, _) in rows} == {count == 100}
