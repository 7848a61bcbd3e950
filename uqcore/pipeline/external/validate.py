"""`uqcore.validate`: a finished study at another site."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uqcore.data.readers.dispatch import ReadOptions
from uqcore.data.source import Source
from uqcore.data.splits import limited
from uqcore.data.tables.columns import ColumnFlags
from uqcore.data.units import unit_count, with_groups
from uqcore.errors import UserError
from uqcore.pipeline.config import Settings
from uqcore.pipeline.external.held_out_sites import column_and_site, hold_out
from uqcore.pipeline.external.new_site import embedded_as, read_site, unseen_by
from uqcore.pipeline.external.transfer import (
    recalibrated,
    refuse_if_taken,
    store,
    validation_of,
    warn_of,
)
from uqcore.pipeline.reporter import Reporter
from uqcore.pipeline.run import FilePath, command_line, reporter_for
from uqcore.pipeline.training.dataset_run import study_lock
from uqcore.pipeline.training.preparation import skipped_lines, with_hashes
from uqcore.pipeline.training.scoring import score_cases
from uqcore.stats.arrays import as_alphas
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.study import PredictionSets, SetOptions, Study, open_study
from uqcore.study.external.shift import RECALIBRATED, VALIDATION, is_validation, local_size
from uqcore.study.partition import unit_codes
from uqcore.study.results.records import ValidationRow
from uqcore.study.results.validation import shift_row, unlabelled_row


@dataclass(frozen=True)
class Validation:
    report: ValidationRow
    """One object of `uqcore validate --json`."""
    study: Study | None = None
    """The stored "NAME at SITE". Images without labels store none."""
    saved: Study | None = None
    """The locally calibrated study of `save_as`."""


def validate(
    name: str,
    source: FilePath | None = None,
    *,
    backbone: str | None = None,
    site: str | None = None,
    test_on: str | None = None,
    labels: FilePath | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    patient_column: str | None = None,
    split_column: str | None = None,
    map: Mapping[str, str] | None = None,
    unlabelled: bool = False,
    other_patients: bool = False,
    limit: int | None = None,
    local: int | None = None,
    save_as: str | None = None,
    calibration: str | None = None,
    method: str = "lac",
    alpha: float = DEFAULT_ALPHA,
    per_class: bool = False,
    must_not_miss: Mapping[str, float] | None = None,
    calibrate_by: str | None = None,
    device: str = "auto",
    replace: bool = False,
    cache: FilePath | None = None,
    progress: bool | Reporter = True,
) -> list[Validation]:
    """One result for each site. The arguments are `uqcore validate`'s flags."""
    home, mapping = open_study(name, backbone, cache=cache), map or {}
    columns = ColumnFlags(image_column, label_column, patient_column, split_column)
    of_source = {"site": site, "labels": labels, "limit": limit, "unlabelled": unlabelled}
    of_source |= {f"{kind}-column": column for kind, column in vars(columns).items()}
    of_source["other-patients"] = other_patients
    _check(home, source, test_on, save_as, of_source | {"map": bool(mapping)})
    set_options = SetOptions.of(method, per_class, must_not_miss, calibrate_by)
    set_options.guarantee(home.info), as_alphas(alpha), home.calibration_named(calibration)
    flags = {"backbone": home.backbone, "test-on": test_on, "local": local, "save-as": save_as}
    words = ["validate", name, *([] if source is None else [os.fspath(source)])]
    command = command_line(words, flags | of_source)
    command += "".join(f" --map {shlex.quote(f'{a}={b}')}" for a, b in mapping.items())
    info, reporter = home.info, reporter_for(progress)
    settings = Settings(
        home.cache,
        reporter,
        per_image=info.per_image,
        limit=limit,
        seed=info.seed,
        device=device,
        replace=replace,
        command=command,
        prerequisites=info.commands,
    )
    with reporter:
        if save_as is not None:
            refuse_if_taken(save_as.strip(), RECALIBRATED, settings)
        if source is None:
            studies = hold_out(home, test_on or "", settings, local)
        else:
            options = ReadOptions(Path(labels) if labels else None, columns)
            read = read_site(source, info, settings, options, mapping, unlabelled)
            new = _prepared(home, read, site, other_patients, settings)
            if new.classes:
                studies = [_applied(home, new, local, settings)]
            elif local is not None or save_as or calibrate_by or mapping:
                raise UserError(
                    f"The images of '{new.name}' have no labels, which --local, --save-as, --map "
                    "and --calibrate-by need. Give class folders, or a table with --labels."
                )
            else:
                return [
                    _shift_only(home, new, home.sets(calibration, set_options), alpha, settings)
                ]
        rows = [shift_row(study, study.sets(calibration, set_options), alpha) for study in studies]
        saved = None
        if save_as is not None:
            with study_lock(save_as.strip(), home.backbone, settings):
                saved = store(recalibrated(studies[0].stored, save_as.strip(), settings), settings)
            warn_of(saved, settings, said=studies[0].info.warnings)
            rows[0]["saved_as"] = saved.dataset
    return [Validation(row, own, saved) for row, own in zip(rows, studies, strict=True)]


