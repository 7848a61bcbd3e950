from dataclasses import dataclass

import numpy as np
import pytest

from uqcore.backbones.embedding.engines import choose_mode
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.record import Preprocessing

FULL = np.random.default_rng(0).integers(1, 255, size=(5, 4, 4, 3), dtype=np.uint8)
REDUCED = {"same": FULL, "close": FULL + 1, "far": 255 - FULL}


@dataclass
class FakeEngine:
    errors: dict

    @property
    def half_precisions(self):
        return tuple(self.errors)

    def start(self, pixels, precision):
        error = self.errors.get(precision, 0)
        return lambda: pixels.reshape(len(pixels), -1).astype(np.float32) + error


@pytest.mark.parametrize(
    ("errors", "reduced", "expected"),
    [
        ({}, "same same same", "fp32"),
        ({}, "close same same", "fp32-reduced"),
        ({"bf16": 0.1}, "same same same", "bf16"),
        ({"bf16": 0.1}, "close same same", "bf16-reduced"),
        ({"bf16": 0.1}, "far close same", "bf16-reduced2"),
        ({"bf16": 0.1}, "far far close", "bf16-reduced4"),
        ({"bf16": 0.1}, "far same same", "bf16"),
        ({"bf16": 50}, "same same same", "fp32"),
        ({"bf16": 50}, "close same same", "fp32-reduced"),
        ({"fp16": np.inf, "bf16": 0.1}, "same same same", "bf16"),
    ],
)
def test_the_quickest_shortcut_that_agrees_is_taken(errors, reduced, expected):
    decoded = dict(zip((1, 2, 4), map(REDUCED.get, reduced.split()), strict=True))
    mode = choose_mode(FakeEngine(errors), decoded | {0: FULL})
    assert mode.name == expected
    assert Mode.from_name(expected) == mode


def test_stored_modes_keep_their_meaning():
    sides = [Mode.from_name(name).min_side(Preprocessing(256)) for name in ("bf16", "fp32-reduced")]
    assert sides == [None, 256]
