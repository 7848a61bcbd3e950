"""Choosing where models run."""

import torch

from uqcore.errors import UserError


def choose_devices(asked: str) -> list[torch.device]:
    """`auto` is CUDA, else Apple's GPU, else the CPU. Several are separated by commas."""
    if asked.strip().lower() == "auto":
        apple = torch.backends.mps.is_available()
        return [torch.device("cuda" if torch.cuda.is_available() else "mps" if apple else "cpu")]
    return [_device(name.strip().lower()) for name in asked.split(",")]


def _device(name: str) -> torch.device:
    gpus = torch.cuda.device_count()
    present = ["cpu", *["mps"] * torch.backends.mps.is_available(), *["cuda"] * bool(gpus)]
    present += [f"cuda:{index}" for index in range(gpus)]
    if name not in present:
        raise UserError(f"There is no device '{name}' here. Use auto, {', '.join(present)}.")
    return torch.device(name)


def half_precisions(device: torch.device) -> tuple[str, ...]:
    """Those that the hardware has instructions for, the more exact first."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return ("fp16", "bf16") if generation >= 8 else ("fp16",) if generation == 7 else ()
    if device.type == "mps":
        return ("fp16",)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return ("bf16",) if native else ()
