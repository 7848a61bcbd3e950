import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from uqcore.stats.neighbours import UNFAMILIAR_P, familiarity, nearest, unit_length


def cloud(seed, rows, centre=3):
    return (np.random.default_rng(seed).normal(size=(rows, 8)) + centre).astype(np.float32)


@pytest.mark.parametrize("references", [3, 100])
def test_neighbours_equal_scikit_learn(references):
    train, new = cloud(0, references, 0), cloud(1, 1100, 0)
    oracle = NearestNeighbors(n_neighbors=min(5, references), metric="cosine").fit(train)
    distances, rows = oracle.kneighbors(new)
    found_rows, found = nearest(unit_length(train), new)
    assert np.array_equal(found_rows, rows)
    np.testing.assert_allclose(found, distances[:, -1], atol=1e-6)


def test_strangers_are_flagged_and_few_others():
    train = unit_length(cloud(0, 300))
    pool, own, strange = (
        nearest(train, vectors)[1] for vectors in (cloud(1, 2000), cloud(2, 2000), cloud(3, 50, -1))
    )
    assert 0.01 < (familiarity(pool, np.arange(2000), own) <= UNFAMILIAR_P).mean() < 0.03
    assert (familiarity(pool, np.arange(2000), strange) <= UNFAMILIAR_P).all()


def test_fewer_than_49_units_cannot_check():
    pool, far = np.zeros(100), np.ones(1)
    assert familiarity(pool, np.arange(100) % 48, far) is None
    assert familiarity(pool, np.arange(100) % 49, far) == [UNFAMILIAR_P]
