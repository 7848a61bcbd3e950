"""Generated hospitals. Away from home the classes are fainter, so the model is sure and wrong."""

import numpy as np
import pandas as pd
from PIL import Image

from tests.pipeline.builders import CLASSES


def hospital(folder, patients=240, names=CLASSES, prefix="q", seed=1):
    """Like `labelled_folder`, file names included, but with fainter classes and less grain."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir(parents=True)
    for patient in range(patients):
        label = patient % len(names)
        for _ in range(1 + patient % 2):
            colour = rng.normal(90 + 4 * np.eye(3)[label], 22)
            pixels = rng.normal(colour, 20, (16, 16, 3)).clip(0, 255).astype(np.uint8)
            name = f"{len(rows):04d}.png"
            Image.fromarray(pixels).save(folder / name)
            rows.append((name, names[label], f"{prefix}{patient}"))
    table = pd.DataFrame(rows, columns=["image", "label", "patient"])
    table.to_csv(folder / "labels.csv", index=False)
    return folder
