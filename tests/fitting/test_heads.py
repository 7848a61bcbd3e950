import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.fitting.builders import features
from uqcore.errors import UserError
from uqcore.fitting.heads import fit_heads
from uqcore.fitting.probe import Probe
from uqcore.fitting.recipes import C_GRID, SMOOTHINGS, Problem
from uqcore.stats.arrays import IGNORED
from uqcore.tasks import CLASSES_TASK, FINDINGS_TASK

X, LABELS = features(300, 40, 3, 0.3)
TRUTH = np.eye(3, dtype=bool)[LABELS]


def fitted(truth=TRUTH, task=CLASSES_TASK, x=X):
    train, tune = (x[:100].copy(), truth[:100]), (x[100:], truth[100:])
    return fit_heads(*train, *tune, task, torch.device("cpu"))


def test_none_and_weight_decay_equal_a_scikit_learn_search():
    def tune_nll(c):
        model = LogisticRegression(C=c, solver="newton-cg", tol=1e-10)
        model.fit(np.float64(X[:100]), LABELS[:100])
        return log_loss(LABELS[100:], model.predict_proba(np.float64(X[100:])))

    heads, problem = fitted()
    best = min(C_GRID, key=tune_nll)
    assert heads["weight-decay"].parameters == {"C": best}
    assert heads["weight-decay"].warning is None
    for name, c in (("none", 1), ("weight-decay", best)):
        assert problem.tune_nll(heads[name].linear) == pytest.approx(tune_nll(c), rel=1e-5)


@pytest.mark.parametrize("task", [CLASSES_TASK, FINDINGS_TASK])
def test_each_calibration_improves_an_overconfident_probe(task):
    heads, problem = fitted(task=task)
    nll = {name: problem.tune_nll(head.linear) for name, head in heads.items()}
    assert nll.pop("none") > max(nll.values())
    assert nll["label-smoothing"] == min(problem.tune_nll(problem.fit(1, e)) for e in SMOOTHINGS)
    warm, plain = heads["temperature"], heads["none"]
    np.testing.assert_allclose(warm.linear.logits(X) * warm.parameters["T"], plain.linear.logits(X))


def test_choices_on_a_bound_are_reported():
    heads, _ = fitted(x=features(300, 10, 3, signal=5)[0])
    assert "end of its range" in heads["weight-decay"].warning
    assert "no case was wrong" in heads["temperature"].warning


def test_a_class_that_was_never_trained_on_has_no_say_in_tuning():
    truth = np.c_[TRUTH, np.zeros(300, dtype=bool)]
    truth[250:] = [False, False, False, True]
    found, expected = fitted(truth)[0], fitted(TRUTH[:250], x=X[:250])[0]
    for name, head in expected.items():
        assert found[name].parameters == pytest.approx(head.parameters, rel=1e-3)


def test_a_class_that_was_never_trained_on_is_never_the_answer():
    heads, _ = fitted(np.c_[TRUTH, np.zeros(300, dtype=bool)], x=features(300, 40, 1)[0])
    for head in heads.values():
        assert head.linear.logits(100 * X).argmax(axis=1).max() < 3


def test_one_training_class_is_refused():
    with pytest.raises(UserError, match="all of one class"):
        fitted(np.eye(3, dtype=bool)[0 * LABELS])


def uncertain_findings():
    targets = TRUTH.astype(np.int8)
    targets[np.random.default_rng(0).random(targets.shape) < [0.4, 0.1, 0]] = IGNORED
    return targets


def test_ignored_cells_are_fitted_as_scikit_learn_fits_without_them():
    targets, x = uncertain_findings(), np.float64(X)
    known, train = targets != IGNORED, np.arange(len(X)) < 100

    def on_tune(c):
        logits = []
        for k, rows in enumerate(known.T):
            model = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10)
            model.fit(x[rows & train], targets[rows & train, k])
            logits.append(model.decision_function(x[~train]))
        return np.stack(logits, axis=1)[known[~train]]

    def tune_nll(logits):
        return log_loss(targets[~train][known[~train]], expit(logits))

    heads, problem = fitted(targets, FINDINGS_TASK)
    plain = on_tune(1)
    assert heads["none"].linear.logits(x[~train])[known[~train]] == pytest.approx(plain, abs=1e-3)
    assert problem.tune_nll(heads["none"].linear) == pytest.approx(tune_nll(plain), rel=1e-5)
    assert heads["weight-decay"].parameters["C"] == min(C_GRID, key=lambda c: tune_nll(on_tune(c)))
    best = minimize_scalar(lambda t: tune_nll(plain / t), bounds=(0.5, 50)).x
    assert heads["temperature"].parameters["T"] == pytest.approx(best, rel=1e-3)


