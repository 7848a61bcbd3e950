"""Fitting and browsing synthetic studies of 1,024 features in 32 classes, each in a new process."""

import resource
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from unittest.mock import patch

from benchmarks.first_visit import CLASSES, FEATURES, Visit, build, visit
from benchmarks.generated import generated_features, generated_source
from benchmarks.measuring import row, timed
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.saving import save, with_first_views
from uqcore.pipeline.training.fit import fit_study
from uqcore.store.cache import Cache
from uqcore.study.study import is_large

T = TypeVar("T")

SIZES = (13_000, 130_000, 1_300_000)


def fit(cache: Path, size: int) -> float:
    context, source = RunContext(Cache.at(cache)), generated_source({"": size}, CLASSES)
    features = generated_features(source, "generated", FEATURES, 3.5, context)
    context.cache.thumbnails(source.name).add(["0"], [b""], [""])  # So that neighbours are found.
    return timed(lambda: save(fit_study(source, features, context), context))[0]


def make_unfitted(cache: Path, size: int) -> None:
    """Builds the studies, or else brings their first views up to date."""
    context = RunContext(Cache.at(cache))
    if not context.cache.files():
        build(cache, size)
    for file in context.cache.files():
        assert file.info.images == size, f"{cache} holds a study of another size."
        with_first_views(file, context)


def _visit_with_nothing_stored(cache: Path) -> Visit:
    with patch("uqcore.study.first_views.lookup.read_first_views", return_value=[]):
        return visit(cache)


def browse(cache: Path, size: int) -> None:
    quick, peak = _apart(visit, cache)
    print(f"{size:,} cases, browse: {quick}, {peak:.2f} GB", flush=True)
    if not is_large(Cache.at(cache).files()[0].info):
        return  # It has no first views.
    slow, slow_peak = _apart(_visit_with_nothing_stored, cache)
    assert quick.drawn == slow.drawn, "The pages differ."
    print(f"{size:,} cases, browse with nothing stored: {slow}, {slow_peak:.2f} GB", flush=True)
    if size >= SIZES[-1]:
        seconds, slow_seconds = (sum(each.seconds.values()) for each in (quick, slow))
        row("A first visit", "computing it", seconds, slow_seconds, 10)


def _with_peak(step: Callable[..., T], *arguments: object) -> tuple[T, float]:
    result, unit = step(*arguments), 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _apart(step: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """A step's result in a new process, and that process's peak in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_peak, step, *arguments).result()


def main(sizes: tuple[int, ...] = SIZES, unfitted: Path | None = None) -> None:
    for size in sizes:
        with TemporaryDirectory() as scratch:
            if unfitted:
                _apart(make_unfitted, cache := unfitted, size)
            else:
                seconds, peak = _apart(fit, cache := Path(scratch), size)
                print(f"{size:,} cases, fit: {seconds:.1f} s, {peak:.2f} GB", flush=True)
            browse(cache, size)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument(
        "--browse",
        type=Path,
        metavar="FOLDER",
        help="Only browse, two backbones whose heads are of a small fit. They are kept in FOLDER.",
    )
    options = parser.parse_args()
    if options.browse and len(options.sizes) > 1:
        parser.error("--browse takes one size.")
    main(tuple(options.sizes), options.browse)
