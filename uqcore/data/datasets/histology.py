"""Published sets of histology tiles."""

import re
from pathlib import Path

import pandas as pd

from uqcore.data.datasets.layouts import ClassFolders, in_folders, source_of_rows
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
_NO_PUBLISHED_SPLIT = Notice(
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
_TCGA_FOLDERS = """
    Adrenocortical_carcinoma Bladder_Urothelial_Carcinoma Brain_Lower_Grade_Glioma
    Breast_invasive_carcinoma Cervical_squamous_cell_carcinoma_and_endocervical_adenocarcinoma
    Cholangiocarcinoma Colon_adenocarcinoma Esophageal_carcinoma Glioblastoma_multiforme
    Head_and_Neck_squamous_cell_carcinoma Kidney_Chromophobe Kidney_renal_clear_cell_carcinoma
    Kidney_renal_papillary_cell_carcinoma Liver_hepatocellular_carcinoma Lung_adenocarcinoma
    Lung_squamous_cell_carcinoma Lymphoid_Neoplasm_Diffuse_Large_B-cell_Lymphoma Mesothelioma
    Ovarian_serous_cystadenocarcinoma Pancreatic_adenocarcinoma Pheochromocytoma_and_Paraganglioma
    Prostate_adenocarcinoma Rectum_adenocarcinoma Sarcoma Skin_Cutaneous_Melanoma
    Stomach_adenocarcinoma Testicular_Germ_Cell_Tumors Thymoma Thyroid_carcinoma
    Uterine_Carcinosarcoma Uterine_Corpus_Endometrial_Carcinoma Uveal_Melanoma
""".split()  # noqa: SIM905 - one name a line would fill the screen
_TCGA_NAMES = {
    folder: folder.replace("_", " ").capitalize().replace("b-cell", "B-cell")
    for folder in _TCGA_FOLDERS
}
# A slide's barcode starts with the patient's, whose second part is the hospital.
_TCGA_TILE = re.compile(
    r"(?:^|/)(?P<label>[^/]+)/(?P<scale>[0-5])/"
    r"(?P<patient>TCGA-(?P<hospital>\w\w)-\w{4})[^/]*/[^/]+$"
)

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


class NctLayout(ClassFolders):
    """NCT-CRC's folders: the 100K tiles train, and the 7K, from another centre, test."""

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        source = super().read(path, images, classes)
        has_both = source.cases["image"].map(_is_external).nunique() == 2
        return source if has_both else source.warn(_NO_PUBLISHED_SPLIT)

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
    layout=NctLayout(tuple(_CRC_TISSUES), "the same tiles without colour normalisation"),
    access="Open. Downloaded on first use (12.5 GB).",
    downloads=(
        from_zenodo(1214456, "NCT-CRC-HE-100K.zip", "6fd702d11df6292bc054397ae038a464"),
        from_zenodo(1214456, "CRC-VAL-HE-7K.zip", "2fd1651b4f94ebd818ebf90ad2b6ce06"),
    ),
    caveat=Notice(
        "known-shortcut", "In NCT-CRC, colour and JPEG artefacts alone reveal much of the class"
    ),
)


class TcgaLayout:
    """`<cancer type>/<scale>/<slide>/<tile>.jpg`, for any two or more cancer types."""

    def matches(self, path: Path, images: list[str]) -> bool:
        tiles = (_TCGA_TILE.search(image) for image in in_folders(images))
        return bool(images) and all(tile and tile["label"] in _TCGA_NAMES for tile in tiles)

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        tiles = pd.Series(in_folders(images))
        rows = tiles.str.extract(_TCGA_TILE).assign(image=tiles)
        rows["label"] = rows["label"].map(_TCGA_NAMES)
        labels = set(rows["label"])
        present = tuple(name for name in classes if name in labels)
        source = source_of_rows(path, images, rows, present, lambda _: "not in a slide's folder")
        part = f"Only {len(present)} of TCGA Uniform Tumor's {len(classes)} cancer types are here"
        return source if present == classes else source.warn(Notice("some-classes", part))


TCGA_UT = Dataset(
    name="tcga-ut",
    title="TCGA Uniform Tumor: cancer types",
    modality="histology",
    classes=tuple(_TCGA_NAMES.values()),
    licence="CC BY-NC-SA 4.0",
    citation="Komura and Ishikawa, Histology images from uniform tumor regions in TCGA whole "
    "slide images, Zenodo record 5889558.",
    layout=TcgaLayout(),
    access="Open. Downloaded on first use (1.6 million tiles in 32 ZIP files).",
    downloads=tuple(from_zenodo(5889558, f"{folder}.zip", None) for folder in _TCGA_FOLDERS),
    caveat=Notice(
        "known-shortcut",
        "In TCGA the hospital goes with the cancer type, so a model may learn its stain",
    ),
)
