"""Fitting and browsing synthetic studies of 1,024 features in 32 classes, each in a new process."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.generated import generated_features, generated_source, stored
from benchmarks.measuring import timed
from uqcore import open_study
from uqcore.dashboard.components.payload import payload
from uqcore.pipeline.context import RunContext
from uqcore.present.pages.cases import crosstab, gallery
from uqcore.present.pages.compare import comparison
from uqcore.present.pages.explore import explore
from uqcore.present.view import View
from uqcore.store.cache import Cache
from uqcore.study.case_search import Cases, Filter

SIZES = (13_000, 130_000, 1_300_000)


def fit(cache: Path, size: int) -> float:
    context, source = RunContext(Cache.at(cache)), generated_source({"": size}, 32)
    features = generated_features(source, "generated", 1024, 3.5, context)
    context.cache.thumbnails(source.name).add(["0"], [b""], [""])  # So that neighbours are found.
    return timed(lambda: stored(source, features, context))[0]


def browse(cache: Path, size: int) -> float:
    """What the server computes for a first visit to Explore, Cases and Compare."""

    def visit() -> None:
        study = open_study("generated", cache=cache)
        view, other = View(study, "temperature"), View(study, "weight-decay")
        rows = Cases(view.sets, 0.1).find(Filter())[:24].tolist()
        payload(
            [*explore(view), *crosstab(view, 0.1), *gallery(view, rows), *comparison([view, other])]
        )

    return timed(visit)[0]


def _with_peak(step: Callable[[Path, int], float], cache: Path, size: int) -> tuple[float, float]:
    seconds, unit = step(cache, size), 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main(sizes: tuple[int, ...] = SIZES) -> None:
    for size in sizes:
        with TemporaryDirectory() as cache:
            for step in (fit, browse):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    seconds, peak = process.submit(_with_peak, step, Path(cache), size).result()
                print(
                    f"{size:,} cases, {step.__name__}: {seconds:.1f} s, {peak:.2f} GB", flush=True
                )


if __name__ == "__main__":
    main(tuple(map(int, sys.argv[1:])) or SIZES)
