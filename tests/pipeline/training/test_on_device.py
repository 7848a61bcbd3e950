"""The audit and a validation on a GPU, which torch's CPU plays."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import uqcore
from tests.pipeline.builders import Listener, labelled_folder
from tests.pipeline.training.test_devices import OUT_OF_MEMORY, install_gpu, raising  # noqa: F401
from uqcore.errors import UserError
from uqcore.fitting import torch_backend
from uqcore.pipeline.audit_ahead import audit_ahead
from uqcore.study.audit.auditing import stored_audit
from uqcore.study.audit.checks import CHECKS
from uqcore.study.audit.inputs import AuditInputs


@pytest.fixture
def gpu(install_gpu, monkeypatch):  # noqa: F811
    """Installs it, and returns the shapes of the floats that it is given. A full one takes none."""
    backend = torch_backend.torch_backend(torch.device("cpu"))

    def install(full=False):
        def put_floats(values):
            given.append(values.shape)
            return raising(OUT_OF_MEMORY[0])() if full else backend.put_floats(values)

        install_gpu()
        given, played = [], replace(backend, put_floats=put_floats)
        monkeypatch.setattr(torch_backend, "torch_backend", lambda _: played)
        return given

    return install


@pytest.mark.parametrize("full", [False, True])
def test_an_audit_on_a_gpu_says_what_the_cpu_says(gpu, full, study):
    given, heard, inputs = gpu(full), Listener(), AuditInputs(study)
    audit_ahead([study], heard, "auto")
    assert (
        heard.notes == ["The GPU ran out of memory, so the audit starts again on the CPU."] * full
    )
    # The pictures in the search for copies, their borders, and the embeddings.
    assert len(given) == 1 if full else {(32, 32, 3), (336,), (256,)} <= {s[1:] for s in given}
    for kind, check in CHECKS.items():
        found, expected = stored_audit(study).checks[kind], check(inputs)
        assert found.passed == expected.passed
        assert [(f.evidence, f.cases) for f in found.findings] == [
            (f.evidence, f.cases) for f in expected.findings
        ]


def test_the_device_option_is_obeyed(gpu, study):
    given = gpu()
    with pytest.raises(UserError, match="no device 'tpu'"):
        study.audit(device="tpu")
    study.audit(device="cpu")
    assert not given


def test_a_validation_searches_on_the_gpu(gpu, study, cache, tmp_path):
    site, options = labelled_folder(tmp_path / "site", 30), {"cache": cache, "other_patients": True}
    for file in site.glob("*.png"):  # So that they are not the study's own pictures.
        Image.open(file).rotate(90).save(file)
    [on_cpu] = uqcore.validate("tiles", site, device="cpu", **options)
    given = gpu()
    [on_gpu] = uqcore.validate("tiles", site, replace=True, **options)
    found, expected = on_gpu.study.stored.neighbours, on_cpu.study.stored.neighbours
    assert found.references.shape in given and np.array_equal(found.similar, expected.similar)
    np.testing.assert_allclose(found.distances, expected.distances, atol=1e-6)
