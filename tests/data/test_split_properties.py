"""What must hold of the roles for any data set. Each seed draws another kind."""

from dataclasses import replace

import numpy as np
import pytest

from tests.data.builders import made_up
from uqcore.data.splits import ROLES, subsample, with_roles


def drawn(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(150, 400))
    people = rng.integers(0, int(count * rng.uniform(0.4, 3)), count)
    known = rng.random(count) < rng.choice([0, 0.7, 1])
    shares = rng.dirichlet(np.ones(rng.integers(2, 9)))
    splits = np.array([[""], ["train", "test"], ["train", "val", "test"]][seed % 3])
    strays = rng.random(count) < 0.05
    return made_up(
        count,
        label=["0", "1", *map(str, rng.choice(len(shares), count - 2, p=shares))],
        patient=[f"p{k}" if has_id else "" for k, has_id in zip(people, known, strict=True)],
        split=splits[(people + strays) % len(splits)].tolist(),
        content=rng.integers(0, 10 * count, count).tolist(),
    )


@pytest.mark.parametrize("seed", range(18))
def test_no_case_is_lost_leaked_or_moved_by_the_order_of_rows(seed):
    source = drawn(seed)
    split = with_roles(source, seed)
    cases = split.cases
    assert sorted([*cases["image"], *split.skipped]) == sorted(source.cases["image"])
    assert set(cases["role"]) == set(ROLES)
    for key in ("hash", "patient"):
        assert (cases[cases[key] != ""].groupby(key)["role"].nunique() == 1).all()
    held_out = cases["role"].isin(["calibration", "test"])
    assert held_out[cases["split"] == "test"].all()
    assert not held_out[cases["split"] == "train"].any()
    halves = cases[held_out].groupby("role")["group"].nunique()
    assert abs(halves["calibration"] - halves["test"]) <= 1
    shuffled = replace(source, cases=source.cases.sample(frac=1, random_state=seed))
    assert with_roles(shuffled, seed).cases["role"].to_dict() == cases["role"].to_dict()


@pytest.mark.parametrize("seed", range(9))
def test_a_limit_is_exact_keeps_every_class_and_nests(seed):
    source = drawn(seed)
    fewer, more = (subsample(source, limit, seed).cases for limit in (100, 140))
    assert (len(fewer), len(more)) == (100, 140)
    assert set(fewer["labels"]) == set(source.cases["labels"])
    assert set(fewer["image"]) <= set(more["image"])
