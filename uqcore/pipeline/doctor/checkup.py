"""Trying the decoders, the CPU and each GPU, and naming every fault with its remedy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from uqcore.backbones.embedding.devices import (
    CPU,
    choose_devices,
    device_name,
    installed_gpu,
    why_unusable,
)
from uqcore.backbones.embedding.engines import start_engines
from uqcore.backbones.embedding.precision import MIN_COSINE, min_cosine
from uqcore.backbones.loading.weights import Model
from uqcore.backbones.record import PIXELS, Backbone
from uqcore.errors import UserError, listing
from uqcore.fitting.heads import float64_device
from uqcore.pipeline.doctor import steps
from uqcore.pipeline.doctor.decoders import Decoder, tried_decoders
from uqcore.pipeline.doctor.machine import Machine, gpu_remedy, this_machine
from uqcore.pipeline.reporter import Reporter

EMBEDDING = "embedding"
_Verdict = tuple[float | None, float | None, bool | None]


@dataclass(frozen=True)
class Fault:
    """What is wrong, and what to do about it."""

    summary: str
    remedy: str


@dataclass(frozen=True)
class Trial:
    """One step on one device. The last three are None where it is itself the standard."""

    step: str
    device: str
    seconds: float
    """Warm-up apart. Of embedding, for one image."""
    precision: str | None = None
    runtime: str | None = None
    difference: float | None = None
    """The largest from the CPU's result. Of embedding, 1 − cosine to that of plain fp32."""
    tolerance: float | None = None
    agrees: bool | None = None


@dataclass
class Checkup:
    """All that `uqcore doctor` found."""

    machine: Machine
    backbone: str
    real_weights: bool
    decoders: list[Decoder]
    devices: dict[str, str] = field(default_factory=dict)
    """Those that were tried, the CPU first, and each one's name in words."""
    trials: list[Trial] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    @property
    def answer(self) -> str:
        gpus = [name for device, name in self.devices.items() if device != "cpu"]
        if self.faults:
            more = len(self.faults) - 1
            return self.faults[0].summary + (f" Other faults: {more}." if more else "")
        if gpus:
            verb = "works, and agrees" if len(gpus) == 1 else "work, and agree"
            return f"All is well: {' and '.join(gpus)} {verb} with the CPU."
        return "All is well on the CPU. No GPU was " + ("tried." if installed_gpu() else "found.")


def check_up(backbone: Backbone, option: str, reporter: Reporter) -> Checkup:
    """Tries the CPU, and beside it the GPUs of a `--device` option. It downloads nothing."""
    if backbone.architecture == PIXELS:
        raise UserError(f"{backbone.name} is no network, and uses no GPU. Give another --backbone.")
    devices, faults = _usable(option)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        model, is_real = steps.model_at_hand(backbone, Path(scratch))
        found = Checkup(this_machine(), backbone.name, is_real, tried_decoders(Path(scratch)))
        found.devices, found.faults = {str(each): device_name(each) for each in devices}, faults
        _try_embedding(found, model, devices, reporter)
    for step in steps.later_steps():
        _try_step(found, step, [each for each in devices if float64_device(each) == each], reporter)
    found.faults += [*_disagreements(found), *_unread_formats(found.decoders)]
    return found


def _usable(option: str) -> tuple[list[torch.device], list[Fault]]:
    """The CPU and the option's GPUs, or the fault that keeps a run from them."""
    name, gpu = option.strip().lower(), installed_gpu()
    if gpu and name in ("auto", gpu.type, f"{gpu.type}:0") and (reason := why_unusable(gpu)):
        cause = reason.partition(". ")[0]
        summary = f"The GPU cannot be used, so runs take the CPU: {cause}."
        return [CPU], [Fault(summary, gpu_remedy(reason))]
    return list(dict.fromkeys([CPU, *choose_devices(option)])), []


@contextmanager
def _trying(found: Checkup, step: str, device: torch.device, reporter: Reporter) -> Iterator[None]:
    """Turns a GPU's error into a fault. The CPU's is raised, as nothing can be compared then."""
    name = found.devices[str(device)]
    reporter.progress(f"Trying the {step} on {name}")
    try:
        yield
    except (RuntimeError, UserError) as error:
        if device == CPU:
            raise
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        found.faults.append(Fault(f"The {step} fails on {name}: {cause}.", gpu_remedy(cause)))


def _try_embedding(
    found: Checkup, model: Model, devices: list[torch.device], reporter: Reporter
) -> None:
    pixels = steps.drawn_pixels(model.backbone)
    for device in devices:
        with _trying(found, EMBEDDING, device, reporter):
            [engine] = start_engines(model, str(device))
            if device == CPU:
                expected = steps.embedded(engine, pixels, "fp32")
            precision, runtime = steps.set_up(engine, pixels)
            verdict: _Verdict = None, None, None
            if (device, precision, runtime) != (CPU, "fp32", "torch"):
                cosine = min_cosine(expected, steps.embedded(engine, pixels, precision))
                verdict = _compared(max(0, 1 - cosine), round(1 - MIN_COSINE, 9))
            seconds = 1 / steps.images_a_second(engine, pixels, precision)
            found.trials.append(
                Trial(EMBEDDING, str(device), seconds, precision, runtime, *verdict)
            )


def _try_step(
    found: Checkup, step: steps.Step, devices: list[torch.device], reporter: Reporter
) -> None:
    for device in devices:
        with _trying(found, step.name, device, reporter):
            step.work(device)  # The first call loads libraries.
            began, result = time.perf_counter(), step.work(device)
            seconds = time.perf_counter() - began
            verdict: _Verdict = None, None, None
            if device == CPU:
                expected = result
            else:
                verdict = _compared(np.abs(result - expected).max(), step.tolerance)
            found.trials.append(Trial(step.name, str(device), seconds, None, None, *verdict))


def _compared(difference: float, tolerance: float) -> _Verdict:
    """A result that is not a number has no difference, and does not agree."""
    known = float(difference) if np.isfinite(difference) else None
    return known, tolerance, bool(difference <= tolerance)


def _disagreements(found: Checkup) -> Iterator[Fault]:
    for device, name in found.devices.items():
        wrong = [each for each in found.trials if each.device == device and each.agrees is False]
        if wrong and device == "cpu":
            how = f"{wrong[0].precision} under {wrong[0].runtime}"
            remedy = "Give your runs --precision fp32."
            if wrong[0].precision == "fp32":
                remedy = "Run `pip uninstall openvino`. Runs then use torch."
            yield Fault(f"On the CPU, embeddings in {how} disagree with plain fp32.", remedy)
        elif wrong:
            remedy = "Give your runs --device cpu. Update the driver and torch, and try again."
            if [each.step for each in wrong] == [EMBEDDING] and wrong[0].precision != "fp32":
                remedy = "Give your runs --precision fp32, or --device cpu."
            differing = listing(f"the {each.step}" for each in wrong)
            yield Fault(f"The GPU disagrees with the CPU: {name} differs in {differing}.", remedy)


def _unread_formats(decoders: list[Decoder]) -> Iterator[Fault]:
    broken = [each for each in decoders if each.works is False]
    for package in dict.fromkeys(each.package for each in broken):
        formats = ", ".join(each.format for each in broken if each.package == package)
        names = " ".join(f'"{name}"' if "[" in name else name for name in package.split())
        remedy = f"If you have such files, run `pip install --force-reinstall {names}`."
        yield Fault(f"These files cannot be read: {formats}.", remedy)
