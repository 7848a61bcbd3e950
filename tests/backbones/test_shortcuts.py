from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from uqcore.backbones.shortcuts import Mode, choose_mode

FULL = np.random.default_rng(0).integers(1, 255, size=(5, 4, 4, 3), dtype=np.uint8)
REDUCED = {"same": FULL, "close": FULL + 1, "far": 255 - FULL}


@dataclass
class FakeEngine:
    """Each half precision has a cost on the engine's own clock, and an error."""

    halves: dict
    batch_size: int = 8
    clock: float = 0

    @property
    def half_precisions(self):
        return tuple(self.halves)

    def start(self, pixels, precision):
        seconds, error = self.halves.get(precision, (1, 0))
        self.clock += seconds
        return lambda: pixels.reshape(len(pixels), -1).astype(np.float32) + error


@pytest.mark.parametrize(
    ("halves", "reduced", "expected"),
    [
        ({}, "same", "fp32"),
        ({}, "close", "fp32-reduced"),
        ({"bf16": (0.5, 0.1)}, "same", "bf16"),
        ({"bf16": (0.5, 0.1)}, "close", "bf16-reduced"),
        ({"bf16": (0.5, 0.1)}, "far", "bf16"),
        ({"bf16": (0.99, 0.1)}, "same", "fp32"),
        ({"bf16": (0.5, 50)}, "same", "fp32"),
        ({"fp16": (0.5, np.inf), "bf16": (0.5, 0.1)}, "same", "bf16"),
    ],
)
def test_a_shortcut_must_be_quicker_and_agree(monkeypatch, halves, reduced, expected):
    engine = FakeEngine(halves)
    clock = SimpleNamespace(perf_counter=lambda: engine.clock)
    monkeypatch.setattr("uqcore.backbones.shortcuts.time", clock)
    mode = choose_mode(engine, FULL, REDUCED[reduced])
    assert mode.name == expected
    assert Mode.named(expected) == mode
