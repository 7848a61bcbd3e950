"""A table of features or of a model's outputs becomes a study, alone or in a stored data set."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from uqcore.data.conditions import Condition
from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.cases import matched_rows, standalone_source
from uqcore.data.imports.column_roles import DescribedRows, describe_rows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.outputs import kind_of_outputs
from uqcore.data.patients.assignment import for_readers
from uqcore.data.readers.grades import grade_order, in_grade_order
from uqcore.data.selection import selected, unknown_column
from uqcore.data.source import Source
from uqcore.data.splits import fold_count, subsample, with_output_roles, with_roles
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.imports import features as import_features
from uqcore.pipeline.imports import outputs as import_outputs
from uqcore.pipeline.imports.outputs_study import study_of
from uqcore.pipeline.imports.thumbnails import store_thumbnails, with_picture_hashes
from uqcore.pipeline.saving import (
    readable_studies,
    refuse_unless_replacing,
    save,
    stored_study,
    study_lock,
    with_first_views,
)
from uqcore.pipeline.training.assembly import source_of
from uqcore.pipeline.training.fit import fit_study
from uqcore.pipeline.training.near_duplicates import with_near_duplicates
from uqcore.pipeline.training.preparation import (
    fingerprint,
    report_cases,
    request_hash,
    with_name_and_modality,
)
from uqcore.store.cache import StudyFile, file_name
from uqcore.store.study_file import read_study


class Import(NamedTuple):
    """A table as read. Each case has its role, its `row` and a hash of its `numbers`."""

    source: Source
    described: DescribedRows
    logits: pd.DataFrame | None
    context: RunContext
    """With the study's name, and the settings of any data set that it joins."""


def import_table(table: NumberTable, context: RunContext) -> StudyFile:
    """The table's study."""
    source, described, logits, context = read_import(table, context)
    report_cases(source, context)
    [backbone] = context.config.backbones
    with study_lock(source.name, backbone, context):
        return _update_study(table, source, described, logits, context)


def read_import(table: NumberTable, context: RunContext) -> Import:
    """Reads and checks the table, and stores nothing."""
    config, kind = context.config, context.config.outputs
    of_outputs = bool(kind or config.output_column)
    if config.has_module or config.preprocess is not None or config.keep_head:
        raise UserError("A module, preprocess= and --keep-head are for images, not for a table.")
    if config.answer_per or config.pooling:
        raise UserError(
            "--answer-per and --pooling join images, slides or feature files, and not a table's "
            "rows. Give the table one row for each case, and drop them."
        )
    if config.weights or len(config.backbones) > 1:
        raise UserError(
            "An imported table is one model's work, and no network is run on it. Give no "
            "--weights, and one --backbone at most, as the name of its study."
        )
    dataset = table.stem if config.name is None else config.name.strip()
    backbone = (
        "".join(config.backbones).strip() or f"imported-{'outputs' if of_outputs else 'features'}"
    )
    file_name(backbone)  # Refuses a name that the cache cannot hold.
    context = context.with_options(backbone=backbone, features=None if of_outputs else True)
    host = _host(dataset, backbone, context)
    if host and host.info.answer_per:
        raise UserError(
            f"'{dataset}' gives one answer per {host.info.answer_per}, and a table cannot join "
            "such a data set. Import it under another --name, with one row for each case."
        )
    context.reporter.progress(f"Reading {table.title}")
    options = for_readers(config.read_options)
    if host and host.info.task.multi_label and of_outputs:
        options = replace(options, findings=True)
    described = describe_rows(table, options, joins=host is not None)
    if of_outputs and not kind:
        kind = kind_of_outputs(table, described.numbers, described.rows.index.to_numpy())
        context = context.with_options(outputs=kind)
    written: tuple[str, ...] = ()
    if host:
        source, context = _joining(host, table, described, context)
    else:
        source = standalone_source(table, described)
        source, written = _alone(selected(source, options), config), source.classes
    logits = None
    if kind:
        source = import_outputs.unseen_cases(source, described, backbone, config.unseen)
        source, logits = import_outputs.read(source, table, described, written, kind)
    else:
        source = import_features.read(source, table, described.numbers, context)
    source = without_repeated_rows(source, table.title)
    if host:
        _require_every_case(source, table.title, bool(kind))
    else:
        source = with_near_duplicates(with_picture_hashes(source, context), context)
        source = (with_output_roles if kind else with_roles)(source, config.seed, config.folds)
    return Import(source, described, logits, context)


