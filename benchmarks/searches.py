"""The neighbour search and the audit's heavy steps on the run's device, beside NumPy on the CPU.

The inputs are synthetic. `python -m benchmarks.searches 10000` takes fewer cases.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.heads import features
from benchmarks.measuring import row, timed
from uqcore.backbones.embedding.devices import choose_devices, device_name
from uqcore.fitting.torch_backend import backend_of
from uqcore.stats.audit.duplicates import copy_sets
from uqcore.stats.audit.ridge import out_of_fold_scores
from uqcore.stats.backend import NUMPY, Backend
from uqcore.stats.ood.neighbours import MAX_REFERENCES, nearest, unit_length

CASES, WIDTH, CLASSES = 50_000, 1024, 9


def main(cases: int = CASES) -> None:
    [device] = choose_devices("auto")

    def compare(name: str, work: Callable[[Backend], NDArray[Any]], tolerance: float) -> None:
        seconds, found = timed(lambda: work(backend_of(device)), 1 if device.type == "cpu" else 2)
        peer_seconds, expected = timed(partial(work, NUMPY))
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
        what = f"{name} on {device_name(device)} (differs by {abs(found - expected).max():.1g})"
        row(what, "NumPy on the CPU", seconds, peer_seconds, 1)

    x, labels = features(MAX_REFERENCES + cases, WIDTH, CLASSES)
    references, x, labels = unit_length(x[cases:]), x[:cases], labels[:cases]
    search = f"{cases:,} cases' neighbours among {len(references):,}"
    compare(search, lambda backend: nearest(references, x, backend=backend)[1], 1e-5)
    if device.type != "cuda":
        print("The audit's steps: not measured, as there is no GPU here.")
        return
    numbers = np.arange(cases)
    probe = partial(out_of_fold_scores, x, np.eye(CLASSES)[labels], numbers, 0)
    compare("The audit's probe", probe, 1e-4)
    pictures = np.random.default_rng(0).integers(250, size=(cases, 32, 32, 3), dtype=np.uint8)
    pictures[-100:] = pictures[:100] + 5
    compare("Copies in white noise", partial(copy_sets, pictures, numbers), 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
