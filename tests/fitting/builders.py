import numpy as np


def features(rows, width, classes, signal=0.6, seed=0):
    """Off-centre, with a steeply falling spectrum, as embeddings are."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    plain = rng.normal(size=(rows, width)) + signal * rng.normal(size=(classes, width))[labels]
    mixed = (plain / np.arange(1, width + 1) ** 0.7) @ rng.normal(size=(width, width))
    return (mixed + 3).astype(np.float32), labels
