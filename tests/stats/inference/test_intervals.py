import numpy as np
import pytest
from scipy import stats

from uqcore.stats.inference.intervals import chance_range, mean_estimate, share_estimate
from uqcore.stats.metrics.classification import confidence_bins
from uqcore.stats.metrics.reliability import reliability


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_shares_get_wilsons_interval(hits):
    found = share_estimate(np.array(hits / 20), 20)
    expected = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected)


def test_means_get_students_interval():
    sizes = np.random.default_rng(0).integers(5, size=(12, 1)).astype(float)
    found = mean_estimate(sizes, 4)
    expected = stats.ttest_1samp(sizes, 0).confidence_interval()
    np.testing.assert_allclose([found.low, found.high], expected)


@pytest.mark.parametrize(("n", "m"), [(50, 50), (200, 40), (30, 300), (5, 20)])
@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.4])
def test_simulated_coverage_lands_in_the_chance_range(n, m, alpha):
    rng = np.random.default_rng(0)
    ranked = np.c_[np.sort(rng.random((4000, n))), np.ones(4000)]
    threshold = ranked[:, [int(np.ceil((n + 1) * (1 - alpha))) - 1]]
    coverage = (rng.random((4000, m)) <= threshold).mean(axis=1)
    found = chance_range(np.array([alpha]), n, m)
    assert found.value[0] == pytest.approx(coverage.mean(), abs=0.01)
    assert ((found.low <= coverage) & (coverage <= found.high)).mean() > 0.94
    width = np.ptp(np.quantile(coverage, [0.025, 0.975]))
    assert found.high[0] - found.low[0] < 1.1 * width + 2 / m


@pytest.mark.parametrize("n", [30, 500])
def test_the_ece_floor_is_what_a_calibrated_model_scores(n):
    rng = np.random.default_rng(0)
    confidence = np.append(rng.uniform(0.3, 1, n - 1), 1)
    correct = rng.random((3000, n)) < confidence
    in_bin = confidence_bins(confidence)[:, None] == np.arange(15)
    ece = abs((correct - confidence) @ in_bin).sum(axis=1) / n
    floor = reliability(confidence, correct[0], np.arange(n)).ece_floor
    assert floor == pytest.approx(ece.mean(), rel=0.03)


def test_reliability_counts_images_and_patients_in_each_bin():
    confidence, correct = np.array([0.95, 0.5, 0.97, 0.99]), np.array([True, False, True, False])
    found = reliability(confidence, correct, np.array([0, 0, 0, 1]))
    assert (found.images.tolist(), found.units.tolist()) == ([1, 3], [1, 2])
    np.testing.assert_allclose(found.confidence, [0.5, 0.97])
    np.testing.assert_allclose(found.accuracy.value, [0, 2 / 3])
