"""The first-run demo: a few hundred images of each modality under two networks and the baseline."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.backbones.loading.weights import find_model
from uqcore.data.images.discovery import visible_entries
from uqcore.data.readers.synthetic import synthetic_source
from uqcore.data.source import Source
from uqcore.data.splits import has_held_out_split, subsample, suggested_folds
from uqcore.errors import UserError
from uqcore.pipeline.audit_ahead import audit_ahead
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source
from uqcore.store.atomic import CannotWrite
from uqcore.study import Study

IMAGES = 600
PREFIX = "demo-"
DEMO_BACKBONES = ("dinov2-small", "resnet50")
DOWNLOADS = {
    "fundus": "retinamnist_224",
    "chest-xray": "pneumoniamnist_224",
    "histology": "kather2016",
}


def build_demo(context: RunContext, data: Path | None = None, offline: bool = False) -> None:
    """Stores the demo's studies. The baseline goes first: with no weights, it takes seconds."""
    context = context.with_options(limit=context.config.limit or IMAGES, replace=True)
    if data:
        sources = {path.name: partial(open_source, path, context) for path in _local_sets(data)}
    else:
        sources = {kind: partial(_fetched, kind, context, offline) for kind in DOWNLOADS}
    runs = []
    for place, read in sources.items():
        with _or_warn(f"Passed over {place}.", context):
            source = read()
            repeatable = context.with_options(
                source="" if data else source.known_as, folds=_folds(source, context)
            )
            run = DatasetRun(replace(source, name=PREFIX + source.name), repeatable)
            _store(run, BASELINE)
            runs.append(run)
    if not runs:
        raise UserError("No data set could be read. The warnings above say why.")
    for name in DEMO_BACKBONES:
        with _or_warn(f"The demo goes on without {name}.", context):
            context.reporter.progress(f"Finding the weights of {name}")
            find_model(BACKBONES[name], download=not offline)
            for run in runs:
                with _or_warn(f"No study of {run.source.name} with {name}.", context):
                    _store(run, name)


def _store(run: DatasetRun, backbone: str) -> None:
    file = run.run_backbone(BACKBONES[backbone])
    audit_ahead([Study(run.context.cache, file)], run.context.reporter, run.context.config.device)


def _folds(source: Source, context: RunContext) -> int | None:
    """The folds for the sample that the run will take. Its identical images are not yet known."""
    patients = subsample(source, context.config.limit, context.config.seed).cases["patient"]
    units = patients[patients != ""].nunique() + int((patients == "").sum())
    return suggested_folds(units, has_held_out_split(source))


@contextmanager
def _or_warn(consequence: str, context: RunContext) -> Iterator[None]:
    """Turns one part's failure into a warning, unless nothing can be stored."""
    try:
        yield
    except CannotWrite:
        raise
    except UserError as error:
        context.reporter.warn(f"{consequence} {error}")


def _fetched(modality: str, context: RunContext, offline: bool) -> Source:
    why = "--offline was given, so nothing is downloaded."
    if not offline:
        try:
            return open_source(DOWNLOADS[modality], context)
        except UserError as error:
            why = str(error)
    context.reporter.warn(f"{why} Using generated {modality} images, marked as synthetic.")
    return synthetic_source(modality, context.config.limit or IMAGES)


def _local_sets(folder: Path) -> list[Path]:
    """Each folder inside, or each .npz file of a folder that holds nothing else."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Check the path after --data.")
    sets = []
    for entry in visible_entries(folder):
        inside = visible_entries(entry) if entry.is_dir() else [entry]
        if inside and all(path.suffix == ".npz" for path in inside):
            sets += inside
        elif entry.is_dir():
            sets.append(entry)
    if not sets:
        raise UserError(
            f"{folder} holds no data sets. Give the folder that holds them, one folder each."
        )
    return sets
