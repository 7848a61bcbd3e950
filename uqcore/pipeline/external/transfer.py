"""Studies that take their heads from another: a validation, and its local recalibration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from uqcore.data.source import Pixels, Source
from uqcore.data.splits import ROLES
from uqcore.data.units import with_groups
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.appearance import stored_traits
from uqcore.pipeline.embedding.crops import store_crops
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.external.site_bags import adopt_members, joined_members, pooled_scores
from uqcore.pipeline.saving import readable_studies, save, stored_study
from uqcore.pipeline.training.assembly import assemble, source_of
from uqcore.pipeline.training.preparation import request_hash
from uqcore.pipeline.training.scoring import in_batches, in_role, score_cases, with_metrics
from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.conformal.cross_conformal import mean_over_folds
from uqcore.stats.ood.appearance import mahalanobis
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.records import POOL, Head, Neighbours, Origin, StoredStudy, StudyInfo
from uqcore.study import Study
from uqcore.study.external.shift import RECALIBRATED, VALIDATION, local_draws, local_size
from uqcore.study.partition import unit_codes


def features_of(info: StudyInfo, cache: Cache) -> Features:
    """Where a stored study's embeddings are, and what made them."""
    key, mode = info.embedding_key, info.mode
    shards = cache.embeddings(info.dataset, key, mode) if key else None
    return Features(info.backbone, key, shards, info.model, info.weights_hash, mode)


def build_validation(
    home: StoredStudy,
    site: Source,
    features: Features,
    context: RunContext,
    origin: Origin,
    local: int | None,
    logits: Floats | None = None,
) -> StoredStudy:
    """The home study with the site in place of its test half. Nothing is fitted.

    The heads read the site's cached embeddings, or its `logits` if the study is of outputs.
    """
    info, neighbours, home_source = home.info, home.neighbours, source_of(home)
    kept = ~in_role(home_source, "test")
    pool_rows = kept[in_role(home_source, *POOL)]
    scored, similar, distances = site_scores(home, site, features, context, logits)
    source = _joined(home_source, kept, site, origin["site"])
    heads = {
        name: replace(
            head,
            log_probabilities=np.vstack(
                [head.log_probabilities[pool_rows], mean_over_folds(scored[name])]
            ),
            fold_log_probabilities=scored[name] if info.folds else None,
        )
        for name, head in home.heads.items()
    }
    if neighbours:
        if appearance := neighbours.appearance:
            at_site = site_appearance(home, site, context.cache)
            assert at_site is not None
            joined = np.append(appearance.distances[pool_rows], at_site)
            appearance = replace(appearance, distances=joined)
        neighbours = replace(
            neighbours,
            appearance=appearance,
            reference_cases=(np.cumsum(kept) - 1)[neighbours.reference_cases],
            similar=np.vstack([neighbours.similar[pool_rows], similar]),
            distances=np.append(neighbours.distances[pool_rows], distances),
        )
    groups = source.cases["group"][in_role(source, "test")].nunique()
    local = local_size(groups, local)
    origin = origin | Origin(local=local, kind=VALIDATION, study=info.dataset, created=info.created)
    if info.folds:
        origin["folds"] = info.folds
    measure = partial(with_metrics, source, context, heads, ("test",))
    measured = context.on_device(measure, "resampling", len(site.cases))
    return _assembled(info, source, features, context, measured, neighbours, origin)


def site_scores(
    home: StoredStudy,
    site: Source,
    features: Features,
    context: RunContext,
    logits: Floats | None = None,
) -> tuple[dict[str, Floats], Ints, Floats]:
    """What `score_cases` gives for a site's cases under the home study's heads.

    Log-probabilities are (cases, folds, classes). A head without folds counts as one.
    """
    keys = {name: [f"{name} {k}" for k in range(len(h.linears))] for name, h in home.heads.items()}
    linears = {
        key: linear
        for name, head in home.heads.items()
        for key, linear in zip(keys[name], head.linears, strict=True)
    }
    if logits is not None:
        scored, similar, distances = score_cases([logits], linears, home.info.task, None)
    else:
        shards, hashes = features.shards, site.cases["hash"].tolist()
        assert shards is not None
        references = home.neighbours.references if home.neighbours else None
        # A bag's stored embedding is its mean, which finds its neighbours whatever the pooling.
        task, on_embeddings = home.info.task, {} if site.members else linears
        scored, similar, distances = context.on_device(
            lambda on: score_cases(in_batches(shards, hashes), on_embeddings, task, references, on),
            "the neighbour search",
            len(hashes),
        )
        if site.members:
            pooled = pooled_scores(site, linears, features, context.cache)
            scored = {key: task.log_probabilities(each) for key, each in pooled.items()}
    by_fold = {name: np.stack([scored.pop(key) for key in keys[name]], axis=1) for name in keys}
    return by_fold, similar, distances


