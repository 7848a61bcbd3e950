"""How much of this CPU's matrix-multiply peak an embedding run uses."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import timed
from uqcore.backbones.embedding.cpu_engine import CpuEngine
from uqcore.backbones.embedding.network_engine import single_core_threads
from uqcore.backbones.embedding.openvino_network import OpenVinoNetwork

_SIDE, _REPEATS = 1536, 20


def peak(precision: str) -> float:
    """FLOP a second with every core on a large matrix product, by the quicker of two libraries."""
    cores, matrix = torch.get_num_threads(), torch.randn(_SIDE, _SIDE)
    network = OpenVinoNetwork([(nn.Linear(_SIDE, _SIDE), precision)], matrix.numpy(), cores)
    rounded = matrix.to(torch.bfloat16 if precision == "bf16" else torch.float32)

    def on_every_core(product: Callable[[int], object]) -> None:
        list(single_core_threads(cores).map(product, range(cores)))

    products = (lambda _: rounded @ rounded, lambda _: network(matrix.numpy()))
    seconds = min(timed(partial(on_every_core, each), _REPEATS)[0] for each in products)
    return cores * 2 * _SIDE**3 / seconds


def flop_an_image(engine: CpuEngine, precision: str) -> dict[str, int]:
    """The FLOP that the converted network really does for an image, by each stage's precision."""
    side = engine.backbone.preprocessing.crop
    values, counts = torch.zeros(1, side, side, 3), {}
    for stage, stage_precision in engine.stages(precision):
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            values = stage(values)
        counts[stage_precision] = counter.get_total_flops()
    return counts


def share_of_peak(flop: dict[str, int], seconds_an_image: float, peaks: dict[str, float]) -> str:
    share = sum(count / peaks[name] for name, count in flop.items()) / seconds_an_image
    parts = (
        f"{count / 1e9:.1f} GFLOP in {name} (peak {peaks[name] / 1e9:.0f} a second)"
        for name, count in flop.items()
    )
    return f"{share:.0%} of the matrix-multiply peak, with {' and '.join(parts)} an image"
