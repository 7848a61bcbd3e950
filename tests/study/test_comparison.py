from dataclasses import replace

import numpy as np
import pytest

from tests.study.builders import simulated_sets
from uqcore.errors import UserError
from uqcore.stats.metrics import METRICS
from uqcore.study.comparison import SET_FIGURES, Verdict, compare

FIGURES = (*SET_FIGURES, *METRICS)
UNDECIDED = {Verdict.SAME, Verdict.UNCLEAR}


def verdicts(models, figures=FIGURES):
    return {key[1]: own.verdicts[0] for key, own in compare(models, figures, 0.1).items()}


def test_equally_good_models_are_rarely_called_different():
    rng, trials = np.random.default_rng(0), 100
    on_any = on_size = 0
    for trial in range(trials):
        contrasts = compare(simulated_sets(rng, [1.5, 1.5], 150, 1 + 2 * (trial % 2)), FIGURES, 0.1)
        on_any += any(own.verdicts[0] not in UNDECIDED for own in contrasts.values())
        on_size += contrasts[1, "set_size"].difference.p[0] < 0.05
    assert on_any / trials <= 0.07
    assert on_size / trials <= 0.08


def test_a_clearly_better_model_is_found():
    rng = np.random.default_rng(1)
    for _ in range(5):
        weak, strong = simulated_sets(rng, [1, 2.2], 400)
        figures = ("set_size", "accuracy", "nll")
        assert {verdicts([weak, strong])[figure] for figure in figures} == {Verdict.BETTER}
        assert {verdicts([strong, weak])[figure] for figure in figures} == {Verdict.WORSE}


def test_no_difference_needs_a_narrow_interval():
    first, second = simulated_sets(np.random.default_rng(2), [1.5, 1.5], 60)
    assert set(verdicts([first, first]).values()) == {Verdict.SAME}
    assert set(verdicts([first, second]).values()) == {Verdict.UNCLEAR}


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
    second.about = replace(second.about, fingerprint="another")
    with pytest.raises(UserError, match="different cases"):
        compare([first, second], FIGURES)
