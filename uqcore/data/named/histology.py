"""Published sets of histology tiles."""

from uqcore.data.named.layouts import ClassFolders
from uqcore.data.named.record import Dataset, from_zenodo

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
