"""Published data sets. A new one is a record in `DATASETS`, with a layout that can read it."""

from uqcore.data.named.histology import KATHER_2016
from uqcore.data.named.medmnist import MEDMNIST
from uqcore.data.named.record import Dataset

__all__ = ["DATASETS", "Dataset"]

DATASETS: dict[str, Dataset] = {dataset.name: dataset for dataset in (*MEDMNIST, KATHER_2016)}
