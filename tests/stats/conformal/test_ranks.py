import numpy as np
import pytest

from uqcore.stats.arrays import unit_weights
from uqcore.stats.conformal.ranks import count_below


@pytest.mark.parametrize("scale", [0, 1e-310, 1e-13, 1, 1e17, 1e307])
@pytest.mark.parametrize("ends", [[], [-np.inf, np.inf]])
def test_it_equals_searchsorted(scale, ends):
    rng = np.random.default_rng(0)
    references = np.sort(
        np.append((scale < 1) * (scale > 1e-20) + scale * rng.normal(size=500).round(2), ends)
    )
    beside = [np.nextafter(references, end) for end in (-np.inf, np.inf)]
    pool = np.concatenate(
        [references, *beside, scale * rng.normal(size=3000), [np.nan, np.inf, -np.inf]]
    )
    values = rng.choice(pool, (20_000, 3))
    assert np.array_equal(count_below(references, values), np.searchsorted(references, values))


@pytest.mark.parametrize("reference", [0.1, -np.inf, np.inf, np.nan])
def test_one_reference_equals_searchsorted(reference):
    references, values = np.array([reference]), np.array([[0, 0.1, 0.2], [np.nan, np.inf, -np.inf]])
    assert np.array_equal(count_below(references, values), np.searchsorted(references, values))


@pytest.mark.parametrize("spread", [1, 3, 10**9, -1])
def test_units_are_coded_in_order_however_far_apart(spread):
    units = np.random.default_rng(0).integers(40, size=60) * spread
    codes, shares, count = unit_weights(units)
    distinct = sorted(set(units))
    assert (codes.tolist(), count) == ([distinct.index(unit) for unit in units], len(distinct))
    assert shares.tolist() == [1 / (units == unit).sum() for unit in units]
