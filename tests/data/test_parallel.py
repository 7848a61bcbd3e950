import os
from functools import partial

import psutil
import pytest

from uqcore.data.parallel import in_processes
from uqcore.errors import UserError


@pytest.fixture(autouse=True)
def two_processes(monkeypatch):
    monkeypatch.setattr("uqcore.data.parallel.usable_cores", lambda: 2)


def test_an_endless_job_is_read_only_a_little_ahead_and_leaves_no_process():
    asked = []
    results = in_processes(iter(lambda: asked.append(1) or os.getpid, None), 64)
    workers = {next(results) for _ in range(100)}
    results.close()
    assert len(asked) < 100 + 2 * 64
    assert len(workers - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, workers))


def test_a_process_that_dies_is_an_error_and_no_hang():
    with pytest.raises(UserError, match="ended early"):
        list(in_processes([partial(os._exit, 1)] * 100, 64))