def site_appearance(home: StoredStudy, site: Source, cache: Cache) -> Floats | None:
    """How far the site's pictures look from the training images, if the study checks that."""
    if not (home.neighbours and home.neighbours.appearance):
        return None
    for name in site.name, home.info.dataset:  # A held-out site's thumbnails are still at home.
        traits = stored_traits(cache.thumbnails(name), site.cases["hash"].tolist())
        if traits is not None:
            return mahalanobis(home.neighbours.appearance.moments, traits)
    raise UserError("Some thumbnails are missing or damaged. Run the data set again.")


def _joined(home_source: Source, kept: Bools, site: Source, site_name: str) -> Source:
    """The kept cases of the home study, and then the site's as `test`."""
    home_cases, site_cases = home_source.cases[kept], site.cases.assign(role="test")
    site_cases = site_cases.drop(columns="fold", errors="ignore")
    if home_cases["image"].isin(site_cases["image"]).any():
        home_cases = home_cases.assign(image=f"{home_source.name}/" + home_cases["image"])
    cases = pd.concat([home_cases, site_cases], ignore_index=True)
    names = home_cases["image"].set_axis(home_source.cases["image"][kept])
    tables = [home_source.columns[kept], site.columns.reindex(site_cases.index)]
    no_guarantee = Notice(
        "other-site",
        "The thresholds were set at another site, so nothing is guaranteed at this one: coverage "
        "is measured, not promised",
    )
    note = f"The test cases are from {site_name}. The others are from {home_source.name}."
    return replace(
        home_source,
        name=site.name,
        cases=with_groups(cases),
        columns=pd.concat(tables, ignore_index=True).fillna(""),
        synthetic=home_source.synthetic or site.synthetic,
        known_as="",
        credit=" ".join(dict.fromkeys(filter(None, [home_source.credit, site.credit]))),
        notes=(note, *site.notes),
        notices=(no_guarantee, *site.notices),
        skipped=site.skipped,
        steps=site.steps,
        unused=site.unused,
        members=joined_members(home_source, names, site),
    )


def recalibrated(validation: StoredStudy, name: str, context: RunContext) -> StoredStudy:
    """A study whose thresholds are set by the validation's first draw of local patients."""
    info, neighbours, all_cases = validation.info, validation.neighbours, source_of(validation)
    size, site = info.origin["local"], info.origin["site"]
    if not size:
        raise UserError(f"{site} has one patient, which is too few for --save-as. Add more.")
    local, roles = in_role(all_cases, "test"), all_cases.cases["role"].copy()
    only_tuned = False
    if "fold" in all_cases.cases:  # Every case at home helped to fit or to tune the heads.
        only_tuned = not info.embedding_key or bool(info.model and info.model.head_classes)
        roles[~local] = "tune" if only_tuned else "train"
    kept, rows = (roles != "calibration").to_numpy(), local[in_role(all_cases, *POOL)]
    drawn = next(local_draws(all_cases.cases["group"][local].to_numpy(), size, info.seed))
    roles[local] = np.where(drawn, "calibration", "test")
    note = (
        f"The model is that of {info.origin['study']}. The calibration and test cases are from "
        f"{site}, and {info.noun.a} is unfamiliar if it is unusual there."
    )
    cases = all_cases.cases.assign(role=roles).drop(columns="fold", errors="ignore")[kept]
    source = replace(all_cases, name=name, cases=cases, notes=(note,))
    heads = {
        calibration: replace(
            head,
            tune_log_probabilities=(
                head.log_probabilities[~rows] if only_tuned else head.tune_log_probabilities
            ),
            log_probabilities=head.log_probabilities[rows],
            fold_log_probabilities=None,
        )
        for calibration, head in validation.heads.items()
    }
    if neighbours:
        # The guarantee now speaks of the site's patients, so they are what is familiar.
        neighbours = neighbours.of_cases(rows)
        if appearance := neighbours.appearance:
            appearance = replace(appearance, usual_distances=appearance.distances)
        neighbours = replace(
            neighbours,
            reference_cases=(np.cumsum(kept) - 1)[neighbours.reference_cases],
            usual_distances=neighbours.distances,
            usual_units=unit_codes(all_cases.cases[local], info.per_image),
            appearance=appearance,
        )
    features, origin = features_of(info, context.cache), info.origin | Origin(kind=RECALIBRATED)
    heads = with_metrics(source, context, heads)
    return _assembled(info, source, features, context, heads, neighbours, origin)


