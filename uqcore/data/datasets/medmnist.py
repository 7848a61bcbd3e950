"""MedMNIST's sets, as medmnist.toml lists them, each at four sizes."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uqcore.data.datasets.record import Dataset, from_zenodo
from uqcore.data.readers.npz import read_npz
from uqcore.data.source import Source
from uqcore.tasks import CLASSES_TASK, TASKS

_SIDES = (28, 64, 128, 224)
_ZENODO_RECORD = 10519652


@dataclass(frozen=True)
class NpzFile:
    """A file in MedMNIST's layout, known by its name."""

    name: str
    has_findings: bool

    def matches(self, path: Path, images: list[str]) -> bool:
        return path.name.casefold() == self.name and path.is_file()

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        return read_npz(path, classes, self.has_findings)


def _datasets() -> Iterator[Dataset]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for title, entry in entries.items():
        task = TASKS[entry.get("task", CLASSES_TASK.name)]
        for side, md5 in zip(_SIDES, entry["md5"], strict=True):
            name = title.lower() if side == 28 else f"{title.lower()}_{side}"
            yield Dataset(
                name=name,
                title=f"{title}: {entry['subject']}, {side} px",
                modality=entry["modality"],
                classes=tuple(entry["classes"]),
                task=task,
                licence=entry.get("licence", "CC BY 4.0"),
                citation="Yang et al., MedMNIST v2, Scientific Data 10:41, 2023.",
                layout=NpzFile(f"{name}.npz", task.multi_label),
                downloads=(from_zenodo(_ZENODO_RECORD, f"{name}.npz", md5),),
            )


MEDMNIST = tuple(_datasets())
