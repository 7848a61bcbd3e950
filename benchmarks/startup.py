"""Short commands from start to end, beside starting Python and importing pandas and DuckDB.

`python -m benchmarks.startup CACHE NAME` times a copy of your own cache in place of a new one.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/histo-ebhi"
PEER = ("-c", "import pandas, duckdb")
ROUNDS, AIM = 5, 1.5


def main(own_cache: str | None = None, name: str = FOLDER.name) -> None:
    with TemporaryDirectory() as scratch:
        cache = Path(scratch, "cache")
        # An installed package has its bytecode, so both sides get theirs.
        variables = {"UQCORE_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": ""}

        def seconds(*words: str) -> tuple[float, float]:
            """A new Python's time by the clock, and on the CPU."""
            began, before = time.perf_counter(), os.times()
            command = [sys.executable, *words]
            subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
            return time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])

        def row(*words: str, rounds: int = ROUNDS, aim: float | None = None, how: str = "") -> None:
            turns = [(*seconds(*words), *seconds(*PEER)) for _ in range(rounds)]
            ours, cpu, peer, peer_cpu = map(median, zip(*turns, strict=True))
            verdict = f" ({'within' if ours <= aim * peer else 'OVER'} {aim:g}x)" if aim else ""
            print(
                f"{' '.join(words[1:])}{how}: {ours:.2f} s against {peer:.2f} s, "
                f"{ours / peer:.2f}x{verdict}; in CPU time {cpu / (peer_cpu or 1):.2f}x",
                flush=True,
            )

        uqcore = ("-m", "uqcore")
        if own_cache:
            shutil.copytree(own_cache, cache, ignore=shutil.ignore_patterns("audits"))
        else:
            seconds(*uqcore, "run", str(FOLDER), "--backbone", "pixel-baseline", "--device", "cpu")
        for words in (PEER, (*uqcore, "report", "--help"), (*uqcore, "audit", "--help")):
            seconds(*words)
        row(*uqcore, "report", name, rounds=1, how=", which has to make the audit")
        for command in (["--help"], ["list"], ["report", name], ["report", name, "--json"]):
            row(*uqcore, *command, aim=AIM)
        row(*uqcore, "report", name, "--alpha", "0.05", rounds=3)
        for each in ("report", "run"):
            row(*uqcore, each, "--help", rounds=3)
        row("-c", "import uqcore", rounds=3)


if __name__ == "__main__":
    main(*sys.argv[1:])
