"""Runs the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys

NAMES = (
    "gpu",
    "embedding",
    "int8",
    "decoding",
    "one_pass",
    "slides",
    "tables",
    "heads",
    "classes",
    "folds_cost",
    "statistics",
    "folds_intervals",
    "confidence",
    "decisions",
    "heat_maps",
    "duplicates",
    "searches",
    "unfamiliar",
    "pooling",
    "large_bags",
    "repeat",
    "startup",
    "scale",
    "audit",
    "dashboard",
    "tabs",
)


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in NAMES]:
        raise SystemExit(f"There is no benchmark {unknown[0]}. Choose from: {', '.join(NAMES)}.")
    failed = []
    for name in names or NAMES:
        print(f"# {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    if failed:
        raise SystemExit(f"Did not finish: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
