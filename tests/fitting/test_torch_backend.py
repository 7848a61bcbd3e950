"""The searches and the audit's probe under torch, beside NumPy and independent oracles."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from uqcore.fitting.torch_backend import torch_backend
from uqcore.stats.audit import ridge
from uqcore.stats.audit.duplicates import copy_sets
from uqcore.stats.audit.shortcuts import unit_folds
from uqcore.stats.backend import NUMPY
from uqcore.stats.ood.neighbours import nearest, unit_length

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=["numpy", *DEVICES, *(f"{name} rounding" for name in DEVICES)])
def backend(request):
    """With "rounding", the user has let products of float32 drop digits: TF32, or bfloat16."""
    name, _, rounding = request.param.partition(" ")
    if name == "numpy":
        yield NUMPY
        return
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = bool(rounding)
    with torch.autocast("cpu", torch.bfloat16, enabled=request.param == "cpu rounding"):
        yield torch_backend(torch.device(name))
    torch.backends.cuda.matmul.allow_tf32 = before


@pytest.mark.parametrize("device", DEVICES)
def test_float64_is_taken_only_where_float32_is_rounded(device):
    def kind():
        return torch_backend(torch.device(device)).put_floats(np.ones(1)).dtype

    assert kind() == torch.float32
    with torch.autocast(device, torch.bfloat16):
        assert kind() == torch.float64


@pytest.mark.parametrize("in_groups", [False, True])
def test_neighbours_equal_scikit_learn(backend, in_groups):
    rng = np.random.default_rng(0)
    train, new = (rng.normal(1, size=(rows, 64)).astype(np.float32) for rows in (300, 1100))
    groups = rng.integers(3, size=300), rng.integers(3, size=1100)
    references = unit_length(train)
    references.flags.writeable = False  # As those of a stored study are.
    rows, distances = nearest(references, new, groups if in_groups else None, backend)
    for group in range(3):
        others, own = np.flatnonzero((groups[0] != group) | (not in_groups)), groups[1] == group
        oracle = NearestNeighbors(metric="cosine").fit(train[others].astype(float))
        expected, found = oracle.kneighbors(new[own].astype(float))
        assert (rows[own] == others[found]).mean() > 0.999  # Two may tie in float32.
        np.testing.assert_allclose(distances[own], expected[:, -1], atol=1e-6)


@pytest.mark.parametrize(("cases", "width"), [(400, 32), (60, 128)])
def test_out_of_fold_scores_equal_scikit_learn(backend, cases, width):
    rng, units = np.random.default_rng(0), np.arange(cases) // 2
    features = rng.normal(3, rng.uniform(0.1, 5, width), (cases, width)).astype(np.float32)
    targets, before = features[:, :3] + rng.normal(size=(cases, 3)), features.copy()
    scores = ridge.out_of_fold_scores(features, targets, units, 0, backend)
    standard = (features - features.mean(axis=0, dtype=float)) / features.std(axis=0, dtype=float)
    for fold in unit_folds(units, 0):
        oracle = Ridge(alpha=width).fit(standard[~fold], targets[~fold])
        np.testing.assert_allclose(scores[fold], standard[fold] @ oracle.coef_.T, atol=5e-5)
    assert np.array_equal(features, before)


def test_copies_are_the_pairs_that_correlate(backend):
    rng = np.random.default_rng(0)
    grey = rng.normal(120, 30, (300, 32, 32))
    # Noise that leaves correlations on both sides of the bar.
    grey[200:] = (
        grey[:100] + rng.normal(size=(100, 32, 32)) * np.linspace(1, 1.6, 100)[:, None, None]
    )
    pictures = grey.round().clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=3)
    expected = np.corrcoef(pictures[..., 0].reshape(300, -1)) > 0.999
    assert 20 < expected[200:, :100].sum() < 80
    sets = copy_sets(pictures, np.arange(300), backend)
    assert np.array_equal(sets[:, None] == sets, expected)
