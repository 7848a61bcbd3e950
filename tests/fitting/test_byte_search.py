"""The search in 8 bits must give what float64 gives, or leave the vector to the plain search."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from uqcore.fitting import byte_search as module
from uqcore.fitting.byte_search import byte_search, has_byte_products
from uqcore.stats.backend import NUMPY
from uqcore.stats.ood.neighbours import nearest, unit_length

pytestmark = pytest.mark.skipif(not has_byte_products(), reason="This CPU has no VNNI")
REFERENCES, VECTORS, WIDTH = 1601, 300, 48


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    for name in ("MIN_REFERENCES", "MIN_WIDTH", "MIN_VECTORS"):
        monkeypatch.setattr(module, name, 0)


def embeddings(kind, rng):
    noise = rng.normal(size=(REFERENCES + VECTORS, WIDTH))
    clumps = rng.normal(size=(10, WIDTH))[rng.integers(10, size=len(noise))]
    return {
        "plain": noise,
        "off centre": 10 + noise,
        "heavy tails": rng.standard_t(2, noise.shape),
        "one loud feature": noise * np.append(8, np.ones(WIDTH - 1)),
        "close": clumps + noise / 4,
        "too close for 8 bits": clumps + noise / 100,
    }[kind].astype(np.float32)


@pytest.mark.parametrize("in_groups", [False, True])
@pytest.mark.parametrize(
    "kind",
    ["plain", "off centre", "heavy tails", "one loud feature", "close", "too close for 8 bits"],
)
def test_it_is_exact(kind, in_groups):
    rng = np.random.default_rng(0)
    vectors, references = np.split(embeddings(kind, rng), [VECTORS])
    references, vectors[0] = unit_length(references), 0
    cosines, groups = unit_length(vectors).astype(float) @ references.T.astype(float), None
    if in_groups:  # Group 0 leaves its vectors fewer references than a shortlist holds.
        groups = np.arange(REFERENCES) // 1550, rng.integers(8, size=VECTORS)
        cosines[groups[1][:, None] == groups[0]] = -2
    expected = -np.sort(-cosines)[:, :5]
    rows, distances = nearest(references, vectors, groups, replace(NUMPY, quick_search=byte_search))
    np.testing.assert_allclose(np.take_along_axis(cosines, rows, 1), expected, atol=1e-6, rtol=0)
    np.testing.assert_allclose(distances, 1 - expected[:, -1], atol=1e-6, rtol=0)
    assert (np.diff(np.sort(rows)) > 0).all()
    settled = ~np.isnan(byte_search(references, vectors, groups, 5)[1])
    assert (settled.mean() > 0.5) == (kind != "too close for 8 bits")


def test_a_program_may_have_made_float64_torchs_default(request):
    vectors, references = np.split(embeddings("plain", np.random.default_rng(0)), [VECTORS])
    search = unit_length(references), vectors, None, 5
    expected = byte_search(*search)[1]
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    np.testing.assert_array_equal(byte_search(*search)[1], expected)
