"""Scoring held-out cases with fitted heads. Nothing here needs torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from uqcore.data.source import Source
from uqcore.data.splits import REFERENCE_STREAM, fold_count
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training.assembly import label_matrix
from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.backend import NUMPY, Backend
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.stats.conformal.raps_tuning import tune_raps
from uqcore.stats.conformal.scores import Raps
from uqcore.stats.inference.bootstrap import replicates
from uqcore.stats.linear import Linear
from uqcore.stats.metrics.evaluation import point_metrics
from uqcore.stats.ood.neighbours import MAX_REFERENCES, Vectors, nearest
from uqcore.store.records import POOL, Head
from uqcore.study.partition import unit_codes
from uqcore.tasks import Task

_ROWS_AT_ONCE = 32_768


class Inputs(Protocol):
    """Where the heads' inputs are found, by the cases' hashes: shards, or pooled bags."""

    def vectors(self, hashes: Sequence[str]) -> Vectors: ...


def in_role(source: Source, *roles: str) -> Bools:
    return source.cases["role"].isin(roles).to_numpy()


def fit_warning(text: str) -> Notice:
    """A warning from a fit, such as a temperature at its bound, as a `Notice`."""
    return Notice("doubtful-fit", text.removesuffix("."))


def in_batches(inputs: Inputs, hashes: list[str]) -> Iterator[Vectors]:
    for start in range(0, len(hashes), _ROWS_AT_ONCE):
        yield inputs.vectors(hashes[start : start + _ROWS_AT_ONCE])


def score_cases(
    batches: Iterable[Vectors | Floats],
    linears: Mapping[str, Linear],
    task: Task,
    references: Vectors | None,
    backend: Backend = NUMPY,
) -> tuple[dict[str, Floats], Ints, Floats]:
    """Each head's log-probabilities, and each case's nearest references and distance."""
    scored: dict[str, list[Floats]] = {name: [] for name in linears}
    neighbours = []
    for vectors in batches:
        inputs = vectors.astype(np.float64)
        for name, linear in linears.items():
            scored[name].append(task.log_probabilities(linear.logits(inputs)))
        if references is not None:
            embeddings = vectors.astype(np.float32, copy=False)
            neighbours.append(nearest(references, embeddings, backend=backend))
    similar = np.concatenate([rows for rows, _ in neighbours] or [np.empty((0, 0), dtype=np.int64)])
    distances = np.concatenate([distance for _, distance in neighbours] or [np.empty(0)])
    return {name: np.concatenate(scored.pop(name)) for name in linears}, similar, distances


def reference_cases(source: Source, seed: int) -> Ints:
    """A seeded sample of the distinct training images. With folds, every image trains."""
    cases = source.cases.reset_index(drop=True)
    trains = in_role(source, "calibration" if fold_count(cases) else "train")
    train: pd.DataFrame = cases[trains].drop_duplicates("hash")
    draws = uniform_from_hashes(train["hash"].tolist(), seed, REFERENCE_STREAM)
    return np.sort(train.index.to_numpy()[np.argsort(draws)[:MAX_REFERENCES]])


def tuned_raps(source: Source, context: RunContext, tune_log_probabilities: Floats) -> Raps:
    if "raps" not in source.task.methods:
        return Raps()
    tune = in_role(source, "tune")
    cases = source.cases[tune]
    return tune_raps(
        tune_log_probabilities,
        np.array([labels[0] for labels in cases["labels"]]),
        unit_codes(cases, context.config.per_image),
        uniform_from_hashes(cases["hash"].tolist(), context.config.seed),
    )


def with_metrics(
    source: Source,
    context: RunContext,
    heads: Mapping[str, Head],
    roles: tuple[str, ...] = POOL,
    backend: Backend = NUMPY,
) -> dict[str, Head]:
    """Adds the metrics of the held-out cases in these roles, on resamples that all heads share."""
    context.reporter.progress(f"Measuring {source.name}")
    measured = in_role(source, *roles)
    targets, rows = label_matrix(source)[measured], measured[in_role(source, *POOL)]
    evaluators = [
        source.task.evaluator(head.log_probabilities[rows], targets) for head in heads.values()
    ]
    units = unit_codes(source.cases[measured], context.config.per_image)
    resampled = replicates(evaluators, units, seed=context.config.seed, backend=backend)
    return {
        name: replace(head, metrics=point_metrics(evaluator, len(targets)), replicates=resamples)
        for (name, head), evaluator, resamples in zip(
            heads.items(), evaluators, resampled, strict=True
        )
    }
