"""`uqcore datasets`."""

from uqcore.cli import options
from uqcore.cli.text.output import print_table
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.store.cache import Cache


def datasets(cache: options.CacheFolder = None) -> None:
    """List the published data sets that `run` knows by name."""
    folder = Cache.at(cache).downloads
    rows = []
    for record in DATASETS.values():
        access = "Downloaded." if record.is_downloaded(folder) else record.access
        kind = " findings" if record.task.multi_label else " grades" * record.task.ordered
        rows.append(
            [
                record.name,
                record.title,
                record.modality,
                f"{len(record.classes)}{kind}",
                record.licence,
                access,
            ]
        )
    print_table(["name", "data set", "modality", "classes", "licence", "access"], rows)
