"""A model's outputs at another site, in the classes of the study of its outputs at home."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from uqcore.data.conditions import value_key
from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.cases import standalone_source
from uqcore.data.imports.column_roles import describe_rows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.output_columns import Naming, match_columns, naming_of, namings_before
from uqcore.data.inputs import open_input
from uqcore.data.patients.assignment import for_readers
from uqcore.data.selection import cases_chosen
from uqcore.data.source import Source
from uqcore.data.spelling import class_key
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import ValidateConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.external.site_classes import Site, in_classes_of
from uqcore.pipeline.imports import outputs
from uqcore.pipeline.imports.import_table import without_repeated_rows
from uqcore.pipeline.imports.thumbnails import with_picture_hashes
from uqcore.pipeline.training.assembly import source_of
from uqcore.store.records import POOL, StoredStudy, StudyInfo
from uqcore.store.study_file import read_study

_MAX_CHANCE_AGREEMENT = 0.9
"""Of the cases that two sites name alike, the share whose outputs may be equal by chance."""


def is_outputs_study(info: StudyInfo) -> bool:
    """Whether a study's heads read imported outputs: it has neither a model nor features."""
    return not (info.model or info.embedding_key)


def read_site_outputs(
    home: StoredStudy, config: ValidateConfig, context: RunContext
) -> tuple[Site, pd.DataFrame]:
    """The site's hashed cases and their logits by case, from a table or a stored study.

    The logits are for the study's classes before any merge, as its heads take them.
    """
    info, name = home.info, str(config.source)
    if config.unlabelled:
        raise UserError(
            "--unlabelled looks for unfamiliar images, which outputs cannot show. Drop it, and "
            "give the site's labels."
        )
    if home.heads["none"].linear.groups:
        raise UserError(
            f"'{info.dataset}' merges the outputs of '{info.origin['study']}'. Validate that "
            "study, with the same --map."
        )
    if (path := Path(name).expanduser()).is_file():
        site, logits = _from_table(path, info, config, context)
    else:
        site, logits = _from_study(name, info, config, context)
    return replace(site, source=_with_home_hashes(home, site.source, logits)), logits


def _from_table(
    path: Path, info: StudyInfo, config: ValidateConfig, context: RunContext
) -> tuple[Site, pd.DataFrame]:
    options, kind = for_readers(config.read_options), context.config.outputs or ""
    options = replace(options, findings=options.findings or info.task.multi_label)
    table, _ = open_input(
        path, options, features=None, outputs=kind, names_a_network=False, joins=False
    )
    assert isinstance(table, NumberTable)
    described = describe_rows(table, options, joins=False)
    source = cases_chosen(standalone_source(table, described), options.where)
    columns = match_columns(table, described, _namings(info, config), info.task, kind)
    # A rename may be for an output alone, of a class that the site has no case of.
    only_outputs = set(map(value_key, columns.naming)) - set(
        map(value_key, [*source.classes, *info.classes])
    )
    rename = {old: new for old, new in options.rename.items() if value_key(old) not in only_outputs}
    site = in_classes_of(info, source, config.map or {}, rename)
    source = replace(site.source, classes=info.classes, task=info.task)
    source = replace(source, cases=source.cases.assign(row=source.cases.index))
    source = outputs.without_train_rows(source, source.cases["split"] == "train")
    outputs.require_classes(info.dataset, source, table, described, columns)
    source, logits = outputs.read_columns(source, table, described, columns, kind)
    source = without_repeated_rows(source, table.title)
    cases = source.cases.assign(numbers=_salted(source.cases["numbers"]))
    source = replace(source, cases=cases, classes=site.source.classes)
    return replace(site, source=with_picture_hashes(source, context)), logits


def _namings(info: StudyInfo, config: ValidateConfig) -> list[Naming]:
    """The classes before `--rename`, then by the study's names, and then by the site's."""
    at_site = {class_key(ours): theirs for theirs, ours in (config.map or {}).items()}
    site_names = {at_site.get(class_key(name), name): name for name in info.classes}
    return [*namings_before(info.classes, _into_study(info, config.rename or {})), site_names]


