import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax
from sklearn.linear_model import LogisticRegression

from tests.fitting.builders import features
from uqcore.fitting.links import LINKS
from uqcore.fitting.probe import Probe
from uqcore.fitting.recipes import C_GRID, SLACKS
from uqcore.tasks import CLASSES_TASK, FINDINGS_TASK

CPU = torch.device("cpu")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def probabilities(x, truth, rows, task=CLASSES_TASK, device=CPU, **settings):
    linear = Probe(x[:rows].copy(), truth[:rows], task.link, device).fit(**settings)
    return np.exp(task.log_probabilities(linear.logits(x)))


def oracle(x, labels, rows, c=1.0):
    model = LogisticRegression(C=c, solver="newton-cg", tol=1e-10, max_iter=1000)
    return model.fit(np.float64(x[:rows]), labels[:rows]).predict_proba(np.float64(x))


SHAPES = {
    "binary": (200, 20, 2, 0.3),
    "multiclass": (200, 20, 5, 0.5),
    "fewer rows than features": (30, 80, 3, 0.3),
    "separable": (100, 10, 3, 10),
    "many classes": (240, 4, 60, 2),
    "one image a class": (2, 10, 2, 1),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("c", [0.01, 1.0])
def test_the_probe_equals_scikit_learn(shape, c):
    rows, width, classes, signal = SHAPES[shape]
    x, labels = features(rows + 50, width, classes, signal)
    found = probabilities(x, np.eye(classes, dtype=bool)[labels], rows, c=c)
    np.testing.assert_allclose(np.log(found), np.log(oracle(x, labels, rows, c)), atol=1e-4)


@pytest.mark.parametrize("present", [[0, 3], [0, 1, 3]])
def test_a_class_with_no_training_image_keeps_its_column_and_gets_nothing(present):
    x, labels = features(150, 10, len(present))
    found = probabilities(x, np.eye(4, dtype=bool)[np.array(present)[labels]], 100)
    np.testing.assert_allclose(found[:, present], oracle(x, labels, 100), atol=1e-5)
    assert (found[:, 2] > 0).all()


def test_findings_equal_one_regression_each():
    x, labels = features(200, 15, 4)
    truth = np.c_[labels < 2, labels == 1, labels < 0, labels >= 0]
    expected = [oracle(x, truth[:, k], 150)[:, 1] for k in (0, 1)]
    found = probabilities(x, truth, 150, task=FINDINGS_TASK)
    np.testing.assert_allclose(found, np.c_[*expected, truth[:, 2:]], atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("rows", "width"), [(1000, 40), (60, 100)])
def test_float32_for_large_sets_stays_close(monkeypatch, device, rows, width):
    monkeypatch.setattr("uqcore.fitting.probe._MAX_FLOAT64_CELLS", 0)
    monkeypatch.setattr("uqcore.fitting.probe._ROWS_AT_ONCE", 300)
    x, labels = features(rows + 50, width, 4, 0.3)
    found = probabilities(x, np.eye(4, dtype=bool)[labels], rows, device=torch.device(device))
    np.testing.assert_allclose(found, oracle(x, labels, rows), atol=2e-3)


def test_a_last_step_on_a_loss_that_rounding_has_flattened_does_not_spoil_the_fit(monkeypatch):
    monkeypatch.setattr("uqcore.fitting.probe._MAX_FLOAT64_CELLS", 0)
    rng = np.random.default_rng(1)
    truth = rng.integers(2, size=(400, 2)).astype(np.int8)
    x = np.float32(300 * (5 * truth @ rng.normal(size=(2, 32)) + rng.standard_t(2, (400, 32))))
    probe = Probe(x.copy(), truth, "sigmoid", CPU)
    for c in C_GRID:
        probe.fit(c, slack=SLACKS[0])
    for c in C_GRID[-5:]:
        fitted = FINDINGS_TASK.log_probabilities(probe.fit(c).logits(x))
        assert FINDINGS_TASK.mean_nll(fitted, truth) < 1e-5


def test_constant_features_give_the_class_shares():
    truth = np.eye(2, dtype=bool)[[0, 0, 0, 1]]
    for width in (2, 9):
        found = probabilities(np.ones((4, width), dtype=np.float32), truth, 4)
        np.testing.assert_allclose(found, [[0.75, 0.25]] * 4, atol=1e-6)


def test_label_smoothing_equals_an_independent_optimiser():
    x, labels = features(120, 6, 3)
    truth, inputs = np.eye(3, dtype=bool)[labels], np.c_[x, np.ones(120)]
    targets = 0.85 * truth + 0.05

    def objective(flat):
        theta = flat.reshape(7, 3)
        return -(targets * log_softmax(inputs @ theta, axis=1)).sum() + (theta[:-1] ** 2).sum() / 2

    best = minimize(objective, np.zeros(21), jac="3-point").x.reshape(7, 3)
    found = probabilities(x, truth, 120, smoothing=0.15)
    np.testing.assert_allclose(found, softmax(inputs @ best, axis=1), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_rough_curvature_and_a_foreseen_start_reach_the_same_optimum(monkeypatch, device):
    monkeypatch.setattr("uqcore.fitting.probe._MAX_FLOAT64_CELLS", 0)
    x, labels = features(1050, 30, 4, 0.3)
    truth = np.eye(4, dtype=bool)[labels[:1000]]
    probe = Probe(x[:1000].copy(), truth, "softmax", torch.device(device), fast_bfloat16=True)
    *_, fitted = (probe.fit(c) for c in (0.01, 0.1, 1.0))
    found = np.exp(CLASSES_TASK.log_probabilities(fitted.logits(x)))
    np.testing.assert_allclose(found, oracle(x, labels, 1000), atol=2e-3)


@pytest.mark.parametrize("task", [CLASSES_TASK, FINDINGS_TASK])
def test_blocks_and_leaving_out_settled_cases_do_not_move_the_optimum(monkeypatch, task):
    x, labels = features(300, 8, 3, signal=1.5)
    targets = np.eye(3, dtype=np.int8)[labels]
    targets[250::4, 0] = -1 if task.multi_label else targets[250::4, 0]
    monkeypatch.setattr("uqcore.fitting.probe._CELLS_IN_CACHE", 200)
    found = probabilities(x, targets, 300, task, c=10)
    monkeypatch.undo()
    monkeypatch.setattr("uqcore.fitting.newton._MOST_TO_COPY", -1)
    np.testing.assert_allclose(found, probabilities(x, targets, 300, task, c=10), atol=1e-5)


@pytest.mark.parametrize(
    ("link", "targets", "inverse"),
    [("softmax", [0.85, 0.05, 0.05, 0.05], np.log), ("sigmoid", [0.9, 0.1, 0.1, 0.1], logit)],
)
def test_the_least_loss_is_that_of_the_smoothed_targets_themselves(link, targets, inverse):
    losses = LINKS[link].losses(torch.tensor(inverse(targets)), torch.tensor(targets))
    assert LINKS[link].least_loss(0.2, 4) == pytest.approx(float(losses.mean()))