def test_label_smoothing_gives_an_ignored_cell_no_target():
    targets = uncertain_findings()
    rows = targets[:100, 0] != IGNORED
    alone = Probe(X[:100][rows], targets[:100][rows, :1], "sigmoid", torch.device("cpu"))
    together = fitted(targets, FINDINGS_TASK)[1].fit(1, 0.2)
    assert together.logits(X)[:, 0] == pytest.approx(alone.fit(1, 0.2).logits(X)[:, 0], abs=1e-3)


def test_a_finding_that_was_never_trained_on_has_no_say_in_tuning():
    truth = np.c_[TRUTH, np.arange(300) >= 280]
    heads, expected = fitted(truth, FINDINGS_TASK)[0], fitted(TRUTH, FINDINGS_TASK)[0]
    for name, head in expected.items():
        assert heads[name].parameters == pytest.approx(head.parameters, rel=1e-6)


@pytest.mark.parametrize("task", [CLASSES_TASK, FINDINGS_TASK])
@pytest.mark.parametrize(
    ("rows", "width", "signal", "scale"),
    [(150, 10, 0.5, 1), (150, 10, 0, 1), (60, 10, 5, 1), (30, 64, 0.3, 30), (15, 64, 0.3, 100)],
    ids=["usual", "no signal", "separable", "few and large", "fewer and larger"],
)
def test_the_choices_are_those_of_finishing_every_fit(task, rows, width, signal, scale):
    x, labels = features(rows + 12, width, 3, signal)
    x, truth = scale * x, np.eye(3, dtype=bool)[labels]
    train, tune, cpu = (x[:rows], truth[:rows]), (x[rows:], truth[rows:]), torch.device("cpu")
    heads, _ = fit_heads(train[0].copy(), train[1], *tune, task, cpu)
    exact = Problem(Probe(*train, task.link, cpu).fit, *tune, task)
    c = min(C_GRID, key=lambda c: exact.tune_nll(exact.fit(c)))
    smoothing = min(SMOOTHINGS, key=lambda smoothing: exact.tune_nll(exact.fit(1, smoothing)))
    for name, settings in ("weight-decay", (c, 0)), ("label-smoothing", (1, smoothing)):
        found, expected = (
            np.exp(task.log_probabilities(linear.logits(x)))
            for linear in (heads[name].linear, exact.fit(*settings))
        )
        np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("task", [CLASSES_TASK, FINDINGS_TASK])
@pytest.mark.parametrize("signal", [0, 0.5, 3])
def test_rough_fits_in_bfloat16_change_no_choice(monkeypatch, task, signal):
    x, labels = features(900, 48, 3, signal)
    truth = np.eye(3, dtype=bool)[labels]

    def heads():
        cases = x[:700].copy(), truth[:700], x[700:], truth[700:]
        return fit_heads(*cases, task, torch.device("cpu"), fast_bfloat16=True)[0]

    expected = heads()
    monkeypatch.setattr("uqcore.fitting.probe._MAX_FLOAT64_CELLS", 0)
    for name, head in heads().items():
        assert head.parameters == pytest.approx(expected[name].parameters, rel=0.01), name


def test_a_setting_that_is_far_behind_is_never_finished():
    probe, refined = Probe(X[:100].copy(), TRUTH[:100], "softmax", torch.device("cpu")), set()

    def fit(c, smoothing, slack):
        refined.update([c] if slack < 0.01 else [])
        return probe.fit(c, smoothing, slack)

    problem = Problem(fit, X[100:], TRUTH[100:], CLASSES_TASK)
    problem.best_setting([(c, 0) for c in C_GRID])
    assert refined and not refined & {*C_GRID[:3], *C_GRID[-4:]}
