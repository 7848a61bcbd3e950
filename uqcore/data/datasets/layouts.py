"""Layouts that several published data sets share, and the parts that the others are made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import pandas as pd

from uqcore.data.readers.class_folders import NOT_IN_A_CLASS, place_in_folders
from uqcore.data.readers.labels_table import one_row_per_image
from uqcore.data.source import Files, Source, labelled_source
from uqcore.data.spelling import unify_spelling
from uqcore.data.tables.sheets import read_sheet
from uqcore.errors import UserError, listing

UNLABELLED = "the competition's test images have no labels"


@dataclass(frozen=True)
class ClassFolders:
    """One folder for each class, in the order of the record's classes, at any depth."""

    folders: tuple[str, ...]
    skip_reason: str = ""
    """Why an image in a class folder is not used, where a subclass's `rows` drops some."""

    def matches(self, path: Path, images: list[str]) -> bool:
        return only_in(images, *self.folders) and set(map(folder_of, images)) >= set(self.folders)

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        rows = self.rows([image for image in images if folder_of(image)], classes)
        return source_of_rows(path, images, rows, classes, self._reason)

    def rows(self, images: list[str], classes: tuple[str, ...]) -> pd.DataFrame:
        names = dict(zip(self.folders, classes, strict=True))
        labels = [names[folder_of(image)] for image in images]
        return pd.DataFrame({"image": images, "label": labels, "split": folder_splits(images)})

    def _reason(self, image: str) -> str:
        return self.skip_reason if "/" in image else NOT_IN_A_CLASS


def folder_of(image: str) -> str:
    return image.rpartition("/")[0].rpartition("/")[2]


def only_in(images: list[str], *folders: str) -> bool:
    """Whether no image lies in a folder of another name. It stops at the first that does."""
    return {"", *folders}.issuperset(map(folder_of, images))


def stem_of(image: str) -> str:
    return PurePosixPath(image).stem


def in_folders(images: list[str]) -> list[str]:
    """The images that lie in some folder, if any do. A stray beside them identifies nothing."""
    return [image for image in images if "/" in image] or images


def folder_splits(images: list[str]) -> list[str]:
    """The user's own split folders, if they hold every image."""
    splits: list[str] = place_in_folders(images)["split"].tolist()
    return splits if all(splits) else [""] * len(images)


def parents_of(images: list[str], folder: str) -> list[str]:
    """Each place that holds a folder of this name with images in it, the shallowest first."""
    folders = {image.rpartition("/")[0] for image in images if folder_of(image) == folder}
    return sorted(sorted(place.removesuffix(folder) for place in folders), key=len)


def published_table(path: Path, *needed: str) -> pd.DataFrame:
    """A table that comes with a data set, which must have the `needed` columns."""
    table = read_sheet(path, lambda cell: cell in needed)
    if missing := [name for name in needed if name not in table.columns]:
        raise UserError(
            f"{path.name} lacks the column '{missing[0]}' that the published file has. "
            "Fetch it again, or give your own table with --labels."
        )
    return table


def rows_from_class_numbers(
    table: pd.DataFrame,
    title: str,
    columns: tuple[str, str],
    folder: str,
    images: list[str],
    classes: tuple[str, ...],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows of a table of file stems and class numbers, and those whose image is missing."""
    stems, codes = table[columns[0]], pd.Series(unify_spelling(table[columns[1]]), table.index)
    labels = codes.map({str(code): name for code, name in enumerate(classes)})
    if (wrong := labels.isna() & (codes != "")).any():
        raise UserError(
            f"Rows {listing(table.index[wrong], 3)} of {title} have {listing(codes[wrong], 3)} in "
            f"'{columns[1]}', which runs from 0 to {len(classes) - 1}. Fetch the file again."
        )
    files = {stem_of(image): image for image in images if image.rpartition("/")[0] == folder}
    rows = pd.DataFrame({"image": stems.map(files), "label": labels, "patient": ""})
    absent = stems[rows["image"].isna() & (stems != "")]
    missing = {
        f"{folder}/{stem}": f"row {row} of {title} names no image in the folder"
        for row, stem in absent.items()
    }
    if (rows := rows.dropna()).empty:
        raise UserError(f"No row of {title} labels an image in {folder}. Unpack it all again.")
    return one_row_per_image(rows, title), missing


def source_of_rows(
    path: Path,
    images: Iterable[str],
    rows: pd.DataFrame,
    classes: tuple[str, ...],
    skip_reason: Callable[[str], str],
    missing: dict[str, str] | None = None,
) -> Source:
    """The source of these rows, with every other image skipped. Further columns are kept."""
    used = set(rows["image"])
    skipped = {image: skip_reason(image) for image in images if image not in used}
    extra = rows.drop(columns=["image", "label", "patient", "split"], errors="ignore").fillna("")
    source = labelled_source(path.name, rows, Files(path), classes=classes, columns=extra)
    return replace(source, skipped=skipped | (missing or {}))
