"""`uqcore backbones` and `uqcore datasets`."""

from uqcore.backbones.catalogue import BACKBONES
from uqcore.cli import options
from uqcore.cli.output import print_table
from uqcore.data.named import DATASETS
from uqcore.store.cache import Cache


def backbones(cache: options.CacheFolder = None) -> None:
    """List the backbones that `run --backbone` takes."""
    used = [file.backbone for file in Cache.at(cache).files()]
    print_table(
        ["name", "model", "parameters", "trained on", "licence", "access", "weights", "studies"],
        [
            [
                record.name,
                record.title,
                "?" if record.million_parameters is None else f"{record.million_parameters:g} M",
                record.trained_on,
                record.licence,
                record.access,
                (record.hub or "-") + " (never run on them)" * (not record.ran_on_real_weights),
                used.count(record.name),
            ]
            for record in BACKBONES.values()
        ],
    )


def datasets(cache: options.CacheFolder = None) -> None:
    """List the published data sets that `run` knows by name."""
    folder = Cache.at(cache).downloads
    rows = []
    for record in DATASETS.values():
        present = [(folder / download.name).exists() for download in record.downloads]
        access = "Downloaded." if present and all(present) else record.access
        rows.append(
            [
                record.name,
                record.title,
                record.modality,
                len(record.classes),
                record.licence,
                access,
            ]
        )
    print_table(["name", "data set", "modality", "classes", "licence", "access"], rows)
