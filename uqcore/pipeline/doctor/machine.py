"""What this machine has: its processor, its GPU and their software, and why a GPU is unusable."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil
import torch

from uqcore.data.parallel import usable_cores

_REINSTALL = "Choose your system and CUDA version at pytorch.org, and run the pip command it gives"
_REMEDIES = {
    "has no CUDA": f"Run `pip uninstall torch torchvision`. {_REINSTALL}.",
    "too old|insufficient": "Update NVIDIA's driver, or install a build of torch for an older "
    "CUDA from pytorch.org. `nvidia-smi` shows the newest that this driver supports.",
    "no kernel image": f"This build of torch has no code for this card. {_REINSTALL}.",
    "out of memory|ALLOC_FAILED|does not fit|busy": "`nvidia-smi` shows what holds the GPU. End "
    "that, or choose another GPU with --device cuda:1.",
    "": "Check that `nvidia-smi` lists the GPU, and restart after a change of driver. A container "
    "needs --gpus all.",
}
"""By the words of the fault. The first that matches applies."""


@dataclass(frozen=True)
class Machine:
    """The hardware and the versions that bear on a run."""

    system: str
    python: str
    cpu: str
    cores: int
    memory_gb: float
    torch: str
    openvino: str | None
    cuda: str | None
    """The version that torch was built for."""
    driver: str | None
    gpus: list[str]


def this_machine() -> Machine:
    listed = _asked_of_the_driver()
    return Machine(
        system=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        cpu=_processor(),
        cores=usable_cores(),
        memory_gb=round(psutil.virtual_memory().total / 1e9, 1),
        torch=str(torch.__version__),
        openvino=_installed("openvino"),
        cuda=torch.version.cuda,
        driver=listed[0][0] if listed else None,
        gpus=[", ".join(card[1:]) for card in listed],
    )


def gpu_remedy(fault: str) -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") and "has no CUDA" not in fault:
        return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it."
    return next(remedy for words, remedy in _REMEDIES.items() if re.search(words, fault))


def _asked_of_the_driver() -> list[list[str]]:
    """Each NVIDIA card's driver, name and memory, which torch may be unable to see."""
    command = [
        "nvidia-smi",
        "--query-gpu=driver_version,name,memory.total",
        "--format=csv,noheader",
    ]
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
        return [line.split(", ") for line in answer.stdout.splitlines() if line]
    return []


def _installed(package: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def _processor() -> str:
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return named[1]
    return platform.processor() or platform.machine()
