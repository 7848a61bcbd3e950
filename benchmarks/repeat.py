"""`uqcore run` with nothing changed, beside its first run. Each is a new process, start to end."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import row, timed

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/cxr-kermany"


def main(*flags: str) -> None:
    with TemporaryDirectory() as cache:

        def run(*python_flags: str) -> subprocess.CompletedProcess[str]:
            words = ["-m", "uqcore", "run", str(FOLDER), "--device", "cpu", "--cache", cache]
            command = [sys.executable, *python_flags, *words, *flags]
            return subprocess.run(command, capture_output=True, text=True, check=True)

        (peer, first), (seconds, repeated) = timed(run), timed(run, 3)
        imports = run("-X", "importtime").stderr
    if repeated.stdout != first.stdout or "up to date" not in repeated.stderr:
        raise SystemExit("The repeated run did not give the first one's results from the cache.")
    if re.search(r"\| +torch$", imports, re.MULTILINE):
        raise SystemExit("The repeated run imported torch.")
    row(f"{FOLDER.name} run again, without torch", "its first run", seconds, peer, 20)


if __name__ == "__main__":
    main(*sys.argv[1:])
