import numpy as np
import pytest
from scipy.stats import beta

from tests.stats.builders import calibrated, simulated, unit_mean
from uqcore import UserError, plan
from uqcore.stats.arrays import log_softmax
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.inference.subgroup_gaps import breakdown
from uqcore.stats.metrics.reliability import equal_count_ece

ALPHAS = np.array([0.1])


def trial(seed, apart=False, harder=0.0, rows=1200):
    logits, labels = simulated(seed, rows, signal=2.5)
    sites = (
        np.random.default_rng([seed, 1]).choice(4, rows // 2, p=[0.5, 0.3, 0.15, 0.05]).repeat(2)
    )
    truth, units = np.eye(4, dtype=bool)[labels], np.arange(rows) // 2
    logits -= harder * truth * (sites == 1)[:, None]
    cases, test = ScoredCases(-log_softmax(logits), truth, units, sites * apart), units % 2 == 0
    p = Guarantee().p_values(cases.take(~test), cases.scores[test], cases.subgroups[test])
    own = np.bincount(sites[~test], minlength=5) // 2 if apart else None
    given = p, truth[test], units[test], sites[test]
    return given, breakdown(*given, 5, ALPHAS, own)


def test_figures_are_means_over_each_subgroups_units():
    (p, truth, units, sites), found = trial(0)
    for site in range(5):  # The last has no case.
        rows = sites == site
        expected = [unit_mean(own[rows], units[rows]) for own in (p[truth] > 0.1, (p > 0.1).sum(1))]
        figures = [found.coverage.value[site, 0], found.set_size.value[site, 0]]
        assert figures == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("apart", [False, True])
def test_chance_gaps_are_rarely_flagged(apart):
    found = (trial(seed, apart)[1] for seed in range(150))
    assert np.mean([own.coverage_gap.any() or own.size_gap.any() for own in found]) <= 0.06


def test_a_real_gap_is_flagged():
    found = trial(0, harder=2.2, rows=4000)[1]
    assert (found.coverage_gap[1, 0], found.size_gap[1, 0]) == (-1, 1)


def test_the_planned_range_is_where_simulated_calibration_sets_land():
    found = plan(0.1, precision=0.05)
    scores = np.sort(np.random.default_rng(0).random((4000, found.patients)), axis=1)
    true_coverage = scores[:, -(-9 * (found.patients + 1) // 10) - 1]
    assert np.quantile(true_coverage, [0.025, 0.975]) == pytest.approx(
        [found.low, found.high], abs=0.004
    )

    def fits(n):
        low, high = beta(n + 1 - (n + 1) // 10, (n + 1) // 10).interval(0.95)
        return low >= 0.85 and high <= 0.95

    assert not fits(found.patients - 1)
    assert all(map(fits, range(found.patients, found.patients + 40)))
    assert plan(0.1, patients=8).low == 1
    with pytest.raises(UserError, match="±3 points"):
        plan(precision=3)


def test_equal_count_ece_equals_sorting_into_fifteen_parts():
    logits, labels = calibrated(0, 600)
    confidence, correct = (
        np.exp(log_softmax(2 * logits)).max(axis=1),
        logits.argmax(axis=1) == labels,
    )
    parts = np.split((correct - confidence)[np.argsort(confidence)], 15)
    value, low, high = equal_count_ece(confidence, correct, np.arange(600), 0)
    assert value == pytest.approx(np.mean([abs(part.mean()) for part in parts]))
    assert low < value < high
