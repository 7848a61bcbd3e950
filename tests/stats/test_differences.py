import numpy as np
import pytest
from scipy import stats

from uqcore.stats.arrays import distinct_rows
from uqcore.stats.differences import holm, paired


def slow_holm(p):
    tests = sorted((value, place) for place, value in enumerate(p) if not np.isnan(value))
    standing = set()
    for done, (value, place) in enumerate(tests):
        if value > 0.05 / (len(tests) - done):
            break
        standing.add(place)
    return [place in standing for place in range(len(p))]


def test_holm_equals_the_step_down_rule_in_every_column():
    p = np.random.default_rng(0).random((6, 300)) ** 3 / 5
    p[2, ::3] = np.nan
    assert holm(p).T.tolist() == [slow_holm(column) for column in p.T]


def test_a_difference_uses_the_spread_of_its_finite_resamples():
    draws = np.random.default_rng(0).normal(size=(40, 1))
    found = paired(np.array([1.5]), np.vstack([draws, [[np.nan], [np.inf]]]))
    law = stats.t(39, 1.5, draws.std(ddof=1))
    assert [found.low[0], found.high[0]] == pytest.approx(law.interval(0.95))
    assert found.p[0] == pytest.approx(2 * law.cdf(0))


def test_identical_figures_are_within_any_margin_and_undefined_ones_in_none():
    found = paired(np.array([0.0, np.inf]), np.array([[0.0, np.nan]] * 5))
    assert found.within(0.01).tolist() == [True, False]
    assert not holm([found.p]).any()


@pytest.mark.parametrize("width", [2, 64, 70])
def test_distinct_rows_rebuild_the_matrix(width):
    marks = np.random.default_rng(0).random((200, width)) < 1 / width
    first, kinds = distinct_rows(marks)
    assert (marks[first][kinds] == marks).all()
    assert len(first) == len({row.tobytes() for row in marks})
