"""Published sets of histology tiles."""

from pathlib import Path

from uqcore.data.datasets.layouts import ClassFolders, folder_of, source_of_rows
from uqcore.data.datasets.record import Dataset, from_zenodo
from uqcore.data.source import Source

CRC_TISSUES = {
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
_ONE_PART = (
    "NCT-CRC's published split needs the folders NCT-CRC-HE-100K and CRC-VAL-HE-7K side by side. "
    "Without it, tiles of one slide may be on both sides, and the figures look too good."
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
    warnings=(
        "Kather 2016 can only be split by tile: it has ten slides, and one class lies on just two. "
        "Tiles of one slide are on both sides, so a new patient would fare worse than shown.",
    ),
)


class NctFolders(ClassFolders):
    """The 100K tiles train, and the 7K, from another centre, test."""

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        inside = [image for image in images if folder_of(image)]
        normalised = [image for image in inside if "NONORM" not in image]
        has_both = not all(map(_is_external, normalised))
        rows = self.rows(normalised if has_both else inside, classes)
        external = rows["image"].map(_is_external)
        if official := external.nunique() == 2:
            rows["split"] = external.map({True: "test", False: "train"})
        why = {True: "the same tiles without colour normalisation", False: "not in a class folder"}
        source = source_of_rows(path, images, rows, classes, lambda image: why["/" in image])
        return source if official else source.warn(_ONE_PART)


def _is_external(image: str) -> bool:
    return "CRC-VAL-HE-7K" in image


NCT_CRC = Dataset(
    name="nct-crc",
    title="NCT-CRC-HE-100K with CRC-VAL-HE-7K: colorectal tissue",
    modality="histology",
    classes=tuple(CRC_TISSUES.values()),
    licence="CC BY 4.0",
    citation="Kather, Halama and Marx, 100,000 histological images of human colorectal cancer "
    "and healthy tissue, Zenodo record 1214456, 2018.",
    layout=NctFolders(tuple(CRC_TISSUES)),
    access="Open. Downloaded on first use (12.5 GB).",
    downloads=(
        from_zenodo(1214456, "NCT-CRC-HE-100K.zip", "6fd702d11df6292bc054397ae038a464"),
        from_zenodo(1214456, "CRC-VAL-HE-7K.zip", "2fd1651b4f94ebd818ebf90ad2b6ce06"),
    ),
    warnings=("In NCT-CRC, colour and JPEG artefacts alone reveal much of the class.",),
)