def _update_study(
    table: NumberTable,
    source: Source,
    described: DescribedRows,
    logits: pd.DataFrame | None,
    context: RunContext,
) -> StudyFile:
    config, [backbone] = context.config, context.config.backbones
    numbers = content_hash("".join(source.cases["numbers"]).encode())
    digest = content_hash(f"{config.outputs} {numbers} {request_hash(source, context)}".encode())
    stored = stored_study(source.name, backbone, context)
    unchanged = stored and stored.info.weights_hash == digest
    if stored and not unchanged:
        same_cases = stored.info.fingerprint == fingerprint(source, context)
        difference = "other numbers or columns" if same_cases else "other cases or settings"
        refuse_unless_replacing(stored, difference, context)
    store_thumbnails(source, context)
    if stored and unchanged and not config.refit:
        context.reporter.note(f"{source.name} with {backbone} is up to date.")
        return with_first_views(stored, context)
    if logits is not None:
        features = Features(backbone, "", weights_hash=digest, mode="fp64")
        return save(study_of(source, logits, features, context), context)
    key, shards = import_features.store(source, table, described.numbers, context)
    features = Features(backbone, key, shards, weights_hash=digest)
    return save(fit_study(source, features, context), context)


def _host(dataset: str, study: str, context: RunContext) -> StudyFile | None:
    """The study whose cases an import takes: the latest made from images, if there is one."""
    stored = readable_studies(dataset, context)
    others = [file for file in stored if file.backbone != study or file.info.request]
    return max(others, key=lambda f: (bool(f.info.request), f.info.created), default=None)


def _alone(source: Source, config: RunConfig) -> Source:
    """The table's rows as a data set of their own."""
    source = with_name_and_modality(source, config)
    if config.order:
        source = in_grade_order(source, config.order)
    source = replace(source, cases=source.cases.assign(row=source.cases.index))
    return subsample(source, config.limit, config.seed)


def _joining(
    host: StudyFile, table: NumberTable, described: DescribedRows, context: RunContext
) -> tuple[Source, RunContext]:
    """The host's cases and settings. A case that the table lacks has row 0."""
    info, source, title = host.info, source_of(read_study(host.path)), table.title
    config = context.config
    differing = {
        "--limit": config.limit,
        "--patient-pattern": config.patient_pattern,
        "--seed": config.seed not in (0, info.seed),
        "--folds": config.folds not in (None, info.folds),
        "--per-image": config.per_image and not info.per_image,
        "--group-duplicates": config.group_duplicates and not info.groups_duplicates,
        "--order": config.order and grade_order(info.classes, config.order) != info.classes,
    }
    if flags := [flag for flag, differs in differing.items() if differs]:
        raise UserError(
            f"{title} joins '{source.name}' and takes its cases and settings. Drop "
            f"{listing(flags)}, or choose another --name."
        )
    applied = {step.rule for step in described.steps}
    if pending := [c for c in map(Condition.parse, config.where) if c.text not in applied]:
        raise unknown_column(pending[0], title, list(described.columns.columns))
    rows = matched_rows(table, described, source)
    cases = source.cases.join(rows.rename("row")).fillna({"row": 0}).astype({"row": int})
    parts = "folds" if info.cross_validated else "roles"
    notes = [f"{title} joins '{source.name}', and takes its labels, patients and {parts}."]
    notes += [step.note for step in described.steps]
    if extra := len(described.rows) - len(rows):
        notes.append(f"{extra} rows of {title} name no case of '{source.name}', and are not used.")
    context = replace(context, command=context.recorded_command)
    return replace(source, cases=cases, notes=tuple(notes)), context.with_settings_of(info)


def without_repeated_rows(source: Source, title: str) -> Source:
    """Repeated rows count once, unless their numbers differ."""
    cases = source.cases.drop_duplicates(["image", "numbers"])
    clashes: pd.DataFrame = cases[cases.duplicated("image", keep=False)]
    if not clashes.empty:
        image = clashes["image"].iloc[0]
        rows = clashes["row"][clashes["image"] == image]
        raise UserError(
            f"Rows {listing(sorted(rows))} of {title} give {image} different numbers. Keep one."
        )
    return replace(source, cases=cases)


def _require_every_case(source: Source, title: str, outputs: bool) -> None:
    """Refuses a table that lacks cases. Outputs may lack the training cases, and all of `tune`."""
    cases = source.cases
    absent, tune = cases["numbers"] == "", cases["role"] == "tune"
    if outputs:
        absent &= (cases["role"] != "train") & ~(tune & bool(absent[tune].all()))
    elif not (fold_count(cases) or (cases["role"] == "train").any()):
        raise UserError(
            f"'{source.name}' was made from a model's outputs, and has no training cases for "
            "features. Choose another --name, and join the outputs to that."
        )
    if absent.any():
        lacking = cases[absent]
        raise UserError(
            f"{title} lacks {len(lacking)} cases of '{source.name}' (roles: "
            f"{listing(sorted(set(lacking['role'])))}): {listing(lacking['image'], 5)}. Studies "
            "are compared on the same cases, so add them, or choose another --name."
        )