def _check(
    home: Study,
    source: FilePath | None,
    test_on: str | None,
    save_as: str | None,
    of_source: Mapping[str, object],
) -> None:
    info = home.info
    if is_validation(info):
        raise UserError(
            f"'{info.dataset}' is a validation. Read it with `uqcore report`, or validate "
            f"'{info.origin['study']}'."
        )
    if (source is None) == (test_on is None):
        raise UserError("Give either the new site's images as SOURCE, or --test-on COLUMN.")
    if save_as is not None and save_as.strip() == info.dataset:
        raise UserError(f"--save-as would overwrite '{info.dataset}'. Choose another name.")
    if test_on is None:
        if not info.model:
            raise UserError(
                f"The study '{info.backbone}' was imported, so it has no model for new images. "
                "Import both sites' features in one table, and use --test-on."
            )
    elif given := [flag for flag, value in of_source.items() if value]:
        raise UserError(f"--{given[0]} describes a SOURCE, and --test-on has none. Drop it.")
    elif save_as and column_and_site(test_on, list(home.stored.columns.columns))[1] is None:
        raise UserError("--save-as is for one site. Name it, as in --test-on COLUMN=VALUE.")


def _prepared(
    home: Study, read: Source, site: str | None, other_patients: bool, settings: Settings
) -> Source:
    named = replace(read, name=(site or read.name).strip())
    refuse_if_taken(_title(home, named), VALIDATION, settings)
    hashed = with_hashes(limited(named, settings.limit, settings.seed), settings)
    new = unseen_by(home.stored, hashed, other_patients)
    for note in new.notes:
        settings.reporter.note(note)
    for warning in [*skipped_lines(hashed.skipped), *new.warnings]:
        settings.reporter.warn(warning)
    return new


def _title(home: Study, site: Source) -> str:
    return f"{home.dataset} at {site.name}"


def _applied(home: Study, site: Source, local: int | None, settings: Settings) -> Study:
    # A wrong --local should not wait for the model.
    local_size(unit_count(with_groups(site.cases)), local)
    title, origin = _title(home, site), {"site": site.name, "local": local}
    with study_lock(title, home.backbone, settings):
        new, features = embedded_as(home.info, replace(site, name=title), settings)
        study = store(validation_of(home.stored, new, features, settings, origin), settings)
    warn_of(study, settings, said=site.warnings)
    return study


def _shift_only(
    home: Study, site: Source, sets: PredictionSets, alpha: float, settings: Settings
) -> Validation:
    info, near, title = home.info, home.stored.neighbours, _title(home, site)
    try:
        with study_lock(title, home.backbone, settings):
            new, features = embedded_as(info, replace(site, name=title), settings)
            assert features.shards is not None
            hashes, references = new.cases["hash"].tolist(), near.references if near else None
            scored, _, distances = score_cases(
                features.shards, hashes, {"": sets.head.linear}, info.task, references
            )
    finally:
        # With no study to list them under, the site's thumbnails would lie in the cache unseen.
        if not (home.cache.files(title) or home.cache.uploads(title).exists()):
            with suppress(UserError):  # Nothing was written, or another validation needs it.
                home.cache.remove(title)
    draws = uniform_from_hashes(hashes, info.seed)
    p = sets.p_of(scored[""], draws, np.zeros(len(hashes), dtype=np.int64))
    units = unit_codes(new.cases, info.per_image)
    row = unlabelled_row(home, sets, alpha, site.name, p, distances, units)
    return Validation(row | {"warnings": list(new.warnings)})
