"""A generated data set in IDRiD's layout, and stand-ins for the papers' backbones."""

from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

from uqcore.backbones.catalogue import BACKBONES, BASELINE

GRADE_COLOURS = 100 + 30 * np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]])


def idrid_folder(folder, images_per_split=200):
    """The grade shows in an image's colour, and hardly in its brightness."""
    rng = np.random.default_rng(0)
    (folder / "2. Groundtruths").mkdir(parents=True)
    for letter, split in (("a.", "Training"), ("b.", "Testing")):
        (images := folder / f"1. Original Images/{letter} {split} Set").mkdir(parents=True)
        grades = {f"IDRiD_{k:03d}": k % 5 for k in range(images_per_split)}
        for name, grade in grades.items():
            colour = rng.normal(GRADE_COLOURS[grade], 6) + rng.normal(0, 12)
            pixels = rng.normal(colour, 10, (16, 16, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(images / f"{name}.jpg")
        table = pd.DataFrame(grades.items(), columns=["Image name", "Retinopathy grade"])
        sheet = f"2. Groundtruths/{letter} IDRiD_Disease Grading_{split} Labels.csv"
        table.to_csv(folder / sheet, index=False)
    return folder


def stand_in_backbones(monkeypatch):
    """A fundus model that sees colour and was pre-trained on IDRiD, and a general one in grey."""
    baseline = BACKBONES[BASELINE]
    grey = replace(baseline.preprocessing, grey=True)
    for name, differences in {
        "retfound-mae": {"domain": "fundus", "has_seen": ("idrid",)},
        "dinov2-large": {"domain": "general", "preprocessing": grey},
    }.items():
        record = replace(baseline, name=name, million_parameters=303, **differences)
        monkeypatch.setitem(BACKBONES, name, record)
