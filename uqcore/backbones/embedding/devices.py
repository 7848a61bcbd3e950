"""Choosing where models run."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from uqcore.errors import UserError

CPU = torch.device("cpu")
# In the words of a GPU's allocator, of cuBLAS and cuSOLVER, and of the CPU's allocator.
_OUT_OF_MEMORY = ("out of memory", "STATUS_ALLOC_FAILED", "can't allocate memory")


def choose_devices(option: str) -> list[torch.device]:
    """The devices that a `--device` option lists. `auto` is a working GPU, or else the CPU."""
    if _is_auto(option):
        gpu = installed_gpu()
        return [gpu if gpu and not why_unusable(gpu) else CPU]
    return [_named_device(name.strip().lower()) for name in option.split(",")]


def describe_devices(option: str) -> str:
    """The chosen devices in words, with the reason if a GPU was passed over."""
    names = " and ".join(dict.fromkeys(map(device_name, choose_devices(option))))
    if _is_auto(option) and (gpu := installed_gpu()) and (reason := why_unusable(gpu)):
        return f"{names}, as the GPU cannot be used: {reason}"
    return names


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return "the Apple GPU" if device.type == "mps" else "the CPU"


@cache
def why_unusable(gpu: torch.device) -> str | None:
    """Why the GPU fails a small sum, or None. An old driver shows only in use."""
    if gpu.type == "cuda" and not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA. Install one that has, from pytorch.org"
    try:
        with warnings.catch_warnings(action="ignore"):  # They repeat the error at length.
            ones = torch.ones(1, 1, 2, 2, device=gpu)
            torch.conv2d(ones @ ones, ones).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(
        words in str(error) for words in _OUT_OF_MEMORY
    )


@contextmanager
def without_tf32(device_type: str) -> Iterator[None]:
    """Keeps convolutions in float32. By default cuDNN rounds their inputs to the digits of fp16."""
    try:
        rounds = device_type == "cuda" and torch.backends.cudnn.allow_tf32
    except RuntimeError:  # The user has chosen with torch's newer settings, which are left alone.
        rounds = False
    if rounds:
        torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        if rounds:
            torch.backends.cudnn.allow_tf32 = True


def _is_auto(option: str) -> bool:
    return option.strip().lower() == "auto"


def installed_gpu() -> torch.device | None:
    """The machine's GPU, usable or not. NVIDIA's own tool reveals one that torch cannot see."""
    if torch.cuda.device_count() or shutil.which("nvidia-smi"):
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


def _named_device(name: str) -> torch.device:
    gpu = installed_gpu()
    present = ["cpu", gpu.type] if gpu else ["cpu"]
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in present:
        raise UserError(f"There is no device '{name}' here. Use auto, {', '.join(present)}.")
    device = torch.device(name)
    if device != CPU and (reason := why_unusable(device)):
        raise UserError(f"The device '{name}' cannot be used: {reason}. Or give --device cpu.")
    return device


def half_precisions(device: torch.device) -> tuple[str, ...]:
    """The half precisions that the hardware has instructions for, the more exact first."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return ("fp16", "bf16") if generation >= 8 else ("fp16",) if generation == 7 else ()
    if device.type == "mps":
        return ("fp16",)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return ("bf16",) if native else ()
