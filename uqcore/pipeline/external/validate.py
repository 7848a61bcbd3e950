"""Validating a stored study at another site. `home` is that study, as it was fitted."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from uqcore.backbones.record import Module
from uqcore.data.bags import sampled
from uqcore.data.source import Source
from uqcore.data.units import unit_count, with_groups
from uqcore.errors import UserError
from uqcore.pipeline.config import ValidateConfig, stored_keywords
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.external.held_out_sites import column_and_site, hold_out
from uqcore.pipeline.external.new_site import embedded_as, read_site, unseen_by
from uqcore.pipeline.external.site_bags import site_cases, with_bag_column
from uqcore.pipeline.external.site_outputs import is_outputs_study, read_site_outputs
from uqcore.pipeline.external.transfer import (
    build_validation,
    check_name_available,
    features_of,
    recalibrated,
    report_warnings,
    site_appearance,
    site_scores,
    store_study,
)
from uqcore.pipeline.imports.thumbnails import store_thumbnails
from uqcore.pipeline.options import flag_name
from uqcore.pipeline.prediction.model import study_of_module
from uqcore.pipeline.saving import study_lock
from uqcore.pipeline.training.preparation import skipped_lines, with_hashes
from uqcore.stats.arrays import as_alphas
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.store.cache import Cache
from uqcore.store.records import Origin, StudyInfo
from uqcore.study import PredictionSets, SetOptions, Study, open_study
from uqcore.study.decision.options import DecisionOptions, decision_options
from uqcore.study.external.merged_classes import merged_study
from uqcore.study.external.shift import RECALIBRATED, VALIDATION, is_validation, local_size
from uqcore.study.partition import unit_codes
from uqcore.study.results.moved_decision import unlabelled_decision
from uqcore.study.results.records import ValidationRow
from uqcore.study.results.validation import shift_row, unlabelled_row

AnyStudy = TypeVar("AnyStudy", bound=Study)


@dataclass(frozen=True)
class Validation(Generic[AnyStudy]):
    """A study's result at one site."""

    report: ValidationRow
    """One object of `uqcore validate --json`."""
    study: AnyStudy | None = None
    """The stored "NAME at SITE". Images without labels store none."""
    saved: AnyStudy | None = None
    """The locally calibrated study of `save_as`."""


def validate_study(config: ValidateConfig) -> list[Validation[Study]]:
    """One result for each site."""
    run, backbone = config.site_config(), config.backbone
    if isinstance(backbone, Module):
        backbone = study_of_module(Cache.at(config.cache), config.name, backbone, config.preprocess)
    home = open_study(config.name, backbone, cache=config.cache)
    _check_options(home, config)
    calibration, alpha, save_as = config.calibration, config.alpha, config.save_as
    options = SetOptions.of(
        config.method,
        config.per_class,
        config.must_not_miss,
        config.calibrate_by,
        confidence=config.confidence,
    )
    decision = _decision(config)
    # A mistake in any of these should not wait for the model.
    as_alphas(alpha), home.calibration_named(calibration)
    if not (config.map or config.rename):  # These may change the classes' names.
        _check_names(home.info, options, decision)
    config = replace(config, backbone=home.backbone)
    context = replace(RunContext.of(run), command=config.command())
    context = context.with_settings_of(home.info)
    with context.reporter:
        for caveat in options.caveats(home.info):
            context.reporter.warn(caveat)
        if save_as is not None:
            check_name_available(save_as.strip(), RECALIBRATED, context)
        if config.source is None:
            studies = hold_out(home, config.test_on or "", context, config.local)
        else:
            logits = None
            if is_outputs_study(home.info):
                kind = config.outputs or stored_keywords(home.info).get("outputs")
                context = context.with_options(outputs=kind)  # A saved study then knows it too.
                paired, logits = read_site_outputs(home.stored, config, context)
            else:
                paired = read_site(config.source, home.info, config, context)
            merged = merged_study(home.stored, paired.merged)
            _check_names(merged.info, options, decision)
            site, column = with_bag_column(home.info, paired.source, config.answer_per)
            context = context.with_options(answer_per=column)
            site = _prepare_site(home, site, config, context)
            if not site.classes:
                return [
                    _validate_unlabelled(
                        home, site, home.sets(calibration, options), config, context
                    )
                ]
            home = Study(home.cache, home.file, merged)
            studies = [_validate_labelled(home, site, paired.merged, logits, config.local, context)]
        rows = [
            shift_row(study, study.sets(calibration, options), alpha, decision) for study in studies
        ]
        saved = None
        if save_as is not None:
            with study_lock(save_as.strip(), home.backbone, context):
                saved = store_study(
                    recalibrated(studies[0].stored, save_as.strip(), context), context
                )
            report_warnings(saved, context, reported=studies[0].info.warnings)
            rows[0]["saved_as"] = saved.dataset
    return [Validation(row, study, saved) for row, study in zip(rows, studies, strict=True)]


def _decision(config: ValidateConfig) -> DecisionOptions | None:
    aims = config.sensitivity, config.specificity
    return decision_options(config.positive, *aims, config.confidence)


def _check_names(info: StudyInfo, options: SetOptions, decision: DecisionOptions | None) -> None:
    """Refuses a class that the study does not have."""
    options.guarantee(info)
    if decision:
        decision.positive_classes(info)


