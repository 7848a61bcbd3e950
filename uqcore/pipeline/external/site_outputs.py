"""A model's outputs at another site, in the classes of the study of its outputs at home."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from uqcore.data.images.decoding import content_hash
from uqcore.data.imports.cases import standalone_source
from uqcore.data.imports.column_roles import DescribedRows, describe_rows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.outputs import OutputColumns, match_columns
from uqcore.data.inputs import open_input
from uqcore.data.source import Source, class_key
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import ValidateConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.external.new_site import in_classes_of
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
) -> tuple[Source, pd.DataFrame]:
    """The site's hashed cases and their logits by case, from a table or a stored study."""
    info, name, mapping = home.info, str(config.source), config.map or {}
    if config.unlabelled:
        raise UserError(
            "--unlabelled looks for unfamiliar images, which outputs cannot show. Drop it, and "
            "give the site's labels."
        )
    if (path := Path(name).expanduser()).is_file():
        site, logits = _from_table(path, info, mapping, context)
    else:
        site, logits = _from_study(name, info, mapping, context)
    return _with_home_hashes(home, site, logits), logits


def _from_table(
    path: Path, info: StudyInfo, mapping: Mapping[str, str], context: RunContext
) -> tuple[Source, pd.DataFrame]:
    options, kind = context.config.read_options, context.config.outputs or ""
    table, _ = open_input(
        path, options, features=None, outputs=kind, names_a_network=False, joins=False
    )
    assert isinstance(table, NumberTable)
    described = describe_rows(table, options.flags, joins=False)
    site = in_classes_of(info, standalone_source(table, described), mapping)
    site = replace(site, cases=site.cases.assign(row=site.cases.index))
    site = outputs.without_train_rows(site, site.cases["split"] == "train")
    columns = _output_columns(table, described, info, mapping, kind)
    outputs.require_classes(info.dataset, replace(site, task=info.task), table, described, columns)
    site, logits = outputs.read_columns(site, table, described, columns, kind)
    site = without_repeated_rows(site, table.title)
    site = replace(site, cases=site.cases.assign(numbers=_salted(site.cases["numbers"])))
    return with_picture_hashes(site, context), logits


def _output_columns(
    table: NumberTable,
    described: DescribedRows,
    info: StudyInfo,
    mapping: Mapping[str, str],
    kind: str,
) -> OutputColumns:
    """Matched by the study's names of the classes, else by the site's, else by order."""
    at_site = {class_key(home_name): site_name for site_name, home_name in mapping.items()}
    site_names = [at_site.get(class_key(name), name) for name in info.classes]
    for names in (info.classes, site_names):
        with suppress(UserError):
            columns = match_columns(table, described.numbers, names, kind)
            if not columns.by_position:
                at_home = dict(zip(names, info.classes, strict=True))
                by_class = {at_home.get(n, n): column for n, column in columns.by_class.items()}
                return replace(columns, by_class=by_class)
    return match_columns(table, described.numbers, info.classes, kind)


def _from_study(
    name: str, info: StudyInfo, mapping: Mapping[str, str], context: RunContext
) -> tuple[Source, pd.DataFrame]:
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
    stored = read_study(files[0].path)
    logits, whole = _stored_logits(stored), source_of(stored)
    cases = whole.cases.loc[logits.index].drop(columns=["role", "group"]).sort_index()
    if not stored.info.has_pictures:
        cases["hash"] = _salted(cases["hash"])
    site = in_classes_of(info, replace(whole, cases=cases), mapping)
    renamed = {class_key(site_name): home_name for site_name, home_name in mapping.items()}
    logits.columns = pd.Index([class_key(renamed.get(class_key(n), n)) for n in whole.classes])
    if sorted(logits.columns) != sorted(map(class_key, info.classes)):
        raise UserError(
            f"'{name}' has outputs for {listing(whole.classes)}, and the study needs one for "
            f"each of {listing(info.classes)}. Give the outputs of the same model."
        )
    return site, logits[[class_key(name) for name in info.classes]]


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
