import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.fitting.builders import features
from uqcore.errors import UserError
from uqcore.fitting.heads import fit_heads
from uqcore.fitting.recipes import C_GRID, SMOOTHINGS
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
