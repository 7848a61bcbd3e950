"""Each guarantee in a simulation where the plain one fails."""

import numpy as np
import pytest

from uqcore.stats.arrays import log_softmax
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.conformal.scores import SCORES, Raps, nonconformity

PRIORS = np.array([0.6, 0.3, 0.1])
ALPHA, TRIALS, SLACK = 0.1, 150, 0.012


def patients(rng, method, apart, count=400):
    """The last class is rare and hard, and so is the second site. Patients give 1 to 3 images."""
    units = np.repeat(np.arange(count), rng.integers(1, 4, count))
    labels, sites = rng.choice(3, count, p=PRIORS)[units], (rng.random(count) < 0.25)[units]
    truth = np.eye(3, dtype=bool)[labels]
    signal = np.where(labels == 2, 0.7, 2.5) * np.where(sites, 0.1, 1)
    noise = rng.normal(size=(count, 3))[units] + 0.3 * rng.normal(size=truth.shape)
    log_p = log_softmax(1.5 * (noise + signal[:, None] * truth) + np.log(PRIORS))
    scores = nonconformity(method, log_p, rng.random(len(units)), Raps(1, 0.01))
    return ScoredCases(scores, truth, units, sites.astype(int) * apart), labels, sites


def coverage(guarantee, method="lac", apart=False):
    """Of each class, then of each site."""
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        (calibration, *_), (test, labels, sites) = (patients(rng, method, apart) for _ in range(2))
        covered = guarantee.p_values(calibration, test.scores, test.subgroups)[test.truth] > ALPHA
        strata = [labels == 0, labels == 1, labels == 2, ~sites, sites]
        found.append([covered[rows].mean() for rows in strata])
    return np.mean(found, axis=0)


@pytest.mark.parametrize("method", SCORES)
def test_every_class(method):
    contiguous = method == "ordinal"
    assert coverage(Guarantee(contiguous=contiguous), method)[2] < 0.75
    assert coverage(Guarantee(True, contiguous=contiguous), method)[:3].min() > 1 - ALPHA - SLACK


def test_must_not_miss_holds_its_class_and_leaves_the_others():
    plain, strict = coverage(Guarantee()), coverage(Guarantee(must_not_miss={1: 0.02}))
    assert plain[1] < 0.93
    assert 0.98 - SLACK / 2 < strict[1] < 0.995
    assert strict[[0, 2]] == pytest.approx(plain[[0, 2]])


def test_every_site():
    assert coverage(Guarantee())[4] < 0.8
    assert coverage(Guarantee(), apart=True)[3:] == pytest.approx(1 - ALPHA, abs=2 * SLACK)


def test_ordinal_sets_are_ranges_where_plain_sets_have_gaps():
    def gaps(method):
        rng = np.random.default_rng(0)
        calibration, test = (patients(rng, method, False)[0] for _ in range(2))
        p = Guarantee(True, contiguous=method == "ordinal").p_values(
            calibration, test.scores, test.subgroups
        )
        inside = p[:, :, None] > ALPHA_GRID
        return (inside[:, 0] & ~inside[:, 1] & inside[:, 2]).sum()

    assert gaps("ordinal") == 0 < gaps("lac")
