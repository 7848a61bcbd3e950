"""Faults that have been reported in other conformal and calibration libraries."""

import numpy as np
import pytest
from scipy.special import log_softmax

from tests.stats.builders import calibrated, simulated
from uqcore.errors import UserError
from uqcore.stats.conformal.from_logits import p_values
from uqcore.stats.conformal.raps_tuning import PENALTIES, tune_raps
from uqcore.stats.conformal.tail_probability import tail_p, units_needed
from uqcore.stats.metrics.classification import BINS, confidence_bins
from uqcore.stats.metrics.evaluation import evaluate
from uqcore.stats.temperature import BOUNDS, fit_temperature

LOGITS, LABELS = simulated(0, 1000, 8, signal=2.5)
NEW, TRUTH = simulated(1, 1000, 8, signal=2.5)


def test_threshold_one_rank_too_high():
    percents = np.arange(1, 100)
    for n in range(1, 400):
        ranks = np.arange(1.0, n + 2)
        kept = (tail_p(ranks[:-1], np.arange(n), ranks[:, None]) > percents / 100).sum(axis=0)
        assert np.array_equal(kept, -(-(n + 1) * (100 - percents) // 100))


def test_rank_past_the_last_score_clamped_to_it():
    assert (p_values(LOGITS[:5], LABELS[:5], NEW) > 0.1).all()
    assert units_needed(0.1) == 9


def test_tiny_alpha_wraps_to_the_smallest_score():
    assert (p_values(LOGITS, LABELS, NEW) > 0.0005).all()


def test_empty_randomised_sets_padded_in_silence():
    sets = p_values(LOGITS, LABELS, NEW, method="raps") > 0.5
    assert (sets.sum(axis=1) == 0).any()
    assert sets[np.arange(1000), TRUTH].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("method", ["lac", "raps"])
def test_one_hot_probabilities_give_every_class(method):
    certain = np.where(np.eye(3), 0, -np.inf)
    labels = np.arange(60) % 3
    p = p_values(certain[labels], labels, certain, method=method, u=0.5, calibration_u=0.5)
    assert np.array_equal(p > 0.1, np.eye(3))


def test_float32_compared_with_a_float64_threshold():
    single = LOGITS.astype(np.float32)
    p = p_values(single, LABELS, single.astype(np.float64))[np.arange(1000), LABELS]
    np.testing.assert_allclose(np.sort(p), np.arange(2, 1002) / 1001)


def test_class_absent_from_calibration_breaks_fitting():
    seen = LABELS != 7
    assert p_values(LOGITS[seen], LABELS[seen], NEW).shape == NEW.shape
    assert (p_values(LOGITS[seen], LABELS[seen], NEW, per_class=True)[:, 7] == 1).all()


@pytest.mark.parametrize("labels", [[1, 2], [5, 7], ["a", "b"], [-1, 0], [0.5, 1]])
def test_labels_that_are_no_columns_crash_or_mislead(labels):
    with pytest.raises(UserError, match="integers from 0 to 1"):
        p_values(np.eye(2), labels, np.eye(2))


def test_unrandomised_sets_are_needlessly_large():
    drawn = p_values(3 * LOGITS, LABELS, 3 * NEW, method="raps", penalty=0)
    fixed = p_values(3 * LOGITS, LABELS, 3 * NEW, method="raps", penalty=0, u=1, calibration_u=1)
    assert 1.5 * (drawn > 0.1).sum() < (fixed > 0.1).sum()


def test_randomised_sets_larger_than_those_that_keep_the_last_label():
    kept = p_values(LOGITS, LABELS, NEW, method="raps", u=0) > 0.1
    drawn = p_values(LOGITS, LABELS, NEW, method="raps") > 0.1
    assert set(kept.sum(axis=1) - drawn.sum(axis=1)) == {0, 1}
    assert (drawn <= kept).all()


def test_penalty_search_disagrees_with_prediction():
    logits, labels = simulated(3, 500, 20, signal=2.5)
    u = np.random.default_rng(0).random(500)
    raps = tune_raps(log_softmax(logits, axis=1), labels, np.arange(500), u)
    ranks = (logits >= logits[np.arange(500), labels][:, None]).sum(axis=1)
    assert (ranks < raps.k_reg).mean() < 0.9 <= (ranks <= raps.k_reg).mean()
    fixed = {"method": "raps", "k_reg": raps.k_reg, "u": u, "calibration_u": u}
    sizes = [(p_values(logits, labels, logits, penalty=x, **fixed) > 0.1).sum() for x in PENALTIES]
    assert raps.penalty == PENALTIES[np.argmin(sizes)] != PENALTIES[0]


def test_confidence_of_zero_or_one_falls_outside_the_bins():
    assert confidence_bins(np.array([0.0, 1.0])).tolist() == [0, BINS - 1]
    assert evaluate([[0, -np.inf]] * 2, [0, 1])["ece"] == 0.5


def test_temperature_runs_away():
    with pytest.warns(UserWarning, match="upper bound"):
        assert fit_temperature(-LOGITS, LABELS) == BOUNDS[1]


def test_temperature_barely_moves():
    logits, labels = calibrated(0, 4000)
    assert fit_temperature(200 * logits, labels) == pytest.approx(200, rel=0.06)


def test_separable_data_sharpened_in_silence():
    with pytest.warns(UserWarning, match="no case was wrong"):
        assert fit_temperature(*simulated(0, 200, signal=10)) == BOUNDS[0]


def test_binary_brier_halved():
    assert evaluate(np.log([[0.8, 0.2]]), [0])["brier"] == pytest.approx(0.2**2 + 0.2**2)


def test_quantile_fails_past_2_to_the_24_scores():
    n = 2**24 + 3  # Float32 can no longer count here.
    p = tail_p(np.arange(n, dtype=float), np.arange(n), np.array([[1.0, 2.0, n]]))
    np.testing.assert_allclose(p[0] * (n + 1), [n, n - 1, 1], rtol=0, atol=1e-3)


def test_saturated_softmax_gives_every_class():
    sets = p_values(np.float32(500 * LOGITS), LABELS, np.float32(500 * NEW)) > 0.05
    assert sets.sum(axis=1).mean() < 2.5
    assert sets[np.arange(1000), TRUTH].mean() == pytest.approx(0.95, abs=0.025)
