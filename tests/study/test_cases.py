import numpy as np
import pytest

from tests.study.builders import simulated_sets
from uqcore.study.case_search import Cases, Filter, disagreements

ALPHA = 0.1


@pytest.fixture(scope="module")
def models():
    return simulated_sets(np.random.default_rng(0), [1.5, 1.2], 150, 2, classes=6)


def plain(sets):
    for row, p in enumerate(sets.p_values):
        labels = {name for name, own in zip("abcdef", p, strict=True) if own > ALPHA}
        yield row, "abcdef"[sets.pool.truth[row].argmax()], labels


@pytest.mark.parametrize(
    ("wanted", "fits"),
    [
        (Filter(truth="b", holds="c"), lambda row, true, labels: true == "b" and "c" in labels),
        (Filter(size="3+"), lambda row, true, labels: len(labels) >= 3),
        (Filter(size="2", outcome="missed"), lambda row, true, s: len(s) == 2 and true not in s),
        (Filter(outcome="covered"), lambda row, true, labels: true in labels),
        (Filter(patient="12"), lambda row, true, labels: row // 2 == 12),
        (Filter(file="0A"), lambda row, true, labels: "0a" in f"{row:032x}"),
        (Filter(exactly="0.2"), lambda row, true, labels: labels == {"a", "c"}),
    ],
)
def test_filters_equal_a_plain_loop(models, wanted, fits):
    expected = {case[0] for case in plain(models[0]) if fits(*case)}
    assert expected
    assert set(Cases(models[0], ALPHA).find(wanted)) == expected


def test_each_cell_counts_the_cases_that_it_opens(models):
    cases = Cases(models[0], ALPHA)
    table = cases.crosstab()
    assert table.keys[-1] == "other"
    assert table.counts.sum() == 300
    for name, counts in zip("abcdef", table.counts, strict=True):
        opened = [len(cases.find(Filter(truth=name, exactly=key))) for key in table.keys]
        assert opened == counts.tolist()


def test_the_table_marks_every_miss_even_among_the_other_sets(models):
    cases = Cases(models[0], ALPHA)
    table = cases.crosstab()
    assert 0 < table.missed[:, -1].sum() < table.counts[:, -1].sum()
    assert table.missed.sum() == sum(true not in labels for _, true, labels in plain(models[0]))
    for name, counts in zip("abcdef", table.missed, strict=True):
        wanted = (Filter(truth=name, exactly=key, outcome="missed") for key in table.keys)
        assert [len(cases.find(own)) for own in wanted] == counts.tolist()


def test_orders(models):
    cases = Cases(models[0], ALPHA)
    assert cases.table(cases.find(Filter()))["set_size"].is_monotonic_decreasing
    wrong = cases.table(cases.find(Filter(order="wrong"))).query("likeliest != label")
    assert wrong["probability"].is_monotonic_decreasing
    assert wrong.index[0] == cases.find(Filter(order="wrong"))[0]


def test_disagreements_are_the_cases_with_different_sets(models):
    pairs = list(zip(*map(plain, models), strict=True))
    rows = disagreements(models, ALPHA)
    assert set(rows) == {ours[0] for ours, theirs in pairs if ours != theirs}
    (_, true, ours), (_, _, theirs) = pairs[rows[0]]
    assert (true in ours) != (true in theirs)
