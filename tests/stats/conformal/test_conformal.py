from fractions import Fraction

import numpy as np
import pytest
from crepes import ConformalClassifier
from scipy.special import softmax

from tests.stats.builders import algorithm_1, exact_lac, simulated, slow_p
from uqcore.errors import UserError
from uqcore.stats.conformal.curves import ALPHA_GRID, curves
from uqcore.stats.conformal.from_logits import p_values
from uqcore.stats.conformal.random_draws import uniform_from_hashes

ALPHAS = [Fraction(percent, 100) for percent in (1, 5, 10, 18, 20, 25, 30, 50, 99)]


def assert_algorithm_1(logits, weights, labels):
    n, exact = len(labels), exact_lac(weights)
    p = p_values(logits[:n], labels, logits)
    for alpha in ALPHAS:
        assert (p > float(alpha)).tolist() == algorithm_1(exact[:n], labels, exact, alpha)


@pytest.mark.parametrize("n", [0, 1, 5, 8, 9, 19, 99, 149])
@pytest.mark.parametrize("tied", [False, True])
def test_sets_equal_algorithm_1(n, tied):
    rng = np.random.default_rng(n)
    weights = rng.integers(1, 10**9, size=(n + 30, 4))
    if tied:
        weights = rng.permuted(weights[rng.integers(3, size=len(weights))], axis=1)
    assert_algorithm_1(np.log(weights), weights, rng.integers(4, size=n))


def test_sets_equal_algorithm_1_where_softmax_saturates():
    logits, labels = simulated(0, 80, signal=4)
    powers = np.rint(200 * (logits - logits.min())).astype(int)
    weights = [[2**power for power in row] for row in powers.tolist()]
    nudges = np.random.default_rng(0).integers(10**6, 2 * 10**6, size=powers.shape)
    weights = np.array(weights, dtype=object) * nudges.astype(object)
    assert_algorithm_1(powers * np.log(2) + np.log(nudges), weights, labels[:59])


def test_lac_equals_crepes():
    logits, labels = simulated(0, 300)
    scores = 1 - softmax(logits, axis=1)
    oracle = ConformalClassifier().fit(scores[np.arange(200), labels[:200]])
    expected = oracle.predict_p(scores[200:], smoothing=False)
    np.testing.assert_allclose(p_values(logits[:200], labels[:200], logits[200:]), expected)


def test_raps_equals_crepes_on_the_papers_score():
    logits, labels = simulated(1, 300, 6)
    p, u = softmax(logits, axis=1), np.random.default_rng(0).random(300)
    above = p[:, None, :] > p[:, :, None]
    scores = (above * p[:, None, :]).sum(2) + u[:, None] * p
    scores += 0.2 * np.maximum(0, above.sum(2) + 1 - 3)
    oracle = ConformalClassifier().fit(scores[np.arange(200), labels[:200]])
    settings = {"k_reg": 3, "penalty": 0.2, "u": u[200:], "calibration_u": u[:200]}
    found = p_values(logits[:200], labels[:200], logits[200:], method="raps", **settings)
    np.testing.assert_allclose(found, oracle.predict_p(scores[200:], smoothing=False))


@pytest.mark.parametrize("per_class", [False, True])
def test_patients_follow_the_hierarchical_formula(per_class):
    logits, labels = simulated(2, 60)
    new, _ = simulated(3, 10)
    patients = np.random.default_rng(0).geometric(0.2, 60).astype(str)
    reference = -softmax(logits, axis=1)[np.arange(60), labels]
    found = p_values(logits, labels, new, patients=patients, per_class=per_class)
    for (row, label), score in np.ndenumerate(-softmax(new, axis=1)):
        used = (labels == label) | (not per_class)
        assert found[row, label] == pytest.approx(slow_p(reference[used], patients[used], score))


def test_rows_with_no_patient_each_count_alone():
    logits, labels = simulated(0, 20)
    found = p_values(logits, labels, logits, patients=[None, np.nan] * 10)
    assert np.array_equal(found, p_values(logits, labels, logits))


@pytest.mark.parametrize("method", ["lac", "raps"])
def test_coverage_meets_its_target_without_waste(method):
    coverage = []
    for seed in range(300):
        logits, labels = simulated(seed, 299)
        p = p_values(logits[:99], labels[:99], logits[99:], method=method)
        coverage.append(curves(p, labels[99:], [0.05, 0.1, 0.3]).coverage)
    np.testing.assert_allclose(np.mean(coverage, axis=0), [0.95, 0.9, 0.7], atol=0.008)


def test_coverage_holds_for_unequal_patients_where_counting_images_fails():
    def cohort(rng):
        sizes = np.where(rng.random(100) < 0.15, 40, 1)
        patients = np.repeat(np.arange(100), sizes)
        signal = np.where(sizes > 1, 3.0, 0.7)[patients, None]  # The many tiles are easy ones.
        return *simulated(rng, len(patients), signal=signal), patients

    rng, coverage = np.random.default_rng(0), []
    for _ in range(150):
        (known, labels, patients), (new, truth, new_patients) = cohort(rng), cohort(rng)
        both = (p_values(known, labels, new, patients=ids) for ids in (patients, None))
        coverage.append([curves(p, truth, 0.1, patients=new_patients).coverage[0] for p in both])
    by_patient, by_image = np.mean(coverage, axis=0)
    assert 0.89 < by_patient < 0.92
    assert by_image < 0.7


@pytest.mark.parametrize("method", ["lac", "raps"])
def test_sets_are_nested_in_alpha_and_hold_the_likeliest_labels(method):
    logits, labels = simulated(0, 400, 6)
    p = p_values(logits[:200], labels[:200], logits[200:], method=method)
    sets = np.take_along_axis(p, np.argsort(-logits[200:]), axis=1)[..., None] > ALPHA_GRID
    assert (sets[..., 1:] <= sets[..., :-1]).all()
    assert (sets[:, 1:] <= sets[:, :-1]).all()
    assert sets[..., -1].sum() < sets[..., 0].sum()


def test_raps_gives_a_case_the_same_set_alone_and_in_a_batch():
    (logits, labels), (new, _) = simulated(0, 200), simulated(1, 30)
    batch = p_values(logits, labels, new, method="raps")
    alone = [p_values(logits, labels, row[None], method="raps")[0] for row in new]
    assert np.array_equal(batch, alone)
    assert not np.array_equal(batch, p_values(logits, labels, new, method="raps", seed=1))


def test_draws_from_hashes_are_uniform_and_ignore_order():
    hashes = [f"{n:016x}" for n in range(5000)]
    u = uniform_from_hashes(hashes, 0)
    assert np.array_equal(u[::-1], uniform_from_hashes(hashes[::-1], 0))
    np.testing.assert_allclose(np.sort(u), np.linspace(0, 1, 5000), atol=0.025)
    for other in (uniform_from_hashes(hashes, 1), uniform_from_hashes(hashes, 0, stream=1)):
        assert abs(np.corrcoef(u, other)[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"logits": [[0, np.nan]]}, "NaN"),
        ({"logits": [0, 1]}, r"\(m, K\)"),
        ({"logits": [[0, 1], [0]]}, r"\(m, K\)"),
        ({"logits": [[0, 1, 2]]}, "2 classes"),
        ({"patients": ["a"]}, "2 patients"),
        ({"method": "best"}, "Choose from"),
        ({"u": 2}, "between 0 and 1"),
        ({"penalty": -1}, "zero or more"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(UserError, match=message):
        p_values(np.eye(2), [0, 1], **{"logits": [[0, 1]]} | mistake)
