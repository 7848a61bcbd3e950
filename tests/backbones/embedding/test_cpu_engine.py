import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.backbones.builders import TINY
from tests.cli.servers import STAY_HOME
from uqcore.backbones.embedding import cpu_engine, openvino_network
from uqcore.backbones.embedding.cpu_engine import CpuEngine
from uqcore.backbones.embedding.engines import choose_mode, int8_mode
from uqcore.backbones.embedding.int8 import Int8Linear, quantise
from uqcore.backbones.embedding.precision import REDUCTIONS, min_cosine
from uqcore.backbones.loading.network import build
from uqcore.errors import UserError

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="only on x86-64")

PIXELS = np.random.default_rng(0).integers(256, size=(7, 32, 32, 3), dtype=np.uint8)
MANY = 10**9
VIT = replace(TINY, arguments=TINY.arguments | {"depth": 2, "init_values": 2.0, "qk_norm": True})
RESNET = replace(TINY, architecture="test_resnet", arguments={"zero_init_last": False})


def engine_of(backbone=VIT):
    torch.manual_seed(0)
    return CpuEngine(build(backbone).requires_grad_(False), backbone)


def converted(precision, backbone=VIT):
    engine = engine_of(backbone)
    if precision == "bf16" and not engine.half_precisions:
        pytest.skip("this CPU has no bf16")
    engine.warm_up(PIXELS, precision, MANY)
    assert list(engine.converted) == [precision]
    return engine


@pytest.mark.parametrize("backbone", [VIT, replace(VIT, pooling="cls+mean"), RESNET])
def test_fp32_under_openvino_is_torchs_up_to_rounding(backbone):
    engine = converted("fp32", backbone)
    found, expected = engine.start(PIXELS, "fp32")(), engine.plain(PIXELS)
    assert not np.array_equal(found, expected)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("precision", "backbone"), [("bf16", VIT), ("bf16", RESNET), ("int8", VIT)]
)
def test_a_lower_precision_is_really_used_and_torch_stands_in_for_it(precision, backbone):
    engine = converted(precision, backbone)
    found, exact = engine.start(PIXELS, precision)(), engine.plain(PIXELS)
    assert np.abs(found - exact).max() > 1e-4 * np.abs(exact).max()
    assert min_cosine(found, engine_of(backbone).start(PIXELS, precision)()) > 0.999
    assert np.array_equal(engine.start(PIXELS[:2:-1], precision)(), found[:2:-1])


@pytest.mark.parametrize("outputs", [32, 96], ids=["in groups", "whole"])
def test_int8_runs_in_integers_and_rounds_as_torchs_imitation_does(outputs):
    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(64, outputs).requires_grad_(False), torch.randn(9, 64)
    rounded = Int8Linear(layer)
    network = openvino_network.OpenVinoNetwork([(rounded, "int8")], tokens.numpy(), 1)
    np.testing.assert_allclose(network(tokens.numpy()), rounded(tokens), atol=1e-5)
    assert 1e-3 < (rounded(tokens) - layer(tokens)).abs().max() < 0.03
    steps = [step.get_rt_info() for step in network.compiled[0].get_runtime_model().get_ops()]
    [product] = [step for step in steps if step["layerType"].astype(str) == "Convolution"]
    assert product["runtimePrecision"].astype(str) in ("u8", "i8")


def test_int8_spares_the_first_and_last_blocks():
    network = quantise(build(replace(VIT, arguments=VIT.arguments | {"depth": 4})))
    assert [type(each.mlp.fc1) is Int8Linear for each in network.blocks] == [0, 1, 1, 0]


def test_int8_is_refused_on_a_gpu_before_any_work():
    engine = engine_of(replace(VIT, arguments=VIT.arguments | {"patch_size": 4}))
    engine.device, engine.start = "cuda", None
    with pytest.raises(UserError, match="--device cpu"):
        int8_mode(engine, PIXELS, MANY, "tiny")


def test_a_small_job_and_a_lone_image_stay_in_torch():
    engine = engine_of()
    engine.warm_up(PIXELS, "fp32", 1000)
    assert not engine.converted
    assert np.array_equal(converted("fp32").start(PIXELS[:1], "fp32")(), engine.plain(PIXELS[:1]))


def test_threads_do_not_mix_their_images():
    network = converted("fp32").converted["fp32"]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(network, [*PIXELS] * 20))
    assert np.array_equal(found, [network(image) for image in PIXELS] * 20)


@pytest.mark.parametrize("fault", ["not installed", "other numbers", "no memory"])
def test_torch_takes_over_where_openvino_fails(monkeypatch, fault):
    if fault == "not installed":
        monkeypatch.setattr(openvino_network, "import_openvino", lambda: __import__("no_openvino"))
    elif fault == "other numbers":
        monkeypatch.setattr(cpu_engine._ClassTokenBlock, "forward", lambda _, tokens: tokens)
    else:
        monkeypatch.setattr(cpu_engine, "_SPARE_MEMORY", 1e15)
    engine = engine_of()
    engine.half_precisions = ("bf16",)
    assert choose_mode(engine, dict.fromkeys(REDUCTIONS, PIXELS), MANY).name == "bf16"
    for precision in ("bf16", "fp32"):
        engine.warm_up(PIXELS, precision, MANY)
    assert not engine.converted
    assert np.array_equal(engine.start(PIXELS, "fp32")(), engine.plain(PIXELS))


REPORTER = """
import sys
class Telemetry:
    def __init__(self, *_, **__): pass
    def send_event(self, *_): print("REPORTED", flush=True)
sys.modules[__name__ + ".backend"] = sys.modules[__name__]
backend_ga4 = None
"""
PROGRAM = """
import numpy, torch
from uqcore.backbones.embedding.openvino_network import OpenVinoNetwork
image = numpy.ones((2, 3), "float32")
OpenVinoNetwork([(torch.nn.Linear(3, 3), "fp32")], image, 1)(image)
print("embedded", flush=True)
from openvino import convert_model
"""


def test_openvino_reports_nothing_until_the_users_own_program_asks_for_its_converter(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text(REPORTER)
    (home := tmp_path / "home").mkdir()
    path = os.pathsep.join([str(tmp_path), STAY_HOME["PYTHONPATH"], *sys.path])
    environment = os.environ | {"PYTHONPATH": path, "HOME": str(home)}
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True
    )
    assert ran.stdout.split() == ["embedded", "REPORTED"]
    assert "REACHED FOR" not in ran.stderr
    assert not list(home.iterdir())
