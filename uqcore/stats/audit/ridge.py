"""Out-of-fold scores of a ridge regression, which fits any number of targets in one solve."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from uqcore.stats.arrays import IGNORED, Floats, Ints, Targets
from uqcore.stats.backend import NUMPY, Array, Backend
from uqcore.stats.ood.neighbours import Vectors

FOLDS = 5
MAX_FITTED = 10_000


def out_of_fold_scores(
    features: Vectors, targets: Floats, units: Ints, seed: int, backend: Backend = NUMPY
) -> Floats:
    """(cases, targets): each case's score under a fit that saw no case of its unit.

    Scores leave out the intercept, which in a fold falls with that fold's own share of a target.
    """
    rng, scores = np.random.default_rng(seed), np.zeros(targets.shape)
    codes = np.unique(units, return_inverse=True)[1]
    shuffled = rng.permutation(codes.max() + 1)[codes]
    sample = features[rng.permutation(len(features))[:MAX_FITTED]]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5 * abs(centre))
    for fitted, scored in GroupKFold(FOLDS).split(codes, groups=shuffled):
        fitted = rng.permutation(fitted)[:MAX_FITTED]
        x = backend.put_floats(features[fitted])
        x -= backend.put_floats(centre)
        x *= backend.put_floats(scale)
        weights = backend.fetch(_ridge(x, backend.put_floats(targets[fitted]), backend)).T * scale
        scores[scored] = (features[scored] - centre) @ weights.T.astype(np.float32)
    return scores


def _ridge(x: Array, y: Array, backend: Backend) -> Array:
    """(features, targets) weights, from the smaller of the two systems. It centres `x` in place."""
    x -= x.mean(0)
    y, is_tall = y - y.mean(0), len(x) >= x.shape[1]
    gram = x.T @ x if is_tall else x @ x.T
    diagonal = backend.put(np.arange(len(gram)))
    # This penalty suits features that together explain about half of a target.
    gram[diagonal, diagonal] += x.shape[1]
    solve = _solve if backend.xp is np else backend.xp.linalg.solve
    return solve(gram, x.T @ y) if is_tall else x.T @ solve(gram, y)


def _solve(matrix: Vectors, values: Vectors) -> Array:
    """NumPy's own would convert to float64, and take twice as long."""
    return lu_solve(lu_factor(matrix), values)


def platt_probabilities(scores: Floats, targets: Targets) -> Floats:
    """Each target's probability, from a logistic curve of its own score."""
    probabilities = np.empty(scores.shape)
    for k, (score, marks) in enumerate(zip(scores.T, targets.T, strict=True)):
        known = marks != IGNORED
        if len(np.unique(marks[known])) < 2 or not score.std():
            probabilities[:, k] = (marks > 0).sum() / max(known.sum(), 1)
            continue
        column = score[:, None] / score.std()
        curve = LogisticRegression(C=10).fit(column[known], marks[known])
        probabilities[:, k] = curve.predict_proba(column)[:, 1]
    return probabilities
