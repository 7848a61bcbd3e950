"""`uqcore backbones`."""

from uqcore.backbones.catalogue import BACKBONES
from uqcore.cli import options
from uqcore.cli.output import print_table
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