def _assembled(
    home: StudyInfo,
    source: Source,
    features: Features,
    context: RunContext,
    heads: dict[str, Head],
    neighbours: Neighbours | None,
    origin: Origin,
) -> StoredStudy:
    home_roles = ROLES[:3] if origin["kind"] == VALIDATION else ROLES[:2]
    site_roles = {f"'{origin['study']}'": home_roles, origin["site"]: ROLES[len(home_roles) :]}
    study = assemble(
        source,
        features,
        context,
        heads=heads,
        neighbours=neighbours,
        tune_nll=home.tune_nll,
        device=home.device,
        request=request_hash(source, context),
        origin=origin,
        site_roles=site_roles,
    )
    pictures = home.has_pictures or study.info.has_pictures
    return replace(study, info=replace(study.info, has_pictures=pictures))


def check_name_available(name: str, kind: str, context: RunContext, fingerprint: str = "") -> None:
    """Refuses a name that holds another kind of study or, without --replace, other cases."""
    stored = [file.info for file in readable_studies(name, context)]
    if any(info.origin.get("kind") != kind for info in stored):
        raise UserError(
            f"'{name}' is another study in the cache. Choose another name, or remove it first."
        )
    has_other_cases = fingerprint and any(info.fingerprint != fingerprint for info in stored)
    if has_other_cases and not context.config.replace:
        cause = f"'{name}' is already in the cache, with other cases"
        remedy = "Add --replace to overwrite it, or choose another name."
        raise UserError(Notice("needs-replace", cause, remedy, option="replace"))


def warn_of_stale_validations(homes: Sequence[StudyFile], context: RunContext) -> None:
    """Names each study that still holds an earlier fit of these, with the command to renew it."""
    fitted = {(home.dataset, home.backbone): home.info.created for home in homes}
    for file in context.cache.readable()[0]:
        info = file.info
        home = info.origin.get("study", ""), info.backbone
        if info.borrows_heads and info.created < fitted.get(home, ""):
            context.reporter.warn(
                f"'{info.dataset}' keeps the earlier fit of {home[0]} with {info.backbone}. "
                f"To renew it, run: {info.command} --replace"
            )


def report_warnings(study: Study, context: RunContext, reported: Sequence[str] = ()) -> None:
    """Reports the study's warnings, but for those already reported."""
    context.report(warnings=[line for line in study.info.warnings if line not in reported])


def store_study(study: StoredStudy, context: RunContext, files: Pixels | None = None) -> Study:
    """Saves a study, under the caller's lock, with thumbnails that outlive its home study."""
    info, cache, cases = study.info, context.cache, study.cases
    stored_study(info.dataset, info.backbone, context)  # Refuses one that opens only in part.
    check_name_available(info.dataset, info.origin["kind"], context, info.fingerprint)
    hashes = cases["hash"].tolist()  # The audit compares the site's with every one from home.
    cache.thumbnails(info.dataset).adopt(cache.thumbnails_anywhere(), hashes)
    cache.facts(info.dataset).adopt(cache.facts_anywhere(), hashes)
    adopt_members(study, cache)
    store_crops(study, files, context)
    return Study(cache, save(study, context))
