"""What must hold of p-values for any logits. Each seed draws another size, scale and grouping."""

import numpy as np
import pytest

from uqcore import p_values

pytestmark = [
    pytest.mark.parametrize("seed", range(12)),
    pytest.mark.parametrize("method", ["lac", "raps", "aps"]),
]


def drawn(seed):
    """Whole-number logits tie often, and at the largest scale the softmax saturates."""
    rng = np.random.default_rng(seed)
    rows, classes = int(rng.integers(2, 40)), int(rng.integers(2, 9))
    logits = rng.normal(size=(rows, classes)) * rng.choice([0.5, 3, 300])
    logits = logits.round() if seed % 2 else logits
    return rng, logits, rng.integers(classes, size=rows), rng.random(rows)


def test_leaving_each_case_out_misses_no_more_than_alpha(method, seed):
    """The guarantee itself, with no sampling error: any of the cases may be the new one."""
    _, logits, labels, u = drawn(seed)
    own = []
    for k in range(len(labels)):
        rest = np.arange(len(labels)) != k
        draws = {"calibration_u": u[rest], "u": u[[k]]}
        p = p_values(logits[rest], labels[rest], logits[[k]], method=method, **draws)
        own.append(p[0, labels[k]])
    ranks = np.arange(1, len(own) + 1) / len(own)
    assert (np.sort(own) >= ranks - 1e-12).all()
    assert max(own) == pytest.approx(1)


def test_order_and_repeats_within_a_patient_change_nothing(method, seed):
    rng, logits, labels, u = drawn(seed)
    patients = rng.integers(8, size=len(labels)).astype(str)
    new = {"method": method, "u": rng.random(len(labels)), "per_class": seed % 3 == 0}

    def given(rows):
        known = {"patients": patients[rows], "calibration_u": u[rows]}
        return p_values(logits[rows], labels[rows], logits[::-1], **known, **new)

    rows = np.arange(len(labels))
    p = given(rows)
    assert given(rng.permutation([*rows, *rows[patients == patients[0]]])) == pytest.approx(p)
    assert 1 / (len(set(patients)) + 1) - 1e-12 <= p.min() <= p.max() <= 1