def _check_options(home: Study, config: ValidateConfig) -> None:
    """Refuses options that do not go together, or that this study cannot take."""
    info, test_on, save_as = home.info, config.test_on, config.save_as
    if is_validation(info):
        raise UserError(
            f"'{info.dataset}' is a validation. Read it with `uqcore report`, or validate "
            f"'{info.origin['study']}'."
        )
    if (config.source is None) == (test_on is None):
        raise UserError("Give either the new site's images as SOURCE, or --test-on COLUMN.")
    if save_as is not None and save_as.strip() == info.dataset:
        raise UserError(f"--save-as would overwrite '{info.dataset}'. Choose another name.")
    if test_on is None:
        if not (info.model or info.tiled or is_outputs_study(info)):
            raise UserError(
                f"The study '{info.backbone}' was imported, so it has no model for new images. "
                "Import both sites' features in one table, and use --test-on."
            )
        if info.model and (config.outputs or config.output_column):
            flag = "--outputs" if config.outputs else "--output-column"
            raise UserError(
                f"{flag} is for a study of imported outputs, and '{info.backbone}' reads "
                "images. Drop it, or choose that study with --backbone."
            )
        return
    for keyword, value in config.keywords(recorded_only=True).items():
        if value and keyword not in ("name", "backbone", "test_on", "local", "save_as"):
            flag = flag_name(keyword)
            raise UserError(f"{flag} describes a SOURCE, and --test-on has none. Drop it.")
    if save_as and column_and_site(test_on, list(home.stored.columns.columns))[1] is None:
        raise UserError("--save-as is for one site. Name it, as in --test-on COLUMN=VALUE.")


def _prepare_site(home: Study, site: Source, config: ValidateConfig, context: RunContext) -> Source:
    """The site under its name, hashed, and without what the study has seen."""
    site = replace(site, name=(config.site or site.name).strip())
    check_name_available(_title(home, site), VALIDATION, context)
    column = context.config.answer_per
    site = sampled(site, column, config.limit, home.info.seed, keeps_splits=False)
    hashed = with_hashes(site, context)
    site = unseen_by(home.stored, hashed, config.other_patients, column)
    context.report(site.notes, [*skipped_lines(hashed.skipped), *site.warnings])
    return site


def _title(home: Study, site: Source) -> str:
    return f"{home.dataset} at {site.name}"


def _validate_labelled(
    home: Study,
    site: Source,
    merged: dict[str, str],
    logits: pd.DataFrame | None,
    local: int | None,
    context: RunContext,
) -> Study:
    """The stored validation of a labelled site: of its `logits` by case, or else of its images."""
    # A wrong --local should not wait for the model.
    local_size(unit_count(with_groups(site_cases(site, context.config.answer_per).cases)), local)
    title, origin = _title(home, site), Origin(site=site.name)
    if merged:
        origin["merged"] = merged
    with study_lock(title, home.backbone, context):
        titled, values = replace(site, name=title), None
        if logits is None:
            titled, features = embedded_as(home.info, titled, context)
        else:
            store_thumbnails(titled, context)
            features = features_of(home.info, home.cache)
            values = logits.loc[site.cases.index].to_numpy()
        validation = build_validation(home.stored, titled, features, context, origin, local, values)
        study = store_study(validation, context, site.pixels)
    report_warnings(study, context, reported=site.warnings)
    return study


def _validate_unlabelled(
    home: Study, site: Source, sets: PredictionSets, config: ValidateConfig, context: RunContext
) -> Validation[Study]:
    """The unfamiliar share and the set sizes of a site without labels. No study is stored."""
    if (
        config.local is not None
        or config.save_as
        or config.calibrate_by
        or config.map
        or config.rename
    ):
        raise UserError(
            f"The images of '{site.name}' have no labels, which --local, --save-as, --map, "
            "--rename and --calibrate-by need. Give class folders, or a table with --labels."
        )
    info, title = home.info, _title(home, site)
    try:
        with study_lock(title, home.backbone, context):
            embedded, features = embedded_as(info, replace(site, name=title), context)
            scored, _, distances = site_scores(home.stored, embedded, features, context)
            if neighbours := home.stored.neighbours:
                looks = site_appearance(home.stored, embedded, home.cache)
                distances = neighbours.strangeness(distances, looks)
    finally:
        # With no study to list them under, the site's thumbnails would lie in the cache unseen.
        if not (home.cache.files(title) or home.cache.uploads(title).exists()):
            with suppress(UserError):  # Nothing was written, or another validation needs it.
                home.cache.remove(title)
    draws = uniform_from_hashes(embedded.cases["hash"].tolist(), info.seed)
    p_values = sets.p_values_for(
        scored[sets.calibration], draws, np.zeros(len(draws), dtype=np.int64)
    )
    units = unit_codes(embedded.cases, info.per_image)
    row = unlabelled_row(home, sets, config.alpha, site.name, p_values, distances, units)
    if decision := _decision(config):
        at_site = scored[sets.calibration]
        row["decision"] = unlabelled_decision(home, sets.calibration, decision, at_site, units)
    return Validation(row | {"warnings": list(embedded.warnings)})
