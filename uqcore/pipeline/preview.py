"""What a run would make of its source, found without reading an image or writing a file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from uqcore.backbones.lookup import choose_backbones
from uqcore.data.checks import data_warnings
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.source import Source
from uqcore.data.splits import ROLES, fold_count
from uqcore.data.steps import Step
from uqcore.errors import UserError, listing
from uqcore.notices import Notice, texts
from uqcore.nouns import CASE, IMAGE, Noun, file_noun
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.external.held_out_sites import column_and_site
from uqcore.pipeline.imports.feature_files import study_name
from uqcore.pipeline.imports.import_table import read_import
from uqcore.pipeline.options import FilePath
from uqcore.pipeline.run import names_features, opened_source
from uqcore.pipeline.training.assembly import label_matrix
from uqcore.pipeline.training.preparation import cases_with_roles, open_source, sampled_files
from uqcore.store.cache import file_name
from uqcore.study.subgroups import Subgroups

_SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Preview:
    """What was understood of a source. Identical and unreadable images are not yet known."""

    name: str
    task: str
    """The kind of label: `classes`, `grades` or `findings`."""
    imported: bool
    """Whether the cases are rows of features or outputs, and not images."""
    cases: int
    classes: Mapping[str, int]
    """The cases of each class, or with each finding."""
    without_finding: int
    uncertain: Mapping[str, int]
    """For each finding, the cases whose mark is ignored."""
    patients: int
    patients_from: str
    splits: Mapping[str, int]
    """The cases in each of the source's own splits."""
    roles: Mapping[str, int]
    """About how many cases each role gets. The run draws them from the images' contents."""
    columns: tuple[str, ...]
    """Those that make subgroups."""
    steps: tuple[Step, ...]
    skipped: Mapping[str, str] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    notices: tuple[Notice, ...] = field(repr=False)
    folds: tuple[int, ...] = ()
    """About how many cases each fold gets. Empty for a single split."""
    noun: Noun = IMAGE
    """What a case is called."""
    answer_per: str = ""
    """Where the cases are bags: the column that a bag's files share, or `slide`."""
    files: int = 0
    """How many files the bags hold. Zero where each case is one file."""
    file_noun: Noun = IMAGE

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices)

    @classmethod
    def of(cls, source: Source, config: RunConfig) -> Self:
        """The preview of what `planned_source` gave."""
        cases, marks = source.cases, label_matrix(source)
        present, unknown = marks > 0, marks < 0
        columns = source.columns.reindex(cases.index).fillna("")
        splits, roles = cases["split"].value_counts(), cases["role"].value_counts()
        keeps_head, said = bool(config.keep_head), {step.note for step in source.steps}
        checks = data_warnings(
            cases, source.classes, config.per_image, None, keeps_head, source.noun
        )
        notes = (*source.notes, *texts(source.notices, "note"))
        return cls(
            name=source.name,
            task=source.task.name,
            imported="numbers" in cases,
            cases=len(cases),
            classes=dict(zip(source.classes, present.sum(axis=0).tolist(), strict=True)),
            without_finding=int((~present.any(axis=1)).sum()),
            uncertain={
                name: count
                for name, count in zip(source.classes, unknown.sum(axis=0).tolist(), strict=True)
                if count
            },
            patients=len(set(cases["patient"]) - {""}),
            patients_from=_origin_of_patients(source.members or source, config),
            splits={split: int(splits[split]) for split in _SPLITS if split in splits},
            roles={role: int(roles[role]) for role in ROLES if role in roles},
            columns=tuple(Subgroups(columns, cases, present, source.classes).columns),
            steps=source.steps,
            skipped=source.skipped,
            notes=tuple(note for note in notes if note not in said),
            notices=tuple(n for n in (*source.notices, *checks) if n.severity == "warning"),
            folds=tuple(cases.groupby("fold").size().tolist()) if fold_count(cases) else (),
            noun=CASE if "numbers" in cases else source.noun,
            answer_per=source.answer_per,
            files=source.joined_files,
            file_noun=file_noun(source.tiled),
        )


def preview_run(config: RunConfig) -> Preview:
    """What `run_studies` would read. It raises the errors that the run would, up to that point."""
    context = RunContext.of(config)
    with context.reporter:
        source = planned_source(opened_source(context), context)
    preview = Preview.of(source, config)
    if preview.imported or not context.cache.files(source.name):
        return preview
    note = f"'{source.name}' is already in the cache. Other cases or settings need --replace."
    return replace(preview, notes=(*preview.notes, note))


def planned_source(opened: NumberTable | FilePath, context: RunContext) -> Source:
    """The cases with their roles, as if every image were readable and unlike the others."""
    context = context.with_options(dry_run=True)
    config = context.config
    if isinstance(opened, NumberTable):
        source = read_import(opened, context).source
    else:
        if not (any_name := names_features(opened, config)):
            _check_backbones(config)
        source = open_source(_at_hand(opened, context), context)
        if source.tiled == "features":
            study_name(source, context)
        elif any_name:
            _check_backbones(config)
        file_name(source.name)  # Refuses a name that the cache cannot hold.
        source = sampled_files(source, config)
        stand_ins = [content_hash(image.encode()) for image in source.cases["image"]]
        source = replace(source, cases=source.cases.assign(hash=stand_ins))
        source = cases_with_roles(source, config)
    if config.test_on is not None:
        column_and_site(config.test_on, list(source.columns.columns))
    return source


def _check_backbones(config: RunConfig) -> None:
    """Refuses an unknown name. A model of the user's own would take torch to check."""
    records = any(n.startswith("timm:") or n.lower().endswith(".toml") for n in config.backbones)
    if not (records or config.weights or config.has_module):
        choose_backbones(config.backbones, None, config.preprocess, config.keep_head)


def _at_hand(spec: FilePath, context: RunContext) -> FilePath:
    """The source, with a downloaded data set as its path, so that nothing is fetched."""
    dataset = DATASETS.get(os.fspath(spec).casefold())
    if not dataset or not dataset.downloads or os.path.exists(spec):
        return spec
    if path := dataset.stored_path(context.cache.downloads):
        return path
    summary = (
        f"{dataset.name} is not downloaded yet, and a dry run downloads nothing. It has "
        f"{dataset.task.terms.counted(len(dataset.classes))}: {listing(dataset.classes, 20)}"
    )
    remedy = "Drop --dry-run to download it, or give the path of a copy."
    raise UserError(Notice("not-downloaded", summary, remedy, option="dry_run"))


def _origin_of_patients(source: Source, config: RunConfig) -> str:
    patients = source.cases["patient"]
    if (patients == "").all():
        return ""
    if config.patient_pattern:
        return f"the pattern {config.patient_pattern} in the paths"
    if source.patients_from:
        return source.patients_from
    if source.known_as:
        return "the published layout"
    sample = patients.head(1000)
    for name, cells in source.columns.reindex(sample.index).fillna("").items():
        if (cells.str.strip().str.casefold() == sample.str.casefold()).mean() > 0.5:
            return f"the column '{name}'"
    return "the table"
