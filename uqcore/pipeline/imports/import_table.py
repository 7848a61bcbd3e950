"""A table of features or of a model's outputs becomes a study, alone or in a stored data set."""

from dataclasses import dataclass, replace

import pandas as pd

from uqcore.data.images.decoding import content_hash
from uqcore.data.imports.cases import matched_rows, standalone_source
from uqcore.data.imports.column_roles import DescribedRows, describe_rows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.readers.dispatch import ReadOptions
from uqcore.data.readers.grades import grade_order, in_grade_order
from uqcore.data.source import Source
from uqcore.data.splits import limited, with_output_roles, with_roles
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import Settings
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.imports import features as import_features
from uqcore.pipeline.imports import outputs as import_outputs
from uqcore.pipeline.imports.thumbnails import store_thumbnails, with_picture_hashes
from uqcore.pipeline.training.assembly import source_of
from uqcore.pipeline.training.dataset_run import (
    refuse_unless_replacing,
    save,
    stored_study,
    study_lock,
    whole_studies,
)
from uqcore.pipeline.training.fit import fit_study
from uqcore.pipeline.training.open_source import named
from uqcore.pipeline.training.preparation import announce, fingerprint, request
from uqcore.store.cache import StudyFile, file_name
from uqcore.store.study_file import read_study


@dataclass(frozen=True)
class Import:
    table: NumberTable
    options: ReadOptions
    outputs: str | None
    unseen: bool
    name: str | None
    modality: str | None
    backbone: str = ""

    @property
    def study(self) -> str:
        return self.backbone.strip() or f"imported-{'outputs' if self.outputs else 'features'}"


def import_table(asked: Import, settings: Settings) -> StudyFile:
    """Until the study is put together, each case has its `row` and the hash of its `numbers`."""
    table, reporter = asked.table, settings.reporter
    dataset = table.path.stem if asked.name is None else asked.name.strip()
    file_name(asked.study)
    host = _host(dataset, asked.study, settings)
    reporter.progress(f"Reading {table.title}")
    described = describe_rows(table, asked.options.flags, joins=host is not None)
    if host:
        source, settings = _joining(host, asked, described, settings)
    else:
        source = _alone(asked, described, settings)
    logits = None
    if asked.outputs:
        source = import_outputs.unseen_cases(source, described, asked.study, asked.unseen)
        source, logits = import_outputs.read(source, table, described, asked.outputs)
    else:
        source = import_features.read(source, table, described.numbers, settings)
    if not host:
        source = with_picture_hashes(_one_row_each(source, table.title), settings)
        source = (with_output_roles if asked.outputs else with_roles)(source, settings.seed)
    else:
        source = _complete(_one_row_each(source, table.title), table.title, bool(asked.outputs))
    announce(source, settings)
    with study_lock(dataset, asked.study, settings):
        return _brought_up_to_date(asked, source, described, logits, settings)


def _brought_up_to_date(
    asked: Import,
    source: Source,
    described: DescribedRows,
    logits: pd.DataFrame | None,
    settings: Settings,
) -> StudyFile:
    table, dataset, reporter = asked.table, source.name, settings.reporter
    numbers = content_hash("".join(source.cases["numbers"]).encode())
    digest = content_hash(f"{asked.outputs} {numbers} {request(source, settings)}".encode())
    stored = stored_study(dataset, asked.study, settings)
    unchanged = stored and stored.info.weights_hash == digest
    if stored and unchanged and not settings.refit:
        store_thumbnails(source, settings)
        reporter.note(f"{dataset} with {asked.study} is up to date.")
        return stored
    if stored and not unchanged:
        same_cases = stored.info.fingerprint == fingerprint(source, settings)
        difference = "other numbers or columns" if same_cases else "other cases or settings"
        refuse_unless_replacing(stored, difference, settings)
    store_thumbnails(source, settings)
    if logits is not None:
        features = Features(asked.study, "", weights_hash=digest, mode="fp64")
        return save(import_outputs.study_of(source, logits, features, settings), settings)
    key, shards = import_features.store(source, table, described.numbers, settings)
    features = Features(asked.study, key, shards, weights_hash=digest)
    return save(fit_study(source, features, settings), settings)


def _host(dataset: str, study: str, settings: Settings) -> StudyFile | None:
    """The study whose cases an import takes: the latest made from images, if there is one."""
    stored = whole_studies(dataset, settings)
    others = [file for file in stored if file.backbone != study or file.info.request]
    return max(others, key=lambda f: (bool(f.info.request), f.info.created), default=None)


def _alone(asked: Import, described: DescribedRows, settings: Settings) -> Source:
    source = named(standalone_source(asked.table, described), asked.name, asked.modality)
    if asked.options.order:
        source = in_grade_order(source, asked.options.order)
    source = replace(source, cases=source.cases.assign(row=source.cases.index))
    return limited(source, settings.limit, settings.seed)


def _joining(
    host: StudyFile, asked: Import, described: DescribedRows, settings: Settings
) -> tuple[Source, Settings]:
    """A case that the table lacks has row 0."""
    info, source, title = host.info, source_of(read_study(host.path)), asked.table.title
    order = asked.options.order
    differing = {
        "--limit": settings.limit,
        "--seed": settings.seed not in (0, info.seed),
        "--per-image": settings.per_image and not info.per_image,
        "--order": order and grade_order(info.classes, order) != info.classes,
    }
    if flags := [flag for flag, differs in differing.items() if differs]:
        raise UserError(
            f"{title} joins '{source.name}' and takes its cases and settings. Drop "
            f"{listing(flags)}, or choose another --name."
        )
    rows = matched_rows(asked.table, described, source)
    cases = source.cases.join(rows.rename("row")).fillna({"row": 0}).astype({"row": int})
    notes = [f"{title} joins '{source.name}', and takes its labels, patients and roles."]
    if extra := len(described.rows) - len(rows):
        notes.append(f"{extra} rows of {title} name no case of '{source.name}', and are not used.")
    source = replace(source, cases=cases, notes=tuple(notes))
    return source, replace(
        settings, seed=info.seed, per_image=info.per_image, prerequisites=info.commands
    )


def _one_row_each(source: Source, title: str) -> Source:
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


def _complete(source: Source, title: str, outputs: bool) -> Source:
    """Outputs need no training cases, and can do without tuning cases if they have none at all."""
    cases = source.cases
    absent, tune = cases["numbers"] == "", cases["role"] == "tune"
    if outputs:
        absent &= (cases["role"] != "train") & ~(tune & bool(absent[tune].all()))
    elif not (cases["role"] == "train").any():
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
    return source
