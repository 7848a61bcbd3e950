"""Layouts that several published data sets share."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import pandas as pd

from uqcore.data.folders import place_in_folders
from uqcore.data.npz import read_npz
from uqcore.data.source import Files, Source, labelled_source


@dataclass(frozen=True)
class NpzFile:
    """A file in MedMNIST's layout, known by its name."""

    name: str

    def matches(self, path: Path, images: list[str]) -> bool:
        return path.name.casefold() == self.name and path.is_file()

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        return read_npz(path, classes)


@dataclass(frozen=True)
class ClassFolders:
    """One folder for each class, in the order of the record's classes, at any depth."""

    folders: tuple[str, ...]

    def matches(self, path: Path, images: list[str]) -> bool:
        return {_folder_of(image) for image in images} - {""} == set(self.folders)

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        names = dict(zip(self.folders, classes, strict=True))
        inside = [image for image in images if _folder_of(image)]
        rows = pd.DataFrame({"image": inside, "label": [names[_folder_of(i)] for i in inside]})
        splits = place_in_folders(inside)["split"]
        rows["split"] = splits if (splits != "").all() else ""
        skipped = {image: "not in a class folder" for image in images if not _folder_of(image)}
        source = labelled_source(path.name, rows, Files(path), classes=classes)
        return replace(source, skipped=skipped)


def _folder_of(image: str) -> str:
    return PurePosixPath(image).parent.name
