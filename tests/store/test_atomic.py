import os
import subprocess
import sys

from uqcore.store.atomic import scratch_file
from uqcore.temporary import sweep

DIE_WHILE_WRITING = """
import os, pathlib, sys
from uqcore.store.atomic import scratch_file
with scratch_file(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    os._exit(0)
"""


def test_a_sweep_takes_a_dead_writers_file_and_spares_a_live_ones(tmp_path):
    subprocess.run([sys.executable, "-c", DIE_WHILE_WRITING, tmp_path], check=True)
    with scratch_file(tmp_path) as live:
        live.touch()
        assert len(list(tmp_path.iterdir())) == 2
        sweep(tmp_path)
        assert list(tmp_path.iterdir()) == [live]


def test_another_machines_file_gets_a_days_grace(tmp_path):
    fresh, old, study = (tmp_path / n for n in (".far-99999999-a.tmp", ".far-1-b.tmp", "a.duckdb"))
    for path in (fresh, old, study):
        path.touch()
    for path in (old, study):
        os.utime(path, (0, 0))
    sweep(tmp_path)
    assert set(tmp_path.iterdir()) == {fresh, study}
