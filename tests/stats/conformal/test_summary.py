import numpy as np
import pytest

from tests.stats.builders import unit_mean
from uqcore.errors import UserError
from uqcore.stats.conformal.curves import curves
from uqcore.stats.conformal.set_summary import summarise, worst_class

ALPHAS = np.array([0.3, 0.0, 0.1, 0.1, 0.55, 0.95, 1.0])


def cases(classes, patients):
    rng = np.random.default_rng(classes)
    p = rng.integers(1, 21, size=(70, classes)) / 20  # Many lie exactly on an α.
    units = 3 * rng.geometric(0.1, 70) if patients else np.arange(70)
    return rng, p, rng.integers(min(classes, 5), size=70), units


@pytest.mark.parametrize("patients", [False, True])
def test_curves_equal_counting(patients):
    _, p, labels, units = cases(4, patients)
    found = curves(p, labels, ALPHAS, patients=units if patients else None)
    for alpha, coverage, size in zip(ALPHAS, found.coverage, found.set_size, strict=True):
        assert coverage == pytest.approx(unit_mean(p[np.arange(70), labels] > alpha, units))
        assert size == pytest.approx(unit_mean((p > alpha).sum(axis=1), units))


def test_alpha_in_percent_is_refused():
    with pytest.raises(UserError, match="between 0 and 1"):
        curves([[0.5, 0.5]], [0], [10])


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("patients", [False, True])
@pytest.mark.parametrize("multi_label", [False, True])
def test_summary_equals_counting(classes, patients, multi_label):
    rng, p, labels, units = cases(classes, patients)
    truth = rng.random(p.shape) < 0.3 if multi_label else np.eye(classes, dtype=bool)[labels]
    probabilities = rng.random(p.shape)
    found = summarise(p, truth, units, probabilities, ALPHAS)
    rows, true = np.nonzero(truth)
    shares, true_shares = (1 / np.bincount(ids)[ids] for ids in (units, units[rows]))
    assert (found.units, found.labelled_units) == (len(set(units)), len(set(units[rows])))
    assert found.class_units.tolist() == [len(set(units[column])) for column in truth.T]

    def among(values, weights):
        return np.average(values, weights=weights) if weights.any() else np.nan

    for step, alpha in enumerate(ALPHAS):
        sets = p > alpha
        size, hit = sets.sum(axis=1), sets[rows, true]
        bands = [np.minimum(size, 4) == band for band in (1, 2, 3, 4)]
        expected = {
            "coverage": unit_mean(hit, units[rows]),
            "set_size": unit_mean(size, units),
            "class_coverage": [unit_mean(sets[t, k], units[t]) for k, t in enumerate(truth.T)],
            "empty": unit_mean(size == 0, units),
            "single": unit_mean(size == 1, units),
            "larger": unit_mean(size > 1, units),
            "single_correct": among((sets & truth).any(axis=1), shares * bands[0]),
            "size_coverage": [among(hit, true_shares * band[rows]) for band in bands],
        }
        for name, value in expected.items():
            figure = getattr(found, name)
            np.testing.assert_allclose(figure.value[..., step], value, atol=1e-7, err_msg=name)
            assert not ((figure.low > figure.value) | (figure.high < figure.value)).any()
        confidence = among((sets * probabilities).sum(axis=1), shares * bands[0])
        np.testing.assert_allclose(found.single_confidence[step], confidence)
        assert found.size_units[:, step].tolist() == [len(set(units[band])) for band in bands]


def test_cases_with_no_finding_have_set_sizes_but_no_coverage():
    _, p, _, units = cases(3, True)
    found = summarise(p, np.zeros(p.shape, dtype=bool), units, p, ALPHAS)
    assert np.isnan(found.coverage.value).all()
    assert found.set_size.value[1] == pytest.approx(3)


def test_the_worst_class_needs_enough_units():
    coverage = np.array([0.0, 0.9, 0.7])
    assert worst_class(coverage, np.array([9, 50, 10])) == 2
    assert worst_class(coverage, np.array([9, 9, 9])) is None
