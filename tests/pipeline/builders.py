"""Small generated data sets, and ways to watch a run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import uqcore
from uqcore.pipeline.reporter import Reporter

CLASSES = ("=mild", "[red]severe[/red]", "sœur")
"""Names that a spreadsheet, a terminal library and an ASCII codec would each trip on."""
ROOT = Path(__file__).resolve().parents[2]


def labelled_folder(folder, patients=150):
    """Noisy colour tiles whose classes overlap. Patients give one to three images."""
    rng, rows = np.random.default_rng(0), []
    folder.mkdir(parents=True)
    for patient in range(patients):
        label = patient % len(CLASSES)
        for _ in range(rng.integers(1, 4)):
            colour = rng.normal(90 + 35 * np.eye(3)[label], 18)
            pixels = rng.normal(colour, 25, (16, 16, 3)).clip(0, 255).astype(np.uint8)
            name = f"{len(rows):04d}.png"
            Image.fromarray(pixels).save(folder / name)
            rows.append((name, CLASSES[label], f"p{patient}", "north" if patient % 2 else "south"))
    table = pd.DataFrame(rows, columns=["image", "label", "patient", "site"])
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def run_baseline(source, cache, **settings):
    settings = {"name": "tiles", "progress": False} | settings
    [study] = uqcore.run(source, backbone="pixel-baseline", cache=cache, **settings)
    return study


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


class Listener(Reporter):
    def __init__(self):
        self.notes, self.warnings, self.events = [], [], []

    def note(self, text):
        self.notes.append(text)

    def warn(self, text):
        self.warnings.append(text)

    def plan(self, source):
        self.events.append("plan")

    def progress(self, task, done=0, total=0):
        self.events.append(task.split()[0])
