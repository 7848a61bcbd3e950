"""From cached embeddings to a finished study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from uqcore.backbones.record import PIXELS
from uqcore.data.source import Source
from uqcore.data.splits import fold_count
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.appearance import stored_traits
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.on_device import with_cpu_fallback
from uqcore.pipeline.training.assembly import assemble, label_matrix
from uqcore.pipeline.training.cross_fitting import Fitted, cross_fitted
from uqcore.pipeline.training.kept_head import calibrate_kept_head
from uqcore.pipeline.training.pooled_bags import BagPooler
from uqcore.pipeline.training.scoring import (
    Inputs,
    fit_warning,
    in_batches,
    in_role,
    reference_cases,
    score_cases,
    tuned_raps,
    with_metrics,
)
from uqcore.stats.arrays import Ints
from uqcore.stats.backend import Backend
from uqcore.stats.ood.appearance import mahalanobis, mahalanobis_apart, moments_of
from uqcore.stats.ood.neighbours import Vectors, nearest, unit_length
from uqcore.stats.pooling import Pooling
from uqcore.store.records import POOL, Appearance, Head, Neighbours, StoredStudy
from uqcore.study.partition import unit_codes

if TYPE_CHECKING:
    from uqcore.fitting.recipes import Calibrated


def fit_study(
    source: Source, features: Features, context: RunContext, request: str = ""
) -> StoredStudy:
    """Fits every head on the training cases, and scores and measures the held-out ones."""
    context.reporter.progress(f"Fitting {source.name} with {features.backbone}")
    from uqcore.backbones.embedding.devices import choose_devices, describe_devices, half_precisions
    from uqcore.fitting.heads import fit_heads, float64_device
    from uqcore.fitting.torch_backend import backend_of

    shards, hashes, targets = features.shards, source.cases["hash"], label_matrix(source)
    assert shards is not None
    device, pooler = choose_devices(context.config.device)[0], BagPooler(source, features, context)
    if not features.kept_head:
        # Only the first of several devices fits, and the CPU stands in for Apple's GPU.
        fitting_device = (
            context.config.device.partition(",")[0] if float64_device(device) == device else "cpu"
        )
        context.reporter.note(f"Probes are fitted on {describe_devices(fitting_device)}.")

    def fit(split: Source) -> Fitted:
        nonlocal device
        train, tune = in_role(split, "train"), in_role(split, "tune")
        (pooling, inputs), device = with_cpu_fallback(
            lambda device: pooler.fitted(split, device), device, "pooling", context.reporter
        )
        tune_vectors = inputs.vectors(hashes[tune].tolist())
        if features.kept_head:
            calibrated, problem = calibrate_kept_head(features.kept_head, split, shards)
        else:
            (calibrated, problem), device = with_cpu_fallback(
                lambda device: fit_heads(
                    # Read anew each time: fitting overwrites it.
                    inputs.vectors(hashes[train].tolist()),
                    targets[train],
                    tune_vectors,
                    targets[tune],
                    source.task,
                    device,
                    "bf16" in half_precisions(device),
                ),
                device,
                "fitting",
                context.reporter,
            )
        tune_nll = {name: problem.tune_nll(each.linear) for name, each in calibrated.items()}
        del problem  # It holds the training set.
        warnings = [fit_warning(each.warning) for each in calibrated.values() if each.warning]
        heads = _scored_heads(split, calibrated, pooling, tune_vectors, inputs, context)
        return Fitted(heads, tune_nll, warnings)

    fitted = cross_fitted(source, context, fit, trains=not features.kept_head)
    has_images = features.model or source.tiled or context.cache.thumbnails(source.name).files()
    neighbours = None
    if has_images:
        neighbours, _ = with_cpu_fallback(
            lambda device: _neighbours(source, features, context, backend_of(device)),
            device,
            "the neighbour search",
            context.reporter,
        )
    context.report(warnings=fitted.warnings)
    measured, _ = with_cpu_fallback(
        lambda device: with_metrics(source, context, fitted.heads, backend=backend_of(device)),
        device,
        "resampling",
        context.reporter,
    )
    return assemble(
        source,
        features,
        context,
        heads=measured,
        neighbours=neighbours,
        tune_nll=fitted.tune_nll,
        device=device.type,
        request=request,
        warnings=fitted.warnings,
    )


def _scored_heads(
    source: Source,
    calibrated: Mapping[str, "Calibrated"],
    pooling: Pooling | None,
    tune_vectors: Vectors,
    inputs: Inputs,
    context: RunContext,
) -> dict[str, Head]:
    """Each head with its RAPS settings, and its scores of the tune and held-out cases."""
    pool = in_batches(inputs, source.cases["hash"][in_role(source, *POOL)].tolist())
    linears = {name: replace(each.linear, pooling=pooling) for name, each in calibrated.items()}
    scored, _, _ = score_cases(pool, linears, source.task, None)
    heads = {}
    for name, fitted in calibrated.items():
        tune_log_p = source.task.log_probabilities(fitted.linear.logits(tune_vectors))
        raps = tuned_raps(source, context, tune_log_p)
        heads[name] = Head(linears[name], fitted.parameters, raps, tune_log_p, scored[name], {}, {})
    return heads


def _neighbours(
    source: Source, features: Features, context: RunContext, backend: Backend
) -> Neighbours:
    """Each held-out case's nearest training images, which are never of its own patient."""
    shards = features.shards
    assert shards is not None
    cases, pool = source.cases, source.cases[in_role(source, *POOL)]
    rows = reference_cases(source, context.config.seed)
    references = unit_length(shards.vectors(cases["hash"].iloc[rows].tolist()))
    reference_groups, groups = cases["group"].to_numpy()[rows], pool["group"].to_numpy()
    in_folds, start, nearby = bool(fold_count(cases)), 0, []
    for vectors in in_batches(shards, pool["hash"].tolist()):
        both = reference_groups, groups[start : start + len(vectors)]
        nearby.append(nearest(references, vectors, both if in_folds else None, backend))
        start += len(vectors)
    similar, distances = (np.concatenate(part) for part in zip(*nearby, strict=True))
    units = unit_codes(pool, context.config.per_image)
    appearance = _appearance(source, rows, features, context)
    return Neighbours(rows, references, similar, distances, distances, units, appearance)


def _appearance(
    source: Source, rows: Ints, features: Features, context: RunContext
) -> Appearance | None:
    """How the held-out pictures differ from the references. None without all their thumbnails."""
    if not features.model:  # Imported features take no new image.
        return None
    cases, pool = source.cases, np.flatnonzero(in_role(source, *POOL))
    wanted = np.union1d(rows, pool)
    thumbnails = context.cache.thumbnails(source.name)
    if (traits := stored_traits(thumbnails, cases["hash"].iloc[wanted].tolist())) is None:
        return None
    trained, held_out = (traits[np.searchsorted(wanted, each)] for each in (rows, pool))
    moments, groups = moments_of(trained), cases["group"].to_numpy()
    distances = (
        mahalanobis_apart(trained, held_out, (groups[rows], groups[pool]))
        if fold_count(cases)
        else mahalanobis(moments, held_out)
    )
    return Appearance(moments, features.model.architecture == PIXELS, distances, distances)
