"""A replayed draw, against the same draw written out case by case and calibrated afresh."""

from dataclasses import replace

import numpy as np
import pytest

from uqcore.stats.conformal import ranks, resampling
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.conformal.guarantees import Guarantee, ScoredCases
from uqcore.stats.conformal.resampling import both_halves, replay

CLASSES = 4
GUARANTEES = {
    "plain": Guarantee(),
    "per class": Guarantee(per_class=True),
    "must not miss": Guarantee(must_not_miss={2: 0.08}),
    "ranges": Guarantee(per_class=True, contiguous=True),
}


def cases(rng, subgroups, findings):
    """Scores tie, some are infinite, and patients have different numbers of images."""
    units = rng.integers(120, size=300)
    labels = rng.integers(CLASSES, size=(300, findings))
    truth = (labels[:, :, None] == np.arange(CLASSES)).any(axis=1)
    scores = (rng.normal(size=truth.shape) - truth).round(1)
    scores[rng.random(truth.shape) < 0.02] = np.inf
    return ScoredCases(scores, truth, units, units % subgroups)


def written_out(scored, counts):
    """Each copy of a patient is another patient."""
    rows = np.repeat(np.arange(len(counts)), counts.astype(int))
    copy = np.concatenate([np.arange(count) for count in counts.astype(int)])
    return replace(scored.take(rows), units=scored.units[rows] * 100 + copy)


def mean_over(units, values):
    return np.mean([values[units == unit].mean(axis=0) for unit in set(units)], axis=0)


@pytest.mark.parametrize("guarantee", GUARANTEES.values(), ids=GUARANTEES)
@pytest.mark.parametrize(("subgroups", "findings"), [(1, 1), (2, 1), (1, 2)])
def test_a_replay_is_a_fresh_calibration(monkeypatch, guarantee, subgroups, findings):
    monkeypatch.setattr(ranks, "_MIN_VALUES", 500 * subgroups)  # Both ways of ranking.
    rng = np.random.default_rng(5)
    calibration, test = (cases(rng, subgroups, findings) for _ in range(2))
    draws = list(both_halves(calibration.units, test.units, 3, seed=1))
    found = replay(guarantee, calibration, test, draws, ALPHA_GRID)
    for place, (calibrating, testing) in enumerate(draws):
        own = written_out(test, testing)
        p = guarantee.p_values(written_out(calibration, calibrating), own.scores, own.subgroups)
        inside = p[:, :, None] > ALPHA_GRID
        rows, labels = np.nonzero(own.truth)
        units, covered = own.units[rows], inside[rows, labels]
        by_class = [mean_over(units[labels == k], covered[labels == k]) for k in range(CLASSES)]
        assert found.set_size[place] == pytest.approx(mean_over(own.units, inside.sum(axis=1)))
        assert found.coverage[place] == pytest.approx(mean_over(units, covered))
        assert found.class_coverage[place] == pytest.approx(np.array(by_class))


@pytest.mark.parametrize("guarantee", [*GUARANTEES.values(), Guarantee(confidence=0.9)])
def test_draws_in_batches_give_the_bits_of_one_at_a_time(monkeypatch, guarantee):
    calibration, test = (cases(np.random.default_rng(seed), 2, 2) for seed in (1, 2))
    draws, found = list(both_halves(calibration.units, test.units, 7, seed=1)), []
    for scores in (1, 3 * 2400):
        monkeypatch.setattr(resampling, "_SCORES_IN_A_BATCH", scores)
        found.append(vars(replay(guarantee, calibration, test, draws, ALPHA_GRID)))
    np.testing.assert_equal(*found)
