"""GPUs that fail, played by stand-ins for torch's CUDA calls. None of this needs a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.backbones.builders import TINY
from tests.pipeline.builders import Listener, run_baseline
from uqcore.backbones.embedding import devices
from uqcore.backbones.embedding.network_engine import NetworkEngine
from uqcore.backbones.loading.network import build
from uqcore.errors import UserError
from uqcore.fitting import heads, torch_backend
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source
from uqcore.store.cache import Cache

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nFor debugging..."
OUT_OF_MEMORY = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
]


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def install_gpu(monkeypatch):
    """Gives torch one GPU, on which making a tensor raises `fault`, if there is one."""
    ones = torch.ones

    def install(fault=None):
        def ones_anywhere(*shape, device=None, **options):
            if fault and str(device).startswith("cuda"):
                raise RuntimeError(fault)
            return ones(*shape, **options)

        monkeypatch.setattr(torch, "ones", ones_anywhere)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Test card")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))

    devices.why_unusable.cache_clear()
    yield install
    devices.why_unusable.cache_clear()


def test_a_run_names_its_device(folder, tmp_path):
    heard = Listener()
    run_baseline(folder, tmp_path, device="cpu", progress=heard)
    assert {"pixel-baseline runs on the CPU.", "Probes are fitted on the CPU."} <= set(heard.notes)


def test_a_working_gpu_is_chosen_and_named(install_gpu):
    install_gpu()
    assert devices.choose_devices("auto") == [torch.device("cuda")]
    assert devices.describe_devices("cuda:0,cpu") == "cuda:0 (Test card) and the CPU"


@pytest.mark.parametrize(("fault", "words"), [(OLD_DRIVER, "too old"), (OLD_CARD, "no kernel")])
def test_an_unusable_gpu_is_passed_over_with_the_reason(
    fault, words, install_gpu, folder, tmp_path
):
    install_gpu(fault)
    safetensors.torch.save_model(build(TINY), str(weights := tmp_path / "tiny.safetensors"))
    context = RunContext(Cache.at(tmp_path / "cache"), heard := Listener()).with_options(limit=90)
    run = DatasetRun(open_source(folder, context), context)
    assert run.run_backbone(replace(TINY, weights=str(weights))).info.device == "cpu"
    embedding, fitting = (note for note in heard.notes if "the GPU cannot be used" in note)
    assert "runs on the CPU" in embedding and words in embedding and words in fitting
    assert devices.describe_devices("cpu") == "the CPU"


@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_an_unusable_gpu_that_was_asked_for_is_an_error(name, install_gpu):
    install_gpu(OLD_DRIVER)
    with pytest.raises(UserError, match=r"too old.*--device cpu"):
        devices.choose_devices(name)


def test_a_gpu_that_this_build_of_torch_cannot_see_is_mentioned(install_gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr("shutil.which", lambda program: program)
    assert "torch has no CUDA" in devices.describe_devices("auto")


def test_weights_that_do_not_fit_the_device_are_a_message(monkeypatch):
    network = build(TINY)
    monkeypatch.setattr(network, "to", raising(OUT_OF_MEMORY[0]))
    with pytest.raises(UserError, match="does not fit in the memory"):
        NetworkEngine(network, TINY, torch.device("cpu"))


def fail_on_the_gpu(step, error, monkeypatch):
    probe, backend = heads.Probe, torch_backend.torch_backend(torch.device("cpu"))

    def probe_anywhere(features, truth, link, device, fast_bfloat16):
        if step == "fitting" and device.type == "cuda":
            features[:] = 0  # A probe may have overwritten them by the time it fails.
            raise error
        return probe(features, truth, link, torch.device("cpu"), fast_bfloat16)

    monkeypatch.setattr(heads, "Probe", probe_anywhere)
    full = replace(backend, put=raising(error), put_floats=raising(error))
    monkeypatch.setattr(torch_backend, "torch_backend", lambda _: full)


@pytest.mark.parametrize("error", OUT_OF_MEMORY, ids=["allocator", "cuBLAS"])
@pytest.mark.parametrize("step", ["fitting", "resampling"])
def test_the_cpu_takes_over_when_the_gpu_runs_out_of_memory(
    step, error, install_gpu, folder, study, tmp_path, monkeypatch
):
    install_gpu()
    fail_on_the_gpu(step, error, monkeypatch)
    rescued = run_baseline(folder, tmp_path / "gpu", progress=(heard := Listener()))
    assert f"The GPU ran out of memory, so {step} starts again on the CPU." in heard.notes
    assert rescued.info.device == {"fitting": "cpu", "resampling": "cuda"}[step]
    for name, expected in study.stored.heads.items():
        head = rescued.stored.heads[name]
        np.testing.assert_allclose(head.log_probabilities, expected.log_probabilities, atol=1e-5)
        np.testing.assert_allclose(head.replicates["nll"], expected.replicates["nll"], atol=1e-5)


def test_another_fault_of_the_gpu_is_not_hidden(install_gpu, folder, tmp_path, monkeypatch):
    install_gpu()
    fail_on_the_gpu("fitting", RuntimeError("an illegal memory access"), monkeypatch)
    with pytest.raises(RuntimeError, match="illegal"):
        run_baseline(folder, tmp_path)
