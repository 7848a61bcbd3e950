"""`uqcore datasets`."""

from uqcore.cli import options
from uqcore.cli.text.output import print_table
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.store.cache import Cache
from uqcore.tasks import CLASSES_TASK


def datasets(cache: options.CacheFolder = None) -> None:
    folder = Cache.at(cache).downloads
    rows = []
    for record in DATASETS.values():
        access = "Downloaded." if record.is_downloaded(folder) else record.access
        classes = str(len(record.classes))
        if record.task != CLASSES_TASK:
            classes += f" {record.task.name}"
        rows.append([record.name, record.title, record.modality, classes, record.licence, access])
    print_table(["name", "data set", "modality", "classes", "licence", "access"], rows)
