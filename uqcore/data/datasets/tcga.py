"""TCGA Uniform Tumor: `<cancer type>/<scale>/<slide>/<tile>.jpg`."""

import re
from pathlib import Path

import pandas as pd

from uqcore.data.datasets.layouts import in_folders, source_of_rows
from uqcore.data.datasets.record import Dataset, from_zenodo
from uqcore.data.source import Source
from uqcore.notices import Notice

_FOLDERS = """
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
_NAMES = {key: key.replace("_", " ").capitalize().replace("b-cell", "B-cell") for key in _FOLDERS}
# A slide's barcode starts with the patient's, whose second part is the hospital.
_TILE = re.compile(
    r"(?:^|/)(?P<label>[^/]+)/(?P<scale>[0-5])/"
    r"(?P<patient>TCGA-(?P<hospital>\w\w)-\w{4})[^/]*/[^/]+$"
)


class TcgaTiles:
    """The tiles of any two or more cancer types, each of which is a download of its own."""

    def matches(self, path: Path, images: list[str]) -> bool:
        tiles = (_TILE.search(image) for image in in_folders(images))
        return bool(images) and all(tile and tile["label"] in _NAMES for tile in tiles)

    def read(self, path: Path, images: list[str], classes: tuple[str, ...]) -> Source:
        tiles = pd.Series(in_folders(images))
        rows = tiles.str.extract(_TILE).assign(image=tiles)
        rows["label"] = rows["label"].map(_NAMES)
        labels = set(rows["label"])
        present = tuple(name for name in classes if name in labels)
        source = source_of_rows(path, images, rows, present, lambda _: "not in a slide's folder")
        part = f"Only {len(present)} of TCGA Uniform Tumor's {len(classes)} cancer types are here"
        return source if present == classes else source.warn(Notice("some-classes", part))


TCGA_UT = Dataset(
    name="tcga-ut",
    title="TCGA Uniform Tumor: cancer types",
    modality="histology",
    classes=tuple(_NAMES.values()),
    licence="CC BY-NC-SA 4.0",
    citation="Komura and Ishikawa, Histology images from uniform tumor regions in TCGA whole "
    "slide images, Zenodo record 5889558.",
    layout=TcgaTiles(),
    access="Open. Downloaded on first use (1.6 million tiles in 32 ZIP files).",
    downloads=tuple(from_zenodo(5889558, f"{folder}.zip", None) for folder in _FOLDERS),
    caveat=Notice(
        "known-shortcut",
        "In TCGA the hospital goes with the cancer type, so a model may learn its stain",
    ),
)
