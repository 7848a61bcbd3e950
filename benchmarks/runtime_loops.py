"""Files to embeddings under OpenVINO and ONNX Runtime, each tuned for throughput."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn

from uqcore.backbones.embedding.openvino_network import converted, import_openvino
from uqcore.backbones.embedding.preprocess import Bytes, model_input
from uqcore.backbones.record import Preprocessing
from uqcore.data.parallel import usable_cores
from uqcore.stats.ood.neighbours import Vectors

Runner = Callable[[Iterator[Bytes]], Vectors]
"""From batches of pixels to their embeddings."""


class Peer(NamedTuple):
    """A runtime with its settings, and the network converted for it already."""

    name: str
    precision: str
    batch_size: int
    load: Callable[[], Runner]

    def embed(self, run: Runner, recipe: Preprocessing, files: list[Path]) -> Vectors:
        """Decodes on every core while the runtime works."""

        def batch(start: int) -> Bytes:
            last, size = len(files) - 1, self.batch_size
            images = (Image.open(files[min(at, last)]) for at in range(start, start + size))
            return np.stack([model_input(image.convert("RGB"), recipe) for image in images])

        with ThreadPoolExecutor(usable_cores()) as pool:
            return run(pool.map(batch, range(0, len(files), self.batch_size)))[: len(files)]


class _FromPixels(nn.Module):
    def __init__(self, network: Any, recipe: Preprocessing) -> None:
        super().__init__()
        self.network = network
        self.mean, self.std = (
            255 * torch.tensor(values).view(3, 1, 1) for values in (recipe.mean, recipe.std)
        )

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.network((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)


def peers(network: Any, recipe: Preprocessing, precisions: list[str]) -> Iterator[Peer]:
    """Every way that is worth a trial. ONNX Runtime has no bf16 on x86."""
    whole, cores = _FromPixels(network, recipe).eval(), torch.get_num_threads()
    for size in (1, 4):
        example = torch.zeros(size, recipe.crop, recipe.crop, 3, dtype=torch.uint8)
        graph, exported = converted(whole, example), io.BytesIO()
        for precision in precisions:
            load = partial(_openvino, graph, precision, cores)
            yield Peer(f"OpenVINO in {precision}, batches of {size}", precision, size, load)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(whole, (example,), exported, dynamo=False)  # type: ignore[arg-type]
        for streams in {cores, 1 if size > 1 else cores}:
            name = f"ONNX Runtime in fp32, batches of {size}, {streams} at a time"
            yield Peer(name, "fp32", size, partial(_onnx, exported, streams, cores // streams))


def _openvino(graph: Any, precision: str, cores: int) -> Runner:
    openvino = import_openvino()
    settings = {
        "INFERENCE_PRECISION_HINT": {"fp32": "f32"}.get(precision, precision),
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_NUM_THREADS": cores,
        "NUM_STREAMS": cores,
    }
    queue = openvino.AsyncInferQueue(
        openvino.Core().compile_model(graph, "CPU", settings), 2 * cores
    )

    def run(batches: Iterator[Bytes]) -> Vectors:
        done: dict[int, Vectors] = {}
        queue.set_callback(
            lambda request, at: done.update({at: request.get_output_tensor().data.copy()})
        )
        for at, batch in enumerate(batches):
            queue.start_async(batch, at)
        queue.wait_all()
        return np.concatenate([done[at] for at in range(len(done))])

    return run


def _onnx(exported: io.BytesIO, streams: int, threads: int) -> Runner:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, as the library starts.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported.getvalue(), options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name

    def run(batches: Iterator[Bytes]) -> Vectors:
        with ThreadPoolExecutor(streams) as pool:
            return np.concatenate(
                list(pool.map(lambda x: session.run(None, {name: x})[0], batches))
            )

    return run
