import numpy as np
import pytest
from scipy import stats

from uqcore.stats.arrays import distinct_rows
from uqcore.stats.inference.differences import holm, paired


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
    found = paired(np.array([1.5]), np.vstack([draws, [[np.nan], [np.inf]]]), units=8)
    law = stats.t(7, 1.5, draws.std(ddof=1) * np.sqrt(8 / 7))
    assert [found.low[0], found.high[0]] == pytest.approx(law.interval(0.95))
    assert found.p[0] == pytest.approx(2 * law.cdf(0))


@pytest.mark.parametrize("units", [6, 10, 20])
def test_a_mean_over_few_units_gets_students_test(units):
    gaps = 100 * np.random.default_rng(units).normal(size=(units, 50))
    # Draws with exactly the variance that endless resamples of the mean would have.
    spread = np.array([[-1], [0], [1]]) * gaps.std(axis=0) / np.sqrt(units)
    found = paired(gaps.mean(axis=0), spread, units)
    assert found.p == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)


def test_no_spread_is_no_difference_only_among_many_units():
    def within(units):
        return paired(np.array([0.0, np.inf]), np.array([[0.0, np.nan]] * 5), units).within(0.02)

    assert within(12).tolist() == [False, False]
    assert within(160).tolist() == within(np.inf).tolist() == [True, False]


@pytest.mark.parametrize("gap", [0.0, 0.01, 0.08])
def test_the_units_that_would_tell_are_about_right(gap):
    def measured(units):
        return paired(np.array([gap]), np.array([[-0.3], [0], [0.3]]) / np.sqrt(units), units)

    def tells(units):
        return measured(units).within(0.02)[0] or measured(units).p[0] <= 0.05 / 11

    [needed] = measured(30).units_to_resolve(0.02, tests=11)
    assert tells(1.15 * needed) and not tells(0.85 * needed)


@pytest.mark.parametrize("width", [2, 64, 70])
def test_distinct_rows_rebuild_the_matrix(width):
    marks = np.random.default_rng(0).random((200, width)) < 1 / width
    first, kinds = distinct_rows(marks)
    assert (marks[first][kinds] == marks).all()
    assert len(first) == len({row.tobytes() for row in marks})
