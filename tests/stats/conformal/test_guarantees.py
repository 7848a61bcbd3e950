import numpy as np
import pytest

from tests.stats.builders import slow_p
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.conformal.tail_probability import tail_p, units_needed

RNG = np.random.default_rng(0)
SCORES = RNG.integers(12, size=(80, 3)).astype(float)
UNITS, SUBGROUPS = RNG.geometric(0.1, 80), RNG.integers(2, size=80)
TRUTHS = {"one": np.eye(3, dtype=bool)[RNG.integers(3, size=80)], "any": RNG.random((80, 3)) < 0.4}


@pytest.mark.parametrize("labels", TRUTHS)
@pytest.mark.parametrize(
    "guarantee",
    [Guarantee(), Guarantee(True), Guarantee(must_not_miss={1: 0.3}), Guarantee(True, {1: 0.3})],
    ids=str,
)
def test_each_promise_is_the_formula_without_the_cases_own_unit(guarantee, labels):
    calibration = ScoredCases(SCORES, TRUTHS[labels], UNITS, SUBGROUPS).take(np.arange(60))
    subgroups = np.append(SUBGROUPS[:-1], 7)  # The last has no calibration case.
    found = guarantee.p_values(calibration, SCORES, subgroups, UNITS)
    rows, classes = np.nonzero(calibration.truth)
    for (row, label), score in np.ndenumerate(SCORES):
        used = (UNITS[rows] != UNITS[row]) & (SUBGROUPS[rows] == subgroups[row])
        plain, of_class = (
            round(slow_p(SCORES[rows, classes][chosen], UNITS[rows][chosen], score), 12)
            for chosen in (used, used & (classes == label))
        )
        of_class = 1 if of_class > guarantee.must_not_miss.get(label, 1) else of_class
        expected = max(plain, of_class) if label in guarantee.must_not_miss else plain
        assert found[row, label] == pytest.approx(of_class if guarantee.per_class else expected)


@pytest.mark.parametrize("seed", range(30))
def test_must_not_miss_never_removes_a_label_from_any_set(seed):
    rng = np.random.default_rng(seed)
    per_class, contiguous = rng.random(2) < 0.4
    levels = {int(label): rng.uniform(0.01, 0.6) for label in rng.integers(3, size=2)}
    truth = TRUTHS[rng.choice(list(TRUTHS))]
    scores = rng.normal(size=truth.shape) - truth * rng.uniform(0, 4, 3)  # Some classes are easy.
    calibration = ScoredCases(scores, truth, UNITS, SUBGROUPS).take(np.arange(60))
    plain, safer = (
        Guarantee(per_class, asked, contiguous).p_values(calibration, scores, SUBGROUPS, UNITS)
        for asked in ({}, levels)
    )
    assert (safer >= plain).all()


def test_unbroken_sets_are_the_smallest_ranges_that_hold_the_plain_ones():
    calibration = ScoredCases(SCORES, TRUTHS["one"], UNITS, SUBGROUPS)
    plain, ranges = (
        Guarantee(contiguous=flag).p_values(calibration, SCORES, SUBGROUPS) > 0.4
        for flag in (False, True)
    )
    assert not np.array_equal(plain, ranges)
    plain[:, 1] |= plain[:, 0] & plain[:, 2]
    assert np.array_equal(plain, ranges)


@pytest.mark.parametrize("alpha", [0.005, 0.02, 0.03, 0.1, 0.3])
def test_units_needed_is_the_fewest_that_can_exclude_a_label(alpha):
    def smallest_p(n):
        return tail_p(np.zeros(n), np.arange(n), np.ones((1, 1))).item()

    assert smallest_p(units_needed(alpha)) <= alpha < smallest_p(units_needed(alpha) - 1)
