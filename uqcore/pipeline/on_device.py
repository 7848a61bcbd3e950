"""Heavy steps on the run's device, with the CPU to take over if its memory runs out."""

import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from uqcore.pipeline.reporter import Reporter
from uqcore.stats.backend import NUMPY, Backend

if TYPE_CHECKING:
    import torch

T = TypeVar("T")

MIN_CASES_TO_START_A_GPU = 50_000
"""With fewer, a step ends on the CPU before torch and CUDA have loaded."""


def with_cpu_fallback(
    work: Callable[["torch.device"], T], device: "torch.device", step: str, reporter: Reporter
) -> tuple[T, "torch.device"]:
    """The result of `work` and the device that gave it: the CPU, if the GPU's memory ran out."""
    from uqcore.backbones.embedding.devices import CPU, is_out_of_memory

    try:
        return work(device), device
    except RuntimeError as error:
        if device.type != "cuda" or not is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback would keep the first attempt's arrays alive.
    reporter.note(f"The GPU ran out of memory, so {step} starts again on the CPU.")
    return work(CPU), CPU


def on_device(
    work: Callable[[Backend], T], option: str, step: str, reporter: Reporter, cases: int = 0
) -> T:
    """The result of `work` on the first device of a `--device` option.

    Torch takes seconds to load, so `auto` loads it only for many `cases` and an NVIDIA driver.
    """
    name = option.strip().lower()
    repays = cases >= MIN_CASES_TO_START_A_GPU and shutil.which("nvidia-smi")
    if not sys.modules.get("torch") and (name == "cpu" or (name == "auto" and not repays)):
        return work(NUMPY)
    from uqcore.backbones.embedding.devices import choose_devices
    from uqcore.fitting.torch_backend import backend_of

    first = choose_devices(option)[0]
    return with_cpu_fallback(lambda device: work(backend_of(device)), first, step, reporter)[0]