def _into_study(info: StudyInfo, rename: Mapping[str, str]) -> dict[str, str]:
    """The renames that turn a name which the study lacks into one of its classes."""
    known = set(map(value_key, info.classes))
    pairs = rename.items()
    return {
        old: new for old, new in pairs if value_key(old) not in known and value_key(new) in known
    }


def _from_study(
    name: str, info: StudyInfo, config: ValidateConfig, context: RunContext
) -> tuple[Site, pd.DataFrame]:
    """The cases and outputs of a stored data set: those under this study's name, if of several."""
    files, _ = context.cache.readable(name)
    files = [file for file in files if is_outputs_study(file.info) and not file.info.borrows_heads]
    files = [file for file in files if file.backbone == info.backbone] or files
    if len(files) != 1:
        raise UserError(
            f"The study '{info.backbone}' was imported, so it has no model for new images, and "
            f"'{name}' is neither a file nor a stored study of that model's outputs. Give a table "
            "of its outputs at the new site."
        )
    stored, mapping, rename = read_study(files[0].path), config.map or {}, config.rename or {}
    logits, whole = _stored_logits(stored), source_of(stored)
    cases = whole.cases.loc[logits.index].drop(columns=["role", "group"]).sort_index()
    if not stored.info.has_pictures:
        cases["hash"] = _salted(cases["hash"])
    source = cases_chosen(replace(whole, cases=cases, steps=()), config.where)
    site = in_classes_of(info, source, mapping, rename)
    known = set(map(value_key, info.classes))
    pairs = {theirs: ours for theirs, ours in mapping.items() if value_key(ours) in known}
    pairs |= _into_study(info, rename)
    names = list(naming_of(whole.classes, info.classes, pairs).values())
    if sorted(names) != sorted(info.classes) or whole.task.link != info.task.link:
        raise UserError(
            f"'{name}' has outputs for {listing(whole.classes)}, and the study needs one for "
            f"each of {listing(info.classes)}. Give the outputs of the same model."
        )
    values = info.task.logits(logits.to_numpy()[:, [names.index(n) for n in info.classes]])
    return site, pd.DataFrame(values, logits.index)


def _stored_logits(stored: StoredStudy) -> pd.DataFrame:
    """The imported outputs as log-probabilities, by case."""
    head, roles = stored.heads["none"], stored.cases["role"]
    index = roles.index[roles == "tune"].append(roles.index[roles.isin(POOL)])
    return pd.DataFrame(
        np.vstack([head.tune_log_probabilities, head.log_probabilities]), index
    ).dropna()


def _with_home_hashes(home: StoredStudy, site: Source, logits: pd.DataFrame) -> Source:
    """The site, in which a case with a home case's name and outputs has that case's hash."""
    cases, home_logits = site.cases, _stored_logits(home)
    home_cases = home.cases.loc[home_logits.index]
    rows = pd.Index(home_cases["image"]).get_indexer(pd.Index(cases["image"]))
    values = home.info.task.log_probabilities(logits.loc[cases.index].to_numpy())
    same = (rows >= 0) & np.isclose(values, home_logits.to_numpy()[rows]).all(axis=1)
    # Two sites may number their rows alike, and a few rounded outputs then agree by chance.
    if same.sum() <= (rows >= 0).sum() * _MAX_CHANCE_AGREEMENT:
        return site
    hashes = np.where(same, home_cases["hash"].to_numpy()[rows], cases["hash"])
    return replace(site, cases=cases.assign(hash=hashes))


def _salted(hashes: "pd.Series[str]") -> "pd.Series[str]":
    """Hashes of rows that no other site shares, since equal outputs are not identical images."""
    salt = content_hash("".join(sorted(hashes)).encode())
    return hashes.map(lambda digest: content_hash(f"{salt} {digest}".encode()))
