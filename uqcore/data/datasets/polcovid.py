"""POLCOVID, whose file names hold the hospital, the patient and the class."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pandas as pd

from uqcore.data.datasets.layouts import folder_splits, in_folders, source_of_rows, stem_of
from uqcore.data.datasets.record import Dataset
from uqcore.data.images.discovery import visible_entries
from uqcore.data.readers.labels_table import read_splits
from uqcore.data.source import Source
from uqcore.data.tables.sheets import SHEET_SUFFIXES, read_sheet
from uqcore.errors import UserError
from uqcore.notices import Notice

_NAME = re.compile(r"Anonymous_(\d+)_(\d+)_0([123])(?!\d)")
_CROP = re.compile(r"crop|preprocess|lung|\.tiff?$", re.IGNORECASE)
_HEADINGS = {"filename", "set"}
_CROPS_ONLY = Notice("crops-only", "Only POLCOVID's lung crops were found, so those are used")
_NO_METADATA = Notice(
    "no-published-split", "POLCOVID's metadata table was not found, so its split is not used"
)


def _kind(image: str) -> str:
    if not _NAME.match(stem_of(image)):
        return "other picture"
    return "mask" if "mask" in image.casefold() else "crop" if _CROP.search(image) else "original"


class PolcovidLayout:
    """Recognises and reads POLCOVID: the originals, else the lung crops, which share names."""

    def matches(self, path: Path, images: list[str]) -> bool:
        named = all(_NAME.match(stem_of(image)) for image in in_folders(images))
        return named and any(_kind(image) != "mask" for image in images)

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        kind = "original" if "original" in map(_kind, images) else "crop"
        kept = pd.Series([image for image in images if _kind(image) == kind])
        parts = kept.map(stem_of).str.extract(_NAME)
        rows = pd.DataFrame(
            {
                "image": kept,
                "label": [classes[int(code) - 1] for code in parts[2]],
                "patient": parts[0] + "_" + parts[1],  # Each hospital counts from 1.
                "split": folder_splits(kept.tolist()),
                "hospital": parts[0],
            }
        )
        warnings = [_CROPS_ONLY] if kind == "crop" else []
        if metadata := _metadata(path, kept.tolist()):
            title, table = metadata
            table = table.assign(split=read_splits(table["set"], title, "set"))
            listed = table.set_index(table["filename"].map(_key))
            listed = listed[~listed.index.duplicated()]
            listed = listed.reindex(kept.map(_key)).set_index(rows.index)
            rows = rows.assign(**listed.filter(["split", "quality"]))[listed["split"].notna()]
            if rows.empty:
                raise UserError(f"{title} lists none of these images. Move it out of the folder.")
            if bad := int((listed.filter(["quality"]) == "Bad").to_numpy().sum()):
                summary = f"{title} marks {bad} of the images as bad"
                warnings.append(Notice("marked-bad", summary, "They are kept."))
        else:
            warnings.append(_NO_METADATA)

        def skip_reason(image: str) -> str:
            return "not in the metadata" if _kind(image) == kind else f"POLCOVID {_kind(image)}"

        return source_of_rows(path, images, rows, classes, skip_reason).warn(*warnings)


def _key(name: str) -> str:
    match = _NAME.search(name)
    return match[0] if match else name


def _metadata(path: Path, images: list[str]) -> tuple[str, pd.DataFrame] | None:
    """The name and cells of the metadata table, in a folder above the images or beside them."""
    above = {path / folder for image in images for folder in PurePosixPath(image).parents}
    for folder in sorted(above | {entry for entry in visible_entries(path) if entry.is_dir()}):
        for sheet in visible_entries(folder):
            if sheet.suffix.lower() in SHEET_SUFFIXES:
                with suppress(UserError):
                    table = read_sheet(sheet, _HEADINGS.__contains__)
                    if set(table.columns) >= _HEADINGS:
                        return sheet.name, table
    return None


POLCOVID = Dataset(
    name="polcovid",
    title="POLCOVID: chest X-rays from 15 Polish hospitals",
    modality="chest-xray",
    classes=("Normal", "Pneumonia", "COVID-19"),
    licence="CC BY",
    citation="Suwalska et al., POLCOVID, Scientific Data, doi:10.1038/s41597-023-02229-5, 2023.",
    layout=PolcovidLayout(),
    access="Get syn50877085 from Synapse (login): the original images and the metadata.",
    caveat=Notice(
        "known-shortcut",
        "Two of POLCOVID's 15 hospitals give two thirds of its normal images, so a model may learn "
        "the hospital",
    ),
)
