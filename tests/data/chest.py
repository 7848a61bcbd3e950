"""A generated file in ChestMNIST's shape: each finding brightens a square of its own."""

import numpy as np


def write_chest(path, counts=(300, 80, 240)):
    rng, arrays = np.random.default_rng(0), {}
    for split, count in zip(("train", "val", "test"), counts, strict=True):
        marks = rng.random((count, 14)) < np.linspace(0.14, 0.01, 14)
        squares = np.pad(marks, ((0, 0), (0, 2))).reshape(count, 4, 4)
        light = 30 * squares + rng.normal(100, 14, squares.shape)
        pixels = np.kron(light, np.ones((7, 7))) + rng.normal(0, 5, (count, 28, 28))
        arrays[f"{split}_images"] = pixels.clip(0, 255).astype(np.uint8)
        arrays[f"{split}_labels"] = marks.astype(np.uint8)
    np.savez_compressed(path, **arrays)
    return arrays
