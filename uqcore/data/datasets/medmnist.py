"""MedMNIST's two-dimensional sets. Class names are in the order of the label codes."""

from uqcore.data.datasets.fundus import DR_GRADES
from uqcore.data.datasets.histology import CRC_TISSUES
from uqcore.data.datasets.layouts import NpzFile
from uqcore.data.datasets.record import Dataset, from_zenodo
from uqcore.tasks import CLASSES_TASK, FINDINGS_TASK, GRADES_TASK, Task

_SIDES = (28, 64, 128, 224)
_ZENODO_RECORD = 10519652
_ORGANS = (
    "Bladder",
    "Left femur",
    "Right femur",
    "Heart",
    "Left kidney",
    "Right kidney",
    "Liver",
    "Left lung",
    "Right lung",
    "Pancreas",
    "Spleen",
)


def _at_every_size(
    title: str,
    subject: str,
    modality: str,
    classes: tuple[str, ...],
    md5s: tuple[str, ...],
    licence: str = "CC BY 4.0",
    task: Task = CLASSES_TASK,
) -> list[Dataset]:
    names = [title.lower() + ("" if side == 28 else f"_{side}") for side in _SIDES]
    return [
        Dataset(
            name=name,
            title=f"{title}: {subject}, {side} px",
            modality=modality,
            classes=classes,
            task=task,
            licence=licence,
            citation="Yang et al., MedMNIST v2, Scientific Data 10:41, 2023.",
            layout=NpzFile(f"{name}.npz", task.multi_label),
            downloads=(from_zenodo(_ZENODO_RECORD, f"{name}.npz", md5),),
        )
        for name, side, md5 in zip(names, _SIDES, md5s, strict=True)
    ]


