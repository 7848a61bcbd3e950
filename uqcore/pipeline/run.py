"""`uqcore.run`: from a source to its stored studies."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed
from pathlib import Path

from uqcore.backbones.catalogue import BACKBONES, DEFAULT_BACKBONE
from uqcore.backbones.lookup import backbones_named
from uqcore.data.inputs import table_to_import
from uqcore.data.readers.dispatch import ReadOptions
from uqcore.data.tables.columns import ColumnFlags
from uqcore.errors import UserError
from uqcore.pipeline.config import Settings
from uqcore.pipeline.embedding.cluster import check_cluster
from uqcore.pipeline.external.held_out_sites import column_and_site, hold_out
from uqcore.pipeline.external.transfer import warn_of_stale_validations
from uqcore.pipeline.imports.import_table import Import, import_table
from uqcore.pipeline.reporter import Reporter, Terminal
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.open_source import open_source
from uqcore.store.cache import Cache
from uqcore.study import Study

FilePath = str | os.PathLike[str]


def run(
    source: FilePath,
    *,
    name: str | None = None,
    modality: str | None = None,
    labels: FilePath | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    patient_column: str | None = None,
    split_column: str | None = None,
    order: Sequence[str] = (),
    per_image: bool = False,
    backbone: str | Sequence[str] = (),
    weights: FilePath | None = None,
    features: bool | None = None,
    outputs: str | None = None,
    unseen: bool = False,
    test_on: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    replace: bool = False,
    refit: bool = False,
    cache: FilePath | None = None,
    progress: bool | Reporter = True,
) -> list[Study]:
    """Embeds, fits and stores a study for each backbone. The arguments are `uqcore run`'s flags.

    With `test_on`, what is returned is the validation of each held-out site.
    """
    names = list(dict.fromkeys([backbone] if isinstance(backbone, str) else backbone))
    flags = {
        "name": name,
        "modality": modality,
        "labels": labels,
        "image-column": image_column,
        "label-column": label_column,
        "patient-column": patient_column,
        "split-column": split_column,
        "order": ",".join(order),
        "per-image": per_image,
        "weights": weights,
        "images": features is False,
        "outputs": outputs,
        "unseen": unseen,
        "limit": limit,
        "seed": seed,
        "precision": precision if precision != "auto" else None,
    }
    settings = Settings(
        Cache.at(cache),
        reporter_for(progress),
        per_image=per_image,
        limit=limit,
        seed=seed,
        device=device,
        precision=precision,
        replace=replace,
        command=command_line(["run", os.fspath(source)], flags),
        ray=ray,
        refit=refit,
    )
    if ray is not None:  # Hashing a million images comes before the first use.
        check_cluster(ray)
    columns = ColumnFlags(image_column, label_column, patient_column, split_column)
    options = ReadOptions(Path(labels) if labels else None, columns, tuple(order))
    with settings.reporter:
        table, decision = table_to_import(
            Path(os.path.expanduser(source)),
            options,
            features=features,
            outputs=outputs,
            names_a_network=bool(weights) or any(map(_is_a_network, names)),
            joins=bool(name and settings.cache.files(name.strip())),
        )
        if decision:
            settings.reporter.note(decision)
        if table is None:
            written = names or [DEFAULT_BACKBONE]
            backbones = backbones_named(written, weights)
            opened = open_source(source, settings, options, name, modality)
            if test_on is not None:  # A wrong column should not wait for the model.
                column_and_site(test_on, list(opened.columns.columns))
            spellings = {own.name: word for own, word in zip(backbones, written, strict=False)}
            files = DatasetRun(opened, settings, unseen, spellings).under_each(backbones)
        else:
            if weights or len(names) > 1:
                raise UserError(
                    "An imported table is one model's work, and no network is run on it. Give no "
                    "--weights, and one --backbone at most, as the name of its study."
                )
            command = settings.command + " --features" * (not outputs)
            asked = Import(table, options, outputs, unseen, name, modality, *names)
            files = [import_table(asked, changed(settings, command=command))]
        studies = [Study(settings.cache, file) for file in files]
        if test_on is not None:
            studies = [site for study in studies for site in _sites(study, test_on, settings)]
        if refit or replace:
            warn_of_stale_validations(files, settings)
        return studies


def _sites(study: Study, test_on: str, settings: Settings) -> list[Study]:
    flags = {"backbone": study.backbone, "test-on": test_on}
    command = command_line(["validate", study.dataset], flags)
    return hold_out(study, test_on, changed(settings, command=command))


def _is_a_network(name: str) -> bool:
    return name in BACKBONES or name.startswith("timm:") or name.endswith(".toml")


def reporter_for(progress: bool | Reporter) -> Reporter:
    return progress if isinstance(progress, Reporter) else Terminal() if progress else Reporter()


def command_line(words: Sequence[str], flags: Mapping[str, object]) -> str:
    given = ["uqcore", *words]
    for flag, value in flags.items():
        if value:
            given += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    return shlex.join(given)
