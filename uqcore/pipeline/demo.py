"""The first-run demo: a few hundred images of each modality under two backbones."""

from dataclasses import replace
from pathlib import Path

from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.backbones.record import Backbone
from uqcore.backbones.weights import find_model
from uqcore.data.folders import visible_entries
from uqcore.data.source import Source
from uqcore.data.synthetic import STYLES, synthetic_source
from uqcore.errors import UserError
from uqcore.pipeline.reading import open_source
from uqcore.pipeline.settings import Settings
from uqcore.pipeline.studies import DatasetRun
from uqcore.store.atomic import CannotWrite

IMAGES = 600
PREFIX = "demo-"
DEMO_BACKBONES = ("dinov2-small", "resnet50")
DOWNLOADS = {
    "fundus": "retinamnist_224",
    "chest-xray": "pneumoniamnist_224",
    "histology": "kather2016",
}


def build_demo(settings: Settings, data: Path | None = None, offline: bool = False) -> None:
    """Every set gets its first backbone before any gets its second, so each appears early."""
    settings = replace(settings, limit=settings.limit or IMAGES, replace=True)
    first, *others = _backbones(settings, offline)
    runs = []
    for place in _local_sets(data) if data else list(DOWNLOADS):
        try:
            source = open_source(place, settings) if data else _fetched(str(place), settings, offline)
            run = DatasetRun(replace(source, name=PREFIX + source.name), settings)
            run.under(first)
            runs.append(run)
        except CannotWrite:
            raise
        except UserError as error:
            settings.reporter.warn(f"Passed over {Path(place).name}. {error}")
    if not runs:
        raise UserError("No data set could be read. The warnings above say why.")
    for run in runs:
        run.under_each(others)


def _backbones(settings: Settings, offline: bool) -> list[Backbone]:
    found = []
    for name in DEMO_BACKBONES:
        settings.reporter.progress(f"Finding the weights of {name}")
        try:
            found.append(find_model(BACKBONES[name], download=not offline).backbone)
        except UserError as error:
            settings.reporter.warn(f"{error} The demo uses {BASELINE} in its place.")
    return found if len(found) == len(DEMO_BACKBONES) else [*found, BACKBONES[BASELINE]]


def _fetched(modality: str, settings: Settings, offline: bool) -> Source:
    assert modality in STYLES
    why = "--offline was given, so nothing is downloaded."
    if not offline:
        try:
            return open_source(DOWNLOADS[modality], settings)
        except UserError as error:
            why = str(error)
    settings.reporter.warn(f"{why} Using generated {modality} images, marked as synthetic.")
    return synthetic_source(modality, settings.limit or IMAGES)


def _local_sets(folder: Path) -> list[Path]:
    """Each folder inside, or each .npz file of a folder that holds nothing else."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    found = []
    for entry in visible_entries(folder):
        inside = visible_entries(entry) if entry.is_dir() else [entry]
        if inside and all(path.suffix == ".npz" for path in inside):
            found += inside
        elif entry.is_dir():
            found.append(entry)
    return found
