import numpy as np
import pytest
import torch
from sklearn import metrics

from tests.stats.builders import simulated
from uqcore.fitting.torch_backend import torch_backend
from uqcore.stats.arrays import log_softmax
from uqcore.stats.backend import NUMPY, segmented
from uqcore.stats.inference.bootstrap import bootstrap, replicates, resample_counts
from uqcore.stats.metrics.classification import metric_names
from uqcore.stats.metrics.evaluation import evaluate, evaluator_of
from uqcore.stats.metrics.resample_weights import Weights

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")


def oracle(logits, labels):
    p = np.exp(log_softmax(logits))  # Ours, so that both sides see the same ties.
    answers, confidence, classes = p.argmax(axis=1), p.max(axis=1), range(p.shape[1])
    ranked = [(labels == k, p[:, k]) for k in ([1] if len(classes) == 2 else set(labels))]
    bins, gaps = np.ceil(15 * confidence), (answers == labels) - confidence
    return {
        "accuracy": metrics.accuracy_score(labels, answers),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, answers),
        "auroc": np.mean([metrics.roc_auc_score(*pair) for pair in ranked]),
        "auprc": np.mean([metrics.average_precision_score(*pair) for pair in ranked]),
        "mcc": metrics.matthews_corrcoef(labels, answers),
        "f1": metrics.f1_score(labels, answers, average="macro"),
        "ece": sum(abs(gaps[bins == b].sum()) for b in set(bins)) / len(p),
        "brier": metrics.brier_score_loss(labels, p, labels=classes, scale_by_half=False),
        "nll": metrics.log_loss(labels, p, labels=classes),
    }


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("scale", [None, 1, 0], ids=["distinct", "tied", "constant"])
def test_metrics_equal_scikit_learn(classes, scale):
    logits, labels = simulated(0, 200, classes)
    logits = logits if scale is None else scale * logits.round()
    assert evaluate(logits, labels) == pytest.approx(oracle(logits, labels))


def test_absent_classes_are_left_out_of_the_macro_means():
    logits, labels = simulated(0, 200, 5)
    logits[:, 3] -= 20  # Class 3 is never answered, and class 4 is.
    present = logits[labels < 3], labels[labels < 3]
    assert evaluate(*present) == pytest.approx(oracle(*present))


def test_one_class_has_no_auroc():
    logits, labels = simulated(0, 20)
    assert np.isnan(evaluate(logits, 0 * labels)["auroc"])
    assert np.isnan(bootstrap(logits, 0 * labels, resamples=10)["auroc"]).all()


def test_an_impossible_label_spoils_only_the_resamples_that_hold_it():
    logits, labels = simulated(0, 20)
    logits[0, labels[0]] = -np.inf
    low, high = bootstrap(logits, labels, resamples=100)["nll"]
    assert low < high == np.inf


@pytest.mark.parametrize("classes", [2, 4])
def test_bootstrap_equals_a_scikit_learn_loop(classes):
    logits, labels = simulated(0, 60, classes)
    logits, units = logits.round(), np.arange(60) // 3
    labels[labels == 3] = 0
    labels[0] = classes - 1  # With four classes, some resamples lack this one.
    [found] = replicates([evaluator_of(logits, labels)[0]], units, resamples=15, seed=4)
    counts = np.hstack(list(resample_counts(units, 15, np.random.default_rng(4)))).astype(int)
    assert np.array_equal(counts, counts[::3].repeat(3, axis=0))
    assert (counts.sum(axis=0) == 60).all()
    for index, count in enumerate(counts.T):
        expected = oracle(logits.repeat(count, axis=0), labels.repeat(count))
        assert {name: found[name][index] for name in metric_names()} == pytest.approx(expected)


def test_copies_of_a_patients_image_do_not_narrow_the_interval():
    logits, labels = simulated(0, 300)
    alone = bootstrap(logits, labels)
    copies = bootstrap(logits.repeat(9, 0), labels.repeat(9), patients=np.arange(300).repeat(9))
    np.testing.assert_allclose(list(copies.values()), list(alone.values()))
    accuracy = evaluate(logits, labels)["accuracy"]
    half = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 300)
    assert alone["accuracy"] == pytest.approx((accuracy - half, accuracy + half), abs=0.008)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_torch_equals_numpy(device):
    logits, labels = simulated(0, 30, 6)
    logits[0, labels[0]] = -np.inf
    heads, units = [evaluator_of(logits.round(), labels)[0]], np.arange(30) // 2
    [plain] = replicates(heads, units, resamples=50)
    [found] = replicates(heads, units, resamples=50, backend=torch_backend(torch.device(device)))
    for name in metric_names():
        np.testing.assert_allclose(found[name], plain[name], atol=1e-12, err_msg=name)


@pytest.mark.parametrize("large", [2**24 - 7, 2**24])
def test_sums_of_weights_are_exact_beyond_float32(large):
    weights = Weights(np.array([[large], [1.0], [2], [4]]), NUMPY)
    sums = weights.sum_by(segmented(np.array([0, 0, 2, 1]), 2))
    assert sums.tolist() == [[large + 1], [4]]
