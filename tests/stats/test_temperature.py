import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from tests.stats.builders import simulated
from uqcore.stats.temperature import fit_temperature


@pytest.mark.parametrize("scale", [0.2, 1, 30])
def test_temperature_minimises_nll(scale):
    logits, labels = simulated(0, 300)

    def nll(log_t):
        return -log_softmax(scale * logits / np.exp(log_t), axis=1)[np.arange(300), labels].mean()

    best = np.exp(minimize_scalar(nll, bounds=(-3, 6)).x)
    assert fit_temperature(scale * logits, labels) == pytest.approx(best, rel=1e-4)


def test_impossible_classes_and_labels_have_no_say():
    logits, labels = simulated(0, 100)
    expected = fit_temperature(logits[1:], labels[1:])
    labels[0] = 4
    assert fit_temperature(np.c_[logits, np.full(100, -np.inf)], labels) == pytest.approx(expected)


def test_constant_logits_are_left_alone():
    assert fit_temperature(np.zeros((2, 3)), [0, 1]) == 1
