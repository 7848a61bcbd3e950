"""Published sets of histology tiles."""

from pathlib import Path

import pandas as pd

from uqcore.data.datasets.layouts import ClassFolders
from uqcore.data.datasets.record import Dataset, from_zenodo
from uqcore.data.source import Source
from uqcore.notices import Notice

_CRC_TISSUES = {
    "ADI": "Adipose",
    "BACK": "Background",
    "DEB": "Debris",
    "LYM": "Lymphocytes",
    "MUC": "Mucus",
    "MUS": "Smooth muscle",
    "NORM": "Normal mucosa",
    "STR": "Stroma",
    "TUM": "Tumour",
}
_ONE_PART = Notice(
    "no-published-split",
    "NCT-CRC's published split needs the folders NCT-CRC-HE-100K and CRC-VAL-HE-7K side by side",
    "Without it, tiles of one slide may be on both sides, and the figures look too good.",
)
_KATHER_FOLDERS = {
    "01_TUMOR": "Tumour",
    "02_STROMA": "Simple stroma",
    "03_COMPLEX": "Complex stroma",
    "04_LYMPHO": "Immune cells",
    "05_DEBRIS": "Debris",
    "06_MUCOSA": "Normal mucosa",
    "07_ADIPOSE": "Adipose",
    "08_EMPTY": "Background",
}

KATHER_2016 = Dataset(
    name="kather2016",
    title="Kather 2016: colorectal cancer textures",
    modality="histology",
    classes=tuple(_KATHER_FOLDERS.values()),
    licence="CC BY 4.0",
    citation="Kather et al., Multi-class texture analysis in colorectal cancer histology, "
    "Scientific Reports 6:27988, 2016.",
    layout=ClassFolders(tuple(_KATHER_FOLDERS)),
    downloads=(
        from_zenodo(
            53169, "Kather_texture_2016_image_tiles_5000.zip", "0ddbebfc56344752028fda72602aaade"
        ),
    ),
    caveat=Notice(
        "split-by-tile",
        "Kather 2016 can only be split by tile: it has ten slides, and one class lies on just two",
        "Tiles of one slide are on both sides, so a new patient would fare worse than shown.",
    ),
)


class NctFolders(ClassFolders):
    """The 100K tiles train, and the 7K, from another centre, test."""

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        source = super().read(path, images, classes)
        has_both = source.cases["image"].map(_is_external).nunique() == 2
        return source if has_both else source.warn(_ONE_PART)

    def rows(self, images: list[str], classes: tuple[str, ...]) -> pd.DataFrame:
        normalised = [image for image in images if "NONORM" not in image]
        rows = super().rows(images if all(map(_is_external, normalised)) else normalised, classes)
        external = rows["image"].map(_is_external)
        if external.nunique() == 2:
            rows["split"] = external.map({True: "test", False: "train"})
        return rows


def _is_external(image: str) -> bool:
    return "CRC-VAL-HE-7K" in image


NCT_CRC = Dataset(
    name="nct-crc",
    title="NCT-CRC-HE-100K with CRC-VAL-HE-7K: colorectal tissue",
    modality="histology",
    classes=tuple(_CRC_TISSUES.values()),
    licence="CC BY 4.0",
    citation="Kather, Halama and Marx, 100,000 histological images of human colorectal cancer "
    "and healthy tissue, Zenodo record 1214456, 2018.",
    layout=NctFolders(tuple(_CRC_TISSUES), "the same tiles without colour normalisation"),
    access="Open. Downloaded on first use (12.5 GB).",
    downloads=(
        from_zenodo(1214456, "NCT-CRC-HE-100K.zip", "6fd702d11df6292bc054397ae038a464"),
        from_zenodo(1214456, "CRC-VAL-HE-7K.zip", "2fd1651b4f94ebd818ebf90ad2b6ce06"),
    ),
    caveat=Notice(
        "known-shortcut", "In NCT-CRC, colour and JPEG artefacts alone reveal much of the class"
    ),
)