MEDMNIST = (
    *_at_every_size(
        "PathMNIST",
        "colorectal histology",
        "histology",
        classes=tuple(CRC_TISSUES.values()),
        md5s=(
            "a8b06965200029087d5bd730944a56c1",
            "55aa9c1e0525abe5a6b9d8343a507616",
            "ac42d08fb904d92c244187169d1fd1d9",
            "2c51a510bcdc9cf8ddb2af93af1eadec",
        ),
    ),
    *_at_every_size(
        "ChestMNIST",
        "findings in chest X-rays",
        "chest-xray",
        classes=(
            "Atelectasis",
            "Cardiomegaly",
            "Effusion",
            "Infiltration",
            "Mass",
            "Nodule",
            "Pneumonia",
            "Pneumothorax",
            "Consolidation",
            "Edema",
            "Emphysema",
            "Fibrosis",
            "Pleural thickening",
            "Hernia",
        ),
        md5s=(
            "02c8a6516a18b556561a56cbdd36c4a8",
            "9de6cd0b934ebb5b7426cfba5efbae16",
            "db107e5590b27930b62dbaf558aebee3",
            "45bd33e6f06c3e8cdb481c74a89152aa",
        ),
        task=FINDINGS_TASK,
    ),
    *_at_every_size(
        "DermaMNIST",
        "skin lesions",
        "dermoscopy",
        classes=(
            "Actinic keratosis or intraepithelial carcinoma",
            "Basal cell carcinoma",
            "Benign keratosis",
            "Dermatofibroma",
            "Melanoma",
            "Melanocytic naevus",
            "Vascular lesion",
        ),
        md5s=(
            "0744692d530f8e62ec473284d019b0c7",
            "b70a2f5635c6199aeaa28c31d7202e1f",
            "2defd784463fa5243564e855ed717de1",
            "8974907d8e169bef5f5b96bc506ae45d",
        ),
        licence="CC BY-NC 4.0",
    ),
    *_at_every_size(
        "OCTMNIST",
        "retinal disease",
        "oct",
        classes=("Choroidal neovascularisation", "Diabetic macular oedema", "Drusen", "Normal"),
        md5s=(
            "c68d92d5b585d8d81f7112f81e2d0842",
            "e229e9440236b774d9f0dfef9d07bdaf",
            "0a97e76651ace45c5d943ee3f65b63ae",
            "abc493b6d529d5de7569faaef2773ba3",
        ),
    ),
    *_at_every_size(
        "PneumoniaMNIST",
        "pneumonia in children",
        "chest-xray",
        classes=("Normal", "Pneumonia"),
        md5s=(
            "28209eda62fecd6e6a2d98b1501bb15f",
            "8f4eceb4ccffa70c672198ea285246c6",
            "05b46931834c231683c68f40c47b2971",
            "d6a3c71de1b945ea11211b03746c1fe1",
        ),
    ),
    *_at_every_size(
        "RetinaMNIST",
        "diabetic retinopathy grades",
        "fundus",
        classes=DR_GRADES,
        md5s=(
            "bd4c0672f1bba3e3a89f0e4e876791e4",
            "afda852cc34dcda56f86ad2b2457dbcc",
            "e48e916a24454daf90583d4e6efb1a18",
            "eae7e3b6f3fcbda4ae613ebdcbe35348",
        ),
        task=GRADES_TASK,
    ),
    *_at_every_size(
        "BreastMNIST",
        "breast tumours",
        "ultrasound",
        classes=("Malignant", "Normal or benign"),
        md5s=(
            "750601b1f35ba3300ea97c75c52ff8f6",
            "742edef2a1fd1524b2efff4bd7ba9364",
            "363e4b3f8d712e9b5de15470a2aaadf1",
            "b56378a6eefa9fed602bb16d192d4c8b",
        ),
    ),
    *_at_every_size(
        "BloodMNIST",
        "blood cells",
        "microscopy",
        classes=(
            "Basophil",
            "Eosinophil",
            "Erythroblast",
            "Immature granulocyte",
            "Lymphocyte",
            "Monocyte",
            "Neutrophil",
            "Platelet",
        ),
        md5s=(
            "7053d0359d879ad8a5505303e11de1dc",
            "2b94928a2ae4916078ca51e05b6b800b",
            "adace1e0ed228fccda1f39692059dd4c",
            "b718ff6835fcbdb22ba9eacccd7b2601",
        ),
    ),
    *_at_every_size(
        "TissueMNIST",
        "kidney cortex cells",
        "microscopy",
        classes=(
            "Collecting duct or connecting tubule",
            "Distal convoluted tubule",
            "Glomerular endothelium",
            "Interstitial endothelium",
            "Leukocyte",
            "Podocyte",
            "Proximal tubule",
            "Thick ascending limb",
        ),
        md5s=(
            "ebe78ee8b05294063de985d821c1c34b",
            "123ece2eba09d0aa5d698fda57103344",
            "61b955355d7425a89687b06cca3ce0c2",
            "b077128c4a949f0a4eb01517f9037b9c",
        ),
    ),
    *_at_every_size(
        "OrganAMNIST",
        "organs in axial slices",
        "ct",
        classes=_ORGANS,
        md5s=(
            "68e3f8846a6bd62f0c9bf841c0d9eacc",
            "2dcccc29b88e6da5a01161ef20cda288",
            "eeae80d0a227a8d099027e1b3cfd3b60",
            "50747347e05c87dd3aaf92c49f9f3170",
        ),
    ),
    *_at_every_size(
        "OrganCMNIST",
        "organs in coronal slices",
        "ct",
        classes=_ORGANS,
        md5s=(
            "b9ceb9546e10131b32923c5bbeaea2b1",
            "3ce34a8724ea6f548e6db4744d03b6a9",
            "773c1f009daa3fe5d9a2a201b2a7ed94",
            "050f5e875dc056f6768abf94ec9995d1",
        ),
    ),
    *_at_every_size(
        "OrganSMNIST",
        "organs in sagittal slices",
        "ct",
        classes=_ORGANS,
        md5s=(
            "9ab87b696fb54e2a387ebe992d6ed5f1",
            "53a6d115339d874c25e309a994ff46d3",
            "ded0c5fa01a95dc4978b956f613e9b8e",
            "b354719e553fbbb2513d5533f52a4cb1",
        ),
    ),
)
