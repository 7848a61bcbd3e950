"""`uqcore doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from uqcore.backbones.catalogue import DEFAULT_BACKBONE
from uqcore.backbones.lookup import backbones_named
from uqcore.cli import options
from uqcore.cli.flags import run_flag
from uqcore.cli.text.output import print_json, print_table, printable
from uqcore.pipeline.doctor import steps
from uqcore.pipeline.doctor.checkup import EMBEDDING, Checkup, Trial, check_up
from uqcore.pipeline.reporter import Terminal


def doctor(
    device: Annotated[str, run_flag("device")] = "auto",
    backbone: Annotated[
        str, typer.Option(help="The network to try. Nothing is downloaded.")
    ] = DEFAULT_BACKBONE,
    as_json: options.AsJson = False,
    cache: options.CacheFolder = None,
) -> None:
    with Terminal() as terminal:
        found = check_up(backbones_named([backbone])[0], device, terminal)
    if as_json:
        print_json(
            {"ok": not found.faults, "answer": found.answer, "synthetic": True, **asdict(found)}
        )
    else:
        _print_checkup(found)
    raise typer.Exit(1 if found.faults else 0)


def _print_checkup(found: Checkup) -> None:
    typer.echo(printable(found.answer))
    for place, fault in enumerate(found.faults):
        typer.echo(f"\n{printable(fault.summary)}\n" * bool(place) + f"  {fault.remedy}")
    typer.echo()
    first, *facts = _facts(found)
    print_table(first, facts)
    typer.echo()
    print_table(["step", "device", "speed", "agrees"], [_row(each, found) for each in found.trials])
    weights = (
        "its real weights" if found.real_weights else "random weights, as its own are not here"
    )
    typer.echo(
        f"\nThe sample is synthetic: {steps.IMAGES} drawings, and {steps.CASES:,} cases of "
        f"{steps.WIDTH} random features.\n{printable(found.backbone)} ran with {weights}. "
        "Speeds leave out warm-up and the reading of files."
    )
    if len(found.devices) > 1:
        typer.echo("After embedding, a GPU gains more on a large data set than on this sample.")


def _facts(found: Checkup) -> list[tuple[str, str]]:
    machine = found.machine
    gpus = machine.gpus or list(found.devices.values())[1:]
    precisions = (
        f"{each.precision} under {each.runtime} on {found.devices[each.device]}"
        for each in found.trials
        if each.step == EMBEDDING
    )
    facts = {
        "CPU": f"{machine.cpu}, {machine.cores} cores, {machine.memory_gb:.0f} GB",
        "GPU": "; ".join(gpus),
        "Driver": machine.driver and f"NVIDIA {machine.driver}",
        "torch": f"{machine.torch}, " + (f"for CUDA {machine.cuda}" if machine.cuda else "no CUDA"),
        "OpenVINO": machine.openvino or "not installed",
        "Python": f"{machine.python}, on {machine.system}",
        "Embeds in": ", ".join(precisions),
    }
    for heading, works in {"Reads": True, "Cannot read": False, "Not tried": None}.items():
        formats = [each.format for each in found.decoders if each.works is works]
        syntaxes = [each.removeprefix("DICOM in ") for each in formats if "DICOM in " in each]
        facts[heading] = ", ".join(each for each in formats if "DICOM in " not in each)
        facts[f"{heading} DICOM in"] = ", ".join(syntaxes)
    return [(heading, text) for heading, text in facts.items() if text]


def _row(trial: Trial, found: Checkup) -> list[str]:
    speed, detail = f"{trial.seconds:.2g} s", "not a number"
    if trial.step == EMBEDDING:
        pace = 1 / trial.seconds
        speed = f"{pace:,.{int(pace < 100)}f} images a second"
        detail = f"least cosine {1 - (trial.difference or 0):.5f} to plain fp32 on the CPU"
    elif trial.difference is not None:
        detail = f"differs by {trial.difference:.1g}, where {trial.tolerance:g} is allowed"
    on_cpu = next(each for each in found.trials if each.step == trial.step)
    if trial is not on_cpu:
        speed += f" ({on_cpu.seconds / trial.seconds:,.1f}× the CPU)"
    agrees = {True: f"yes: {detail}", False: f"NO: {detail}", None: "-"}[trial.agrees]
    return [trial.step, trial.device, speed, agrees]
