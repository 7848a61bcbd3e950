"""Three backbones over 12-megapixel photographs in one pass, beside a pass for each."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.decoding import FILE
from benchmarks.measuring import row, timed
from benchmarks.timm_loops import copies, hashed_source
from uqcore.backbones.embedding.precision import MIN_COSINE, min_cosine
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.lookup import backbones_named
from uqcore.data.images.decoding import decode
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.pipeline.embedding.features import embed_together
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.cache import Cache

BACKBONES = ("dinov2-small", "resnet50", "timm:resnet18.a1_in1k")


def passes(groups: list[list[Embedder]], files: list[Path]) -> tuple[list[Vectors], int]:
    """Each backbone's embeddings from a pass for each group, and how many decodings it took."""
    vectors = []
    with (
        TemporaryDirectory() as cache,
        patch("uqcore.data.source.decode", side_effect=decode) as decodings,
    ):
        context = RunContext(Cache.at(cache))
        for group in groups:
            source = hashed_source(files, context)
            for features in embed_together(source, group, context, [None] * len(group)):
                assert features.shards
                vectors.append(features.shards.vectors(source.cases["hash"].tolist()))
                print(f"  {features.backbone}: {features.mode}")
    return vectors, decodings.call_count


def main(images: int = 200) -> None:
    embedders = [Embedder(find_model(backbone), "cpu") for backbone in backbones_named(BACKBONES)]
    with TemporaryDirectory() as scratch:
        files = copies([FILE], images, Path(scratch))
        passes([embedders], files[:2])  # The models are loaded before the clock starts.
        seconds, (together, shared) = timed(lambda: passes([embedders], files))
        peer, (apart, separate) = timed(lambda: passes([[each] for each in embedders], files))
    if (cosine := min(map(min_cosine, together, apart))) < MIN_COSINE:
        raise SystemExit(f"The embeddings disagree: cosine {cosine:.5f}.")
    work = f"{images} photographs under three backbones ({shared} decodings, cosine {cosine:.5f})"
    row(work, f"a pass for each ({separate} decodings)", seconds, peer, 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
