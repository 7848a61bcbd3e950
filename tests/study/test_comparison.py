from dataclasses import replace

import numpy as np
import pytest

from tests.study.builders import simulated_sets
from uqcore.errors import UserError
from uqcore.stats.inference.differences import paired
from uqcore.stats.metrics.classification import metric_names
from uqcore.study.comparison import SET_FIGURES, Verdict, compare, judged

FIGURES = (*SET_FIGURES, *metric_names())
UNDECIDED = {Verdict.SAME, Verdict.UNCLEAR}


def verdicts(models, figures=FIGURES):
    return {key[1]: own.verdicts[0] for key, own in compare(models, figures, 0.1).items()}


@pytest.mark.slow
def test_equally_good_models_are_rarely_called_different():
    rng, trials = np.random.default_rng(0), 100
    on_any = on_size = 0
    for trial in range(trials):
        contrasts = compare(simulated_sets(rng, [1.5, 1.5], 150, 1 + 2 * (trial % 2)), FIGURES, 0.1)
        on_any += any(own.verdicts[0] not in UNDECIDED for own in contrasts.values())
        on_size += contrasts[1, "set_size"].difference.p[0] < 0.05
    assert on_any / trials <= 0.07
    assert on_size / trials <= 0.08


@pytest.mark.slow
def test_a_clearly_better_model_is_found():
    rng = np.random.default_rng(1)
    for _ in range(5):
        weak, strong = simulated_sets(rng, [1, 2.2], 400)
        figures = ("set_size", "accuracy", "nll")
        assert {verdicts([weak, strong])[figure] for figure in figures} == {Verdict.BETTER}
        assert {verdicts([strong, weak])[figure] for figure in figures} == {Verdict.WORSE}


def test_no_difference_needs_a_narrow_interval():
    first, second = simulated_sets(np.random.default_rng(2), [1.5, 1.5], 60)
    assert set(verdicts([first, second]).values()) == {Verdict.UNCLEAR}
    few, many = (simulated_sets(np.random.default_rng(2), [1.5], n)[0] for n in (12, 400))
    assert set(verdicts([few, few]).values()) == {Verdict.UNCLEAR}
    assert set(verdicts([many, many]).values()) == {Verdict.SAME}


def test_a_temperature_is_known_not_to_change_accuracy():
    plain, scaled = (simulated_sets(np.random.default_rng(2), [1.5], 12)[0] for _ in range(2))
    scaled.calibration = "temperature"
    assert verdicts([plain, scaled], ["accuracy", "nll"]) == {
        "accuracy": Verdict.SAME,
        "nll": Verdict.UNCLEAR,
    }


@pytest.mark.parametrize("patients", [6, 10, 20])
def test_equal_models_are_rarely_called_different_on_few_patients(patients):
    rng, figures = np.random.default_rng(patients), ("accuracy", "auroc", "brier", "nll")
    pairs = (simulated_sets(rng, [1.2, 1.2], patients, 4, classes=3) for _ in range(120))
    p = [[each.difference.p[0] for each in compare(pair, figures).values()] for pair in pairs]
    assert (np.array(p) <= 0.05).mean() <= 0.05


def test_a_verdict_lost_to_the_correction_is_marked():
    draws = np.array([[-0.1], [0], [0.1]])
    borderline, nothing = (paired(np.array([gap]), draws, 1000) for gap in (0.21, 0))
    [alone] = judged([("accuracy", borderline)])
    among, other = judged([("accuracy", borderline), ("nll", nothing)])
    assert (alone.verdicts, among.verdicts) == ([Verdict.BETTER], [Verdict.UNCLEAR])
    assert [each.lost_to_correction[0] for each in (alone, among, other)] == [False, True, False]


def test_the_slider_and_one_alpha_agree():
    models = simulated_sets(np.random.default_rng(3), [1.2, 1.8, 1.5])
    along, at = compare(models, FIGURES), compare(models, FIGURES, 0.2)
    assert {key: own.verdicts[39] for key, own in along.items()} == {
        key: own.verdicts[0] for key, own in at.items()
    }
    assert along[1, "set_size"].difference.low[39] == pytest.approx(
        at[1, "set_size"].difference.low[0]
    )


def test_studies_of_other_cases_are_not_compared():
    first, second = simulated_sets(np.random.default_rng(4), [1, 2])
    second.info = replace(second.info, fingerprint="another")
    with pytest.raises(UserError, match="different cases"):
        compare([first, second], FIGURES)
