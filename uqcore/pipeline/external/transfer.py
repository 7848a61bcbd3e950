"""Studies that take their heads from another: a validation, and its local recalibration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uqcore.data.source import Source
from uqcore.data.splits import ROLES
from uqcore.data.units import with_groups
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.config import Settings
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.assembly import assemble, source_of
from uqcore.pipeline.training.dataset_run import save, stored_study, whole_studies
from uqcore.pipeline.training.preparation import request
from uqcore.pipeline.training.scoring import in_role, score_cases, with_metrics
from uqcore.stats.arrays import Bools
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.records import POOL, Head, Neighbours, StoredStudy, StudyInfo
from uqcore.study import Study
from uqcore.study.external.shift import RECALIBRATED, VALIDATION, local_draws, local_size
from uqcore.study.partition import unit_codes


def features_of(info: StudyInfo, cache: Cache) -> Features:
    key, mode = info.embedding_key, info.mode
    shards = cache.embeddings(info.dataset, key, mode) if key else None
    return Features(info.backbone, key, shards, info.model, info.weights_hash, mode)


def validation_of(
    home: StoredStudy, site: Source, features: Features, settings: Settings, origin: dict[str, Any]
) -> StoredStudy:
    """The home cases but for its test half, whose place the site takes. Nothing is fitted."""
    info, near, old = home.info, home.neighbours, source_of(home)
    assert features.shards is not None
    kept = ~in_role(old, "test")
    rows = kept[in_role(old, *POOL)]
    scored, similar, distances = score_cases(
        features.shards,
        site.cases["hash"].tolist(),
        {name: head.linear for name, head in home.heads.items()},
        info.task,
        near.references if near else None,
    )
    source = _joined(old, kept, site, origin["site"])
    heads = {
        name: replace(
            head, log_probabilities=np.vstack([head.log_probabilities[rows], scored[name]])
        )
        for name, head in home.heads.items()
    }
    if near:
        near = replace(
            near,
            reference_cases=(np.cumsum(kept) - 1)[near.reference_cases],
            similar=np.vstack([near.similar[rows], similar]),
            distances=np.append(near.distances[rows], distances),
        )
    groups = source.cases["group"][in_role(source, "test")].nunique()
    origin = origin | {"kind": VALIDATION, "study": info.dataset, "created": info.created}
    origin["local"] = local_size(groups, origin["local"])
    heads = with_metrics(source, settings, heads, roles=("test",))
    return _assembled(info, source, features, settings, heads, near, origin)


def _joined(old: Source, kept: Bools, site: Source, site_name: str) -> Source:
    ours, theirs = old.cases[kept], site.cases.assign(role="test")
    if ours["image"].isin(theirs["image"]).any():
        ours = ours.assign(image=f"{old.name}/" + ours["image"])
    cases = pd.concat([ours, theirs], ignore_index=True)
    tables = [old.columns[kept], site.columns.reindex(theirs.index)]
    no_guarantee = Notice(
        "other-site",
        "The thresholds were set at another site, so nothing is guaranteed at this one: coverage "
        "is measured, not promised",
    )
    note = f"The test cases are from {site_name}. The others are from {old.name}."
    return replace(
        old,
        name=site.name,
        cases=with_groups(cases),
        columns=pd.concat(tables, ignore_index=True).fillna(""),
        synthetic=old.synthetic or site.synthetic,
        known_as="",
        credit=" ".join(dict.fromkeys(filter(None, [old.credit, site.credit]))),
        notes=(note, *site.notes),
        notices=(no_guarantee, *site.notices),
        skipped=site.skipped,
    )


def recalibrated(validation: StoredStudy, name: str, settings: Settings) -> StoredStudy:
    """The first of the draws that the validation reports: its local patients set the thresholds."""
    info, near, old = validation.info, validation.neighbours, source_of(validation)
    size, site = info.origin["local"], info.origin["site"]
    if not size:
        raise UserError(f"{site} has one patient, which is too few for --save-as. Add more.")
    kept, local = ~in_role(old, "calibration"), in_role(old, "test")
    rows, roles = local[in_role(old, *POOL)], old.cases["role"].copy()
    drawn = next(local_draws(old.cases["group"][local].to_numpy(), size, info.seed))
    roles[local] = np.where(drawn, "calibration", "test")
    note = (
        f"The model is that of {info.origin['study']}. The calibration and test cases are from "
        f"{site}, and an image is unfamiliar if it is unusual there."
    )
    cases = old.cases.assign(role=roles)[kept]
    source = replace(old, name=name, cases=cases, notes=(note,))
    heads = {
        own: replace(head, log_probabilities=head.log_probabilities[rows])
        for own, head in validation.heads.items()
    }
    if near:
        # The guarantee now speaks of the site's patients, so they are what is familiar.
        units, far = unit_codes(old.cases[local], info.per_image), near.distances[rows]
        references = (np.cumsum(kept) - 1)[near.reference_cases]
        near = Neighbours(references, near.references, near.similar[rows], far, far, units)
    features, origin = features_of(info, settings.cache), info.origin | {"kind": RECALIBRATED}
    heads = with_metrics(source, settings, heads)
    return _assembled(info, source, features, settings, heads, near, origin)


def _assembled(
    home: StudyInfo,
    source: Source,
    features: Features,
    settings: Settings,
    heads: dict[str, Head],
    near: Neighbours | None,
    origin: dict[str, Any],
) -> StoredStudy:
    home_roles = ROLES[:3] if origin["kind"] == VALIDATION else ROLES[:2]
    site_roles = {f"'{origin['study']}'": home_roles, origin["site"]: ROLES[len(home_roles) :]}
    study = assemble(
        source,
        features,
        settings,
        heads=heads,
        neighbours=near,
        tune_nll=home.tune_nll,
        device=home.device,
        request=request(source, settings),
        origin=origin,
        site_roles=site_roles,
    )
    pictures = home.has_pictures or study.info.has_pictures
    return replace(study, info=replace(study.info, has_pictures=pictures))


def refuse_if_taken(name: str, kind: str, settings: Settings, fingerprint: str = "") -> None:
    """Doing the same again is harmless. Anything else under that name needs --replace."""
    stored = [file.info for file in whole_studies(name, settings)]
    if any(info.origin.get("kind") != kind for info in stored):
        raise UserError(
            f"'{name}' is another study in the cache. Choose another name, or remove it first."
        )
    if fingerprint and not settings.replace and {a.fingerprint for a in stored} - {fingerprint}:
        raise UserError(
            f"'{name}' is already in the cache, with other cases. Add --replace to overwrite it, "
            "or choose another name."
        )


def warn_of_stale_validations(homes: Sequence[StudyFile], settings: Settings) -> None:
    """Names each study that still holds an earlier fit of these, with the command to renew it."""
    fitted = {(home.dataset, home.backbone): home.info.created for home in homes}
    for file in settings.cache.readable()[0]:
        info = file.info
        home = info.origin.get("study", ""), info.backbone
        if info.borrows_heads and info.created < fitted.get(home, ""):
            settings.reporter.warn(
                f"'{info.dataset}' keeps the earlier fit of {home[0]} with {info.backbone}. "
                f"To renew it, run: {info.command} --replace"
            )


def warn_of(study: Study, settings: Settings, said: Sequence[str] = ()) -> None:
    for warning in study.info.warnings:
        if warning not in said:
            settings.reporter.warn(warning)


def store(study: StoredStudy, settings: Settings) -> Study:
    """Saves it, under the caller's lock, with thumbnails of its own to outlive its home study."""
    info, cache, cases = study.info, settings.cache, study.cases
    stored_study(info.dataset, info.backbone, settings)  # Refuses one that opens only in part.
    refuse_if_taken(info.dataset, info.origin["kind"], settings, info.fingerprint)
    shown = cases["role"].isin(POOL).to_numpy(copy=True)
    if study.neighbours:
        shown[study.neighbours.reference_cases] = True
    hashes = cases["hash"][shown].tolist()
    cache.thumbnails(info.dataset).adopt(cache.thumbnails_anywhere(), hashes)
    return Study(cache, save(study, settings))
