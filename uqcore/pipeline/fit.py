"""From cached embeddings to a finished study."""

from uqcore.data.source import Source
from uqcore.pipeline.describe import assemble, truth_of
from uqcore.pipeline.features import Features
from uqcore.pipeline.measure import in_role, reference_cases, score_cases, tuned_raps, with_metrics
from uqcore.pipeline.settings import Settings
from uqcore.stats.neighbours import unit_length
from uqcore.store.records import POOL, Head, Neighbours, StoredStudy
from uqcore.study.pool import unit_codes


def fit_study(
    source: Source, features: Features, settings: Settings, request: str = ""
) -> StoredStudy:
    settings.reporter.progress(f"Fitting {source.name} with {features.backbone}")
    from uqcore.backbones.devices import choose_devices, half_precisions
    from uqcore.fitting.heads import fit_heads, metrics_backend

    shards, hashes, truth = features.shards, source.cases["hash"], truth_of(source)
    assert shards is not None
    device = choose_devices(settings.device)[0]
    train, tune, pool = (in_role(source, *roles) for roles in (["train"], ["tune"], POOL))
    tune_vectors = shards.vectors(hashes[tune].tolist())
    calibrated, problem = fit_heads(
        shards.vectors(hashes[train].tolist()),
        truth[train],
        tune_vectors,
        truth[tune],
        source.multi_label,
        device,
        "bf16" in half_precisions(device),
    )
    tune_nll = {name: problem.tune_nll(found.linear) for name, found in calibrated.items()}
    del problem  # It holds the training set.
    references = chosen = None
    if features.model or settings.cache.thumbnails(source.name).files():
        chosen = reference_cases(source, settings.seed)
        references = unit_length(shards.vectors(hashes.iloc[chosen].tolist()))
    linears = {name: found.linear for name, found in calibrated.items()}
    scored, similar, distances = score_cases(
        shards, hashes[pool].tolist(), linears, source.multi_label, references
    )
    heads = {}
    for name, found in calibrated.items():
        on_tune = found.linear.log_probabilities(tune_vectors, source.multi_label)
        raps = tuned_raps(source, settings, on_tune)
        heads[name] = Head(found.linear, found.parameters, raps, on_tune, scored[name], {}, {})
    neighbours = None
    if references is not None and chosen is not None:
        units = unit_codes(source.cases[pool], settings.per_image)
        neighbours = Neighbours(chosen, references, similar, distances, distances, units)
    warnings = tuple(found.warning for found in calibrated.values() if found.warning)
    for warning in warnings:
        settings.reporter.warn(warning)
    return assemble(
        source,
        features,
        settings,
        heads=with_metrics(source, settings, heads, backend=metrics_backend(device)),
        neighbours=neighbours,
        tune_nll=tune_nll,
        device=device.type,
        request=request,
        warnings=warnings,
    )
