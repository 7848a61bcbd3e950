"""`uqcore doctor`, with a small network and sample. GPUs are played by the CPU."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from tests.backbones.builders import TINY
from tests.pipeline.training.test_devices import (  # noqa: F401
    OLD_CARD,
    OLD_DRIVER,
    OUT_OF_MEMORY,
    install_gpu,
    raising,
)
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.embedding.devices import CPU
from uqcore.backbones.loading.network import build
from uqcore.fitting.torch_backend import torch_backend
from uqcore.pipeline.doctor import checkup, decoders, steps
from uqcore.stats.backend import NUMPY

LATER_STEPS = ["fitting", "resampling", "neighbour search", "audit's probe"]
HAS_GPU = torch.cuda.is_available()


@pytest.fixture
def doctor(cli, monkeypatch):
    for name, value in {"IMAGES": 4, "CASES": 60, "WIDTH": 8, "CLASSES": 2}.items():
        monkeypatch.setattr(steps, name, value)
    monkeypatch.setattr(steps, "TIMED_SECONDS", 0)
    monkeypatch.setitem(BACKBONES, "tiny", TINY)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda *words: cli("doctor", "--backbone", "tiny", *words)


@pytest.fixture
def play_gpu(install_gpu, monkeypatch):  # noqa: F811
    """A GPU whose embeddings, and whose arrays of the later steps, pass through these functions."""
    start_engines, fit_heads, backend = checkup.start_engines, steps.fit_heads, torch_backend(CPU)

    def play(embeddings=lambda vectors: vectors, arrays=lambda values: values):
        def engines(model, device):
            [engine] = start_engines(model, "cpu")
            if device != "cpu":
                start, engine.half_precisions = engine.start, ()
                engine.start = lambda *batch: lambda: embeddings(start(*batch)())
            return [engine]

        def fit(train, *rest):
            *sides, device, _ = rest
            return fit_heads(train if device == CPU else arrays(train), *sides, CPU)

        install_gpu()
        on_gpu = replace(backend, fetch=lambda values: arrays(backend.fetch(values)))
        monkeypatch.setattr(checkup, "start_engines", engines)
        monkeypatch.setattr(steps, "fit_heads", fit)
        monkeypatch.setattr(steps, "backend_of", lambda device: NUMPY if device == CPU else on_gpu)

    return play


def test_this_machine_passes(doctor):
    code, out, _ = doctor()
    assert code == 0 and out.startswith("All is well")
    assert ("No GPU was found" in out) != HAS_GPU
    for words in (
        "synthetic",
        "random weights",
        torch.__version__,
        "HEIC",
        "JPEG-LS",
        "Whole slide",
    ):
        assert words in out
    assert "Cannot read" not in out and "Not tried" not in out


def test_a_sound_gpu_agrees_in_every_step(doctor, play_gpu, tmp_path, monkeypatch):
    (tmp_path / "tiny").mkdir()
    safetensors.torch.save_model(build(TINY), str(tmp_path / "tiny" / TINY.file))
    monkeypatch.setenv("UQCORE_WEIGHTS", str(tmp_path))
    run, listed = subprocess.run, subprocess.CompletedProcess([], 0, "550.1, Test card, 80 MiB\n")
    monkeypatch.setattr(
        subprocess, "run", lambda words, **k: listed if "nvidia-smi" in words else run(words, **k)
    )
    play_gpu()
    code, out, _ = doctor("--json")
    found = json.loads(out)
    assert code == 0 and found["ok"] and found["real_weights"] and found["synthetic"]
    assert found["answer"] == "All is well: cuda (Test card) works, and agrees with the CPU."
    assert found["machine"]["driver"] == "550.1"
    on_gpu = {each["step"]: each["agrees"] for each in found["trials"] if each["device"] == "cuda"}
    assert on_gpu == dict.fromkeys(["embedding", *LATER_STEPS], True)


def test_a_gpu_that_is_a_little_wrong_fails_every_step(doctor, play_gpu):
    play_gpu(
        embeddings=lambda vectors: vectors[::-1],  # Each image gets another's embedding.
        arrays=lambda values: values * 1.05 if values.dtype.kind == "f" else values,
    )
    code, out, _ = doctor()
    assert code == 1 and out.startswith("The GPU disagrees with the CPU") and "--device cpu" in out
    wrong = [line.split("  ")[0] for line in out.splitlines() if "NO: " in line]
    assert wrong == ["embedding", *LATER_STEPS]


def test_a_gpu_that_raises_or_gives_no_numbers_is_a_fault(doctor, play_gpu, monkeypatch):
    play_gpu(embeddings=raising(OUT_OF_MEMORY[0]))
    no_numbers = replace(NUMPY, fetch=lambda x: x * np.nan if x.dtype.kind == "f" else x)
    monkeypatch.setattr(steps, "backend_of", lambda device: NUMPY if device == CPU else no_numbers)
    code, out, _ = doctor("--json")
    first, second = json.loads(out)["faults"]
    assert code == 1 and "embedding fails on cuda" in first["summary"]
    assert "what holds the GPU" in first["remedy"] and "neighbour search" in second["summary"]


@pytest.mark.parametrize(
    ("fault", "device", "remedy"),
    [(OLD_DRIVER, "auto", "Update"), (OLD_CARD, "cuda", "no code"), (None, "auto", "uninstall")],
    ids=["driver", "card", "torch"],
)
def test_an_unusable_gpu_gets_its_remedy(fault, device, remedy, doctor, install_gpu, monkeypatch):  # noqa: F811
    install_gpu(fault)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: bool(fault))
    monkeypatch.setattr(steps, "later_steps", list)
    code, out, _ = doctor("--device", device)
    answer, advice = out.splitlines()[:2]
    assert code == 1 and answer.startswith("The GPU cannot be used") and remedy in advice
    assert "images a second" in out  # The CPU is still tried.


def test_a_missing_decoder_and_one_that_misreads_are_named(doctor, monkeypatch):
    decode = decoders.decode

    def misread_png(content):
        picture = decode(content)
        turned = picture.image.transpose(Image.Transpose.ROTATE_180)
        return replace(picture, image=turned) if content.startswith(b"\x89PNG") else picture

    monkeypatch.setattr(decoders, "decode", misread_png)
    monkeypatch.setattr(steps, "later_steps", list)
    for missing in ("openslide", "pillow_heif"):
        monkeypatch.setitem(sys.modules, missing, None)
    code, out, _ = doctor("--device", "cpu")
    assert code == 1 and out.startswith("These files cannot be read: PNG. Other faults: 2.")
    assert "cannot be read: HEIC" in out and "reinstall pillow-heif" in out
    assert "cannot be read: Whole slide" in out and "reinstall openslide-python" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [(("--device", "tpu"), "no device 'tpu'"), (("--backbone", "pixel-baseline"), "no network")],
)
def test_mistakes_are_refused(doctor, words, message):
    code, _, err = doctor(*words)
    assert code == 1 and message in err
