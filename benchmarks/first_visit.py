"""A first visit to the real pages without a browser, and a large study that is quick to make."""

import os
import re
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from unittest.mock import patch
from zlib import crc32

import numpy as np
from streamlit.testing.v1 import AppTest

import uqcore
from benchmarks.generated import generated_features, generated_source
from uqcore.dashboard.state import prefetch
from uqcore.data.images.decoding import as_jpeg
from uqcore.data.readers.synthetic import synthetic_source
from uqcore.data.source import Source
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.saving import save
from uqcore.pipeline.training.assembly import assemble
from uqcore.pipeline.training.fit import fit_study
from uqcore.stats.ood.neighbours import MAX_REFERENCES
from uqcore.store.cache import CACHE_VARIABLE, Cache
from uqcore.store.records import POOL, Neighbours

ROOT = Path(uqcore.__file__).parents[1]
PAGES = {name: ROOT / f"pages/{name}.py" for name in ("overview", "explore", "cases", "compare")}
SIGNALS = {"strong": 3.5, "weak": 3.0}
CLASSES, FEATURES = 32, 1024
_SMALL = 6400


@dataclass(frozen=True)
class Visit:
    seconds: dict[str, float]
    cpu_seconds: float
    drawn: int
    """A checksum of all that the pages drew."""

    def __str__(self) -> str:
        pages = ", ".join(f"{page} {seconds:.2f}" for page, seconds in self.seconds.items())
        return f"{sum(self.seconds.values()):.2f} s ({pages}), {self.cpu_seconds:.2f} CPU s"


def visit(cache: Path) -> Visit:
    """Runs each page's script with its defaults. The process must not have opened a study."""
    for script in PAGES.values():  # Importing is the same at any size.
        imports = re.findall(r"^from (uqcore\S+)", script.read_text("utf-8"), re.MULTILINE)
        list(map(import_module, imports))
    seconds, cpu_seconds, drawn = {}, 0.0, 0
    # Prefetching would only move one page's work into another's time.
    with patch.dict(os.environ, {CACHE_VARIABLE: str(cache)}), patch.object(prefetch, "_worker"):
        for page, script in PAGES.items():
            app = AppTest.from_function(_timed_page, args=(str(script),)).run(timeout=3600)
            assert not app.exception, app.exception
            panels = b"".join(each.proto.bytes for each in app.get("bidi_component"))
            assert panels
            seconds[page], cpu = app.session_state["took"]
            cpu_seconds, drawn = cpu_seconds + cpu, crc32(panels, drawn)
    return Visit(seconds, cpu_seconds, drawn)


def _timed_page(script: str) -> None:
    """The script of a test, which is run from its source and so makes its own imports."""
    import runpy
    import time

    import streamlit as st

    from uqcore.dashboard.state import address

    st.html("<p>The first element of a test costs more than a server's.</p>")
    wall, cpu = time.perf_counter(), time.process_time()
    address.begin_run()
    runpy.run_path(script)
    st.session_state["took"] = time.perf_counter() - wall, time.process_time() - cpu


def build(cache: Path, size: int) -> None:
    """Two studies of full size, whose heads and resampled metrics are those of a small fit."""
    context = RunContext(Cache.at(cache))
    source, small = (generated_source({"": cases}, CLASSES) for cases in (size, _SMALL))
    held_out, tune = (source.cases["role"].isin(roles).to_numpy() for roles in (POOL, ["tune"]))
    labels, rng = np.array([each[0] for each in source.cases["labels"]]), np.random.default_rng(0)
    for name, signal in SIGNALS.items():
        features = generated_features(small, name, CLASSES, signal, context)
        fitted = fit_study(small, features, context)
        assert features.shards
        vectors = features.shards.vectors(small.cases["hash"].tolist())
        centres = np.array([vectors[fitted.truth[:, k]].mean(axis=0) for k in range(CLASSES)])
        outside, tuning = (
            centres[labels[rows]] + rng.standard_normal((rows.sum(), CLASSES))
            for rows in (held_out, tune)
        )
        heads = {
            key: replace(
                head,
                log_probabilities=source.task.log_probabilities(head.linear.logits(outside)),
                tune_log_probabilities=source.task.log_probabilities(head.linear.logits(tuning)),
            )
            for key, head in fitted.heads.items()
        }
        _add_small_thumbnails(source, context)
        study = assemble(
            source,
            features,
            context,
            heads=heads,
            neighbours=_random_neighbours(source, rng),
            tune_nll=fitted.info.tune_nll,
            device="cpu",
        )
        save(study, context)


def _add_small_thumbnails(source: Source, context: RunContext) -> None:
    """As many as a real study has, for finding one takes time, but tiny."""
    shards, drawn = context.cache.thumbnails(source.name), synthetic_source("histology", 30)
    assert drawn.pixels is not None
    picture = next(drawn.pixels.loaders(drawn.cases["image"].tolist()))(None).image
    if not shards.files():
        thumbnail = as_jpeg(picture.resize((16, 16)))
        with shards.writer() as put:
            for content in source.cases["hash"].tolist():
                put(content, thumbnail, "")


def _random_neighbours(source: Source, rng: np.random.Generator) -> Neighbours:
    roles = source.cases["role"]
    cases, groups = np.flatnonzero(roles == "train")[:MAX_REFERENCES], source.cases["group"]
    units = groups[roles.isin(POOL)].factorize()[0]
    references = rng.standard_normal((len(cases), FEATURES), np.float32) / FEATURES**0.5
    similar, distances = rng.integers(len(cases), size=(len(units), 5)), rng.random(len(units))
    return Neighbours(cases, references, similar, distances, distances, units)


if __name__ == "__main__":
    print(visit(Path(sys.argv[1])))
