"""Curves and bootstrapped metrics on synthetic logits, beside MAPIE, NumPy and scikit-learn."""

from typing import Any

import numpy as np
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

import uqcore
from benchmarks.measuring import row, timed
from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.inference.bootstrap import replicates, resample_counts
from uqcore.stats.metrics.evaluation import evaluator_of

ALPHAS = np.arange(1, 201) / 400
_LEVELS_AT_ONCE = 10
"""With all 200, each of MAPIE's arrays would take 5 GB."""
_PEER_RESAMPLES = 100


def simulated(seed: int, rows: int, classes: int) -> tuple[Floats, Ints]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    return 2 * (rng.normal(size=(rows, classes)) + 2.5 * np.eye(classes)[labels]), labels


class _Identity(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its probabilities."""

    def fit(self, probabilities: Floats, labels: Ints) -> Any:
        self.classes_, self.n_features_in_ = np.unique(labels), probabilities.shape[1]
        return self

    def predict_proba(self, probabilities: Floats) -> Floats:
        return probabilities

    def predict(self, probabilities: Floats) -> Any:
        return probabilities.argmax(axis=1)


def curves() -> None:
    (known, known_labels), (new, labels) = (simulated(seed, 100_000, 32) for seed in (0, 1))
    rows = np.arange(len(labels))

    def by_uqcore() -> Floats:
        results = uqcore.curves(uqcore.p_values(known, known_labels, new), labels, ALPHAS)
        return np.array([results.coverage, results.set_size])

    def mapie() -> Floats:
        calibration, test, parts = softmax(known, axis=1), softmax(new, axis=1), []
        for levels in np.split(1 - ALPHAS, len(ALPHAS) // _LEVELS_AT_ONCE):
            peer = SplitConformalClassifier(
                _Identity().fit(calibration, known_labels), levels.tolist()
            )
            sets = peer.conformalize(calibration, known_labels).predict_set(test)[1]
            parts.append([sets[rows, labels].mean(axis=0), sets.sum(axis=1).mean(axis=0)])
        return np.hstack(parts)

    def each_alpha() -> Floats:
        ranked = np.sort(1 - softmax(known, axis=1)[rows, known_labels])
        scores, results = 1 - softmax(new, axis=1), []
        for alpha in ALPHAS:
            sets = scores <= ranked[int(np.ceil((len(ranked) + 1) * (1 - alpha))) - 1]
            results.append([sets[rows, labels].mean(), sets.sum(axis=1).mean()])
        return np.array(results).T

    seconds, result = timed(by_uqcore, 5)
    for name, peer, target in (("MAPIE", mapie, 25), ("a NumPy pass for each α", each_alpha, 2.5)):
        peer_seconds, expected = timed(peer, 1 if peer is mapie else 3)
        np.testing.assert_allclose(result, expected, rtol=2e-3)
        row("Logits to curves", name, seconds, peer_seconds, target)


def bootstrap() -> None:
    logits, labels = simulated(0, 7180, 9)
    units, probabilities = np.arange(len(labels)), softmax(logits, axis=1)
    counts = np.hstack(list(resample_counts(units, _PEER_RESAMPLES, np.random.default_rng(0))))

    def peer() -> Floats:
        results = []
        for drawn in (np.repeat(units, column.astype(int)) for column in counts.T):
            truth, scores = labels[drawn], probabilities[drawn]
            results.append(
                [
                    metrics.accuracy_score(truth, scores.argmax(axis=1)),
                    metrics.balanced_accuracy_score(truth, scores.argmax(axis=1)),
                    metrics.roc_auc_score(truth, scores, multi_class="ovr"),
                    metrics.average_precision_score(np.eye(9)[truth], scores),
                ]
            )
        return np.array(results).T

    seconds, [resampled] = timed(lambda: replicates([evaluator_of(logits, labels)[0]], units), 3)
    peer_seconds, expected = timed(peer)
    shared = [
        resampled[name][:_PEER_RESAMPLES]
        for name in ("accuracy", "balanced_accuracy", "auroc", "auprc")
    ]
    np.testing.assert_allclose(shared, expected, atol=1e-12)
    beside = f"scikit-learn's four (scaled from {_PEER_RESAMPLES})"
    row("Nine metrics, 1,000 resamples", beside, seconds, peer_seconds * 1000 / _PEER_RESAMPLES, 40)


def main() -> None:
    curves()
    bootstrap()


if __name__ == "__main__":
    main()
