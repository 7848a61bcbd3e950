from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests.backbones.builders import TINY
from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.backbones.embedding.devices import choose_devices
from uqcore.backbones.embedding.engines import start_engines
from uqcore.backbones.embedding.network_engine import (
    COMPILE_FROM,
    NetworkEngine,
    single_core_threads,
)
from uqcore.backbones.embedding.precision import min_cosine
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import find_model
from uqcore.errors import UserError

PIXELS = np.random.default_rng(0).integers(256, size=(11, 32, 32, 3), dtype=np.uint8)


def engine_with_room_for(images, error="CUDA out of memory"):
    def check(module, inputs):
        if len(inputs[0]) > images:
            raise RuntimeError(error)

    torch.manual_seed(0)
    network = build(TINY)
    network.register_forward_pre_hook(check)
    return NetworkEngine(network, TINY, torch.device("cpu"))


@pytest.mark.parametrize("error", ["CUDA out of memory", "Allocator: can't allocate memory"])
def test_running_out_of_memory_halves_the_batch_and_changes_nothing(error):
    cramped, roomy = engine_with_room_for(3, error), engine_with_room_for(99)
    found, expected = (engine.start(PIXELS, "fp32")() for engine in (cramped, roomy))
    assert cramped.batch_size == roomy.batch_size // 2
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_no_room_for_one_image_gives_the_remedy():
    with pytest.raises(UserError, match="does not fit"):
        engine_with_room_for(0).start(PIXELS, "fp32")()


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(RuntimeError, match="a bug"):
        engine_with_room_for(3, "a bug").start(PIXELS, "fp32")()


def test_half_precision_is_really_used_and_returns_float32():
    full, half = (engine_with_room_for(99).start(PIXELS, name)() for name in ("fp32", "bf16"))
    assert half.dtype == np.float32
    assert not np.array_equal(full, half)
    assert min_cosine(full, half) > 0.99


def test_half_precision_leaves_the_fp32_weights_alone():
    engine = engine_with_room_for(99)
    before, _, after = (engine.start(PIXELS, name)() for name in ("fp32", "bf16", "fp32"))
    assert np.array_equal(before, after)


def test_half_precision_sees_a_contrast_too_faint_for_bf16():
    network, seen = build(TINY), []
    network.patch_embed.register_forward_hook(lambda module, inputs, out: seen.append(out))
    engine = NetworkEngine(network, TINY, torch.device("cpu"))
    for precision in ("fp32", "bf16"):
        engine.start(PIXELS[:1], precision)()
    assert torch.equal(*seen)


def test_fp32_on_a_gpu_keeps_tf32_out_of_its_convolutions_and_restores_the_setting(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    network, allowed = build(TINY), []
    network.register_forward_hook(lambda *_: allowed.append(torch.backends.cudnn.allow_tf32))
    engine = NetworkEngine(network, TINY, torch.device("cpu"))
    engine.device = "cuda"
    engine.embed(torch.from_numpy(PIXELS), "fp32")
    assert allowed == [False] and torch.backends.cudnn.allow_tf32


def test_threads_use_one_core_each_and_leave_other_threads_as_they_were():
    before = torch.get_num_threads()
    assert single_core_threads(3).submit(torch.get_num_threads).result() == 1
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == before


@pytest.mark.parametrize(
    ("images", "fault", "compiled_runs"),
    [
        (1, None, False),
        (10**6, None, True),
        (10**6, "at once", False),
        (10**6, "wrong numbers", False),
        (10**6, "later", False),
    ],
)
def test_only_long_jobs_compile_and_failure_is_harmless(monkeypatch, images, fault, compiled_runs):
    calls, warm = [], False

    def compiler(function, **_):
        def compiled(tokens):
            if fault == "later" and warm:
                raise RuntimeError("cannot trace")
            calls.append(warm)
            return -function(tokens) if fault == "wrong numbers" else function(tokens)

        if fault == "at once":
            raise OSError("no compiler")
        return compiled

    monkeypatch.setattr(torch, "compile", compiler)
    monkeypatch.setitem(COMPILE_FROM, "cpu", 1e9)
    engine = engine_with_room_for(99)
    expected = engine.start(PIXELS, "bf16")()
    engine.warm_up(PIXELS, "bf16", images)
    warm = True
    assert np.array_equal(engine.start(PIXELS, "bf16")(), expected)
    assert any(calls) == compiled_runs


def test_an_absent_device_lists_those_present():
    with pytest.raises(UserError, match="Use auto, cpu"):
        choose_devices("cpu,cuda:99")


def test_the_pixel_baseline_is_a_thumbnail_and_a_histogram():
    pixels = np.zeros((2, 32, 32, 3), dtype=np.uint8)
    pixels[1, :8, :, 0] = 255
    [engine] = start_engines(find_model(BACKBONES[BASELINE]), "auto")
    black, striped = engine.start(pixels, "fp32")()
    assert np.flatnonzero(black).tolist() == [192]
    assert np.array_equal(striped[:192].reshape(8, 8, 3), pixels[1, ::4, ::4] / 255)
    np.testing.assert_allclose(striped[[192, 192 + 48]] ** 2, [0.75, 0.25], rtol=1e-6)
