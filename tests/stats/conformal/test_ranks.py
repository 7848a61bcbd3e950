import numpy as np
import pytest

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
