"""Studies like a clinic's: findings, subgroups, a validation, and names as long as real ones."""

from functools import cache

import pandas as pd

import uqcore
from tests.data.chest import write_chest
from tests.pipeline.builders import CLASSES, labelled_folder, run_baseline
from tests.pipeline.hospitals import hospital

DIAGNOSES = (
    "High-grade intraepithelial neoplasia with suspected invasion",
    "Moderately differentiated adenocarcinoma, not otherwise specified",
    "Sessile serrated lesion without dysplasia",
)
SCANNERS = ("Hamamatsu NanoZoomer S360 (main laboratory)", "Leica Aperio GT 450 DX (day unit)")
SITE = "St. Bartholomew's University Teaching Hospital, North Wing"
VALIDATION = f"biopsies at {SITE}"


@cache
def clinic_cache(base):
    """A cache with 'biopsies', its validation at `SITE`, and 'chestmnist' with its findings."""
    home = base / "clinic"
    biopsies = labelled_folder(home / "biopsies", patients=300)
    table = pd.read_csv(biopsies / "labels.csv")
    table["label"] = table["label"].map(dict(zip(CLASSES, DIAGNOSES, strict=True)))
    table["scanner"] = table.pop("site").map({"north": SCANNERS[0], "south": SCANNERS[1]})
    table.to_csv(biopsies / "labels.csv", index=False)
    run_baseline(biopsies, home / "cache", name="biopsies")
    away = hospital(home / SITE, names=DIAGNOSES)
    uqcore.validate("biopsies", away, cache=home / "cache", progress=False)
    write_chest(home / "chestmnist.npz")
    run_baseline(home / "chestmnist.npz", home / "cache", name="chestmnist")
    return home / "cache"
