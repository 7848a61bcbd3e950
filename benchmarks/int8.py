"""What int8 changes in the studies of three real sets, beside fp32. Both use dinov2-small.

A seed decides the splits. Each precision fits its own heads and recommends one, as in any run.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import uqcore
from benchmarks.image_sets import DATA
from uqcore.stats.ood.neighbours import Vectors, unit_length

SETS: dict[str, dict[str, Any]] = {
    "fundus-idrid": {},
    "histo-ebhi": {"labels": DATA / "histo-ebhi/cases.csv", "patient_column": "case_id"},
    "cxr-kermany": {},
}
SEEDS = range(5)
MAX_AUROC_GAP, MAX_SIZE_GAP = 0.01, 0.03


def results(name: str, precision: str, cache: Path) -> tuple[Vectors, Vectors]:
    """Each seed's AUROC and mean set size at α = 0.1, and the embeddings."""
    figures = []
    for seed in SEEDS:
        settings: dict[str, Any] = {
            "name": f"{name}-{precision}-{seed}",
            "seed": seed,
            **SETS[name],
        }
        [study] = uqcore.run(
            DATA / name, precision=precision, device="cpu", cache=cache, progress=False, **settings
        )
        report = study.report()
        figures.append((report["metrics"]["auroc"], report["headline"]["set_size"]))
    shards = study.cache.embeddings(study.dataset, study.info.embedding_key, precision)
    return np.array(figures), unit_length(shards.vectors(sorted(shards.index().index)))


def main(cache: Path) -> None:
    for name in SETS:
        (exact, expected), (rounded, found) = (results(name, p, cache) for p in ("fp32", "int8"))
        cosines = (expected * found).sum(axis=1)
        auroc, size = rounded[:, 0] - exact[:, 0], rounded[:, 1] / exact[:, 1] - 1
        within = abs(auroc.mean()) <= MAX_AUROC_GAP and abs(size.mean()) <= MAX_SIZE_GAP
        print(
            f"{name}, {len(cosines)} images: cosine {cosines.mean():.4f}, least {cosines.min():.4f}"
            f"\n  AUROC {exact[:, 0].mean():.4f} in fp32, {auroc.mean():+.4f} in int8 "
            f"(by seed {' '.join(f'{gap:+.4f}' for gap in auroc)})"
            f"\n  set size {exact[:, 1].mean():.3f} in fp32, {size.mean():+.1%} in int8 "
            f"(by seed {' '.join(f'{gap:+.1%}' for gap in size)})"
            f"\n  the means are {'within' if within else 'NOT within'} "
            f"{MAX_AUROC_GAP} and {MAX_SIZE_GAP:.0%}",
            flush=True,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:  # A cache that is named keeps its embeddings.
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
