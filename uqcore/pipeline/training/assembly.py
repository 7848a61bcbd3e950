"""Putting a study together from its source and its fitted parts."""

import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd

from uqcore.data.checks import counts_by_role, data_warnings
from uqcore.data.modalities import OTHER
from uqcore.data.source import Source
from uqcore.data.units import has_patients, patient_count
from uqcore.notices import Notice, texts
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.preparation import fingerprint
from uqcore.stats.arrays import Bools
from uqcore.store.records import Head, Neighbours, Origin, StoredStudy, StudyInfo

_PACKAGES = ("uqcore", "torch", "timm", "numpy", "pillow", "duckdb")


def label_matrix(source: Source) -> Bools:
    """The labels as a (cases, classes) matrix."""
    labels = source.cases["labels"].tolist()
    truth = np.zeros((len(labels), len(source.classes)), dtype=bool)
    rows = np.repeat(np.arange(len(labels)), [len(case_labels) for case_labels in labels])
    truth[
        rows, np.array([label for case_labels in labels for label in case_labels], dtype=np.int64)
    ] = True
    return truth


def source_of(stored: StoredStudy) -> Source:
    """A stored study's cases, as a source whose images are not at hand."""
    info = stored.info
    labels = [tuple(np.flatnonzero(row).tolist()) for row in stored.truth]
    return Source(
        name=info.dataset,
        classes=info.classes,
        cases=stored.cases.assign(labels=pd.Series(labels, dtype=object)),
        columns=stored.columns,
        pixels=None,
        modality=info.modality,
        task=info.task,
        synthetic=info.synthetic,
        known_as=info.known_as,
        credit=info.credit,
        skipped=stored.skipped,
    )


def assemble(
    source: Source,
    features: Features,
    context: RunContext,
    *,
    heads: dict[str, Head],
    neighbours: Neighbours | None,
    tune_nll: dict[str, float],
    device: str,
    request: str = "",
    warnings: Sequence[Notice] = (),
    origin: Origin | None = None,
    site_roles: Mapping[str, Sequence[str]] | None = None,
) -> StoredStudy:
    """The study to store: the cases, the heads, and the record of how they were made."""
    cases, counts = source.cases, counts_by_role(source.cases, source.classes)
    keeps_head = bool(features.model and features.model.head_classes)
    notices = (
        *(Notice.of(note, "note") for note in source.notes),
        *features.notes,
        *source.notices,
        *data_warnings(cases, source.classes, context.config.per_image, site_roles, keeps_head),
        *warnings,
    )
    info = StudyInfo(
        dataset=source.name,
        backbone=features.backbone,
        modality=source.modality or OTHER,
        classes=source.classes,
        task=source.task,
        synthetic=source.synthetic,
        known_as=source.known_as,
        credit=source.credit,
        images=len(cases),
        patients=patient_count(cases) if has_patients(cases) else 0,
        per_image=context.config.per_image,
        official_split=cases["split"].nunique() > 1,
        has_pictures=bool(context.cache.thumbnails(source.name).files()),
        class_counts={role: counts[role].tolist() for role in counts.columns},
        skipped=len(source.skipped),
        notes=texts(notices, "note"),
        warnings=texts(notices),
        tune_nll=tune_nll,
        fingerprint=fingerprint(source, context),
        request=request,
        seed=context.config.seed,
        model=features.model,
        weights_hash=features.weights_hash,
        embedding_key=features.key,
        mode=features.mode,
        device=device,
        versions={"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        command=context.recorded_command,
        origin=origin or {},
        notices=notices,
        prerequisites=context.prerequisites,
        config=context.config.keywords(recorded_only=True),
    )
    columns = source.columns.reindex(cases.index).fillna("").reset_index(drop=True)
    return StoredStudy(
        info,
        cases.reset_index(drop=True),
        label_matrix(source),
        columns,
        source.skipped,
        heads,
        neighbours,
    )
