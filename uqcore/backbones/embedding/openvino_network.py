"""A torch network, converted to run under OpenVINO on the CPU."""

import importlib
import sys
import warnings
from functools import cache, partial
from threading import local
from typing import Any

import numpy as np
import torch
from torch import nn

from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.stats.ood.neighbours import Vectors

_CONVERTER = "openvino.tools.ovc"


@cache
def import_openvino() -> Any:
    """OpenVINO without its converter's command-line layer, which reports each import to Intel.

    Nothing else in it sends anything. A program that asks for `convert_model` later still gets it.
    """
    if "openvino" in sys.modules:
        return importlib.import_module("openvino")
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # Its import fails, as is allowed.
    try:
        openvino: Any = importlib.import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]
    openvino.__getattr__ = partial(_converter_on_demand, openvino.__name__)
    return openvino


def _converter_on_demand(package: str, name: str) -> Any:
    if name != "convert_model":
        raise AttributeError(f"module '{package}' has no attribute '{name}'")
    return importlib.import_module(_CONVERTER).convert_model


def converted(network: nn.Module, example: torch.Tensor) -> Any:
    """OpenVINO's graph of the network, for inputs like the example. It shares the weights."""
    openvino = import_openvino()
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # Of sizes that tracing fixes.
        traced = torch.jit.trace(network, example, check_trace=False)
    frontend = openvino.frontend.FrontEndManager().load_by_framework("pytorch")
    decoder = TorchScriptPythonDecoder(traced, example_input=example)  # It must outlive `convert`.
    loaded = frontend.load(decoder)
    [place] = loaded.get_inputs()
    loaded.set_partial_shape(place, openvino.PartialShape(list(example.shape)))
    loaded.set_element_type(place, openvino.Type(example.numpy().dtype))
    return frontend.convert(loaded)


class OpenVinoNetwork:
    """Stages that run in turn, each at its own precision. Each calling thread uses one core.

    Images go through one at a time, so an embedding does not depend on its batch.
    """

    def __init__(self, stages: list[tuple[nn.Module, str]], image: Bytes, threads: int) -> None:
        openvino = import_openvino()
        core, self.compiled, self._thread = openvino.Core(), [], local()
        example = torch.tensor(image[None])
        for stage, precision in stages:
            graph = converted(stage, example)
            if precision == "int8":  # Integer kernels are chosen only where ranges are constants.
                passes = importlib.import_module("openvino.passes")
                manager = passes.Manager()
                manager.register_pass(passes.ConstantFolding())
                manager.run_passes(graph)
            settings = {
                "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
                "INFERENCE_NUM_THREADS": threads,
                "NUM_STREAMS": threads,
                "ENABLE_CPU_PINNING": False,
            }
            self.compiled.append(core.compile_model(graph, "CPU", settings))
            example = torch.zeros(*self.compiled[-1].output().shape)

    def __call__(self, image: Bytes) -> Vectors:
        if not hasattr(self._thread, "requests"):
            self._thread.requests = [each.create_infer_request() for each in self.compiled]
        values = image[None]
        for request in self._thread.requests:
            values = request.infer(values, share_inputs=True, share_outputs=True)[0]
        return np.array(values[0], np.float32)
