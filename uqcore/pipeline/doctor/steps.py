"""The heavy steps of a run, on a small synthetic sample that is the same for every device."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from uqcore.backbones.embedding.devices import half_precisions
from uqcore.backbones.embedding.engines import SAMPLE_SIZE, Engine, choose_mode
from uqcore.backbones.embedding.precision import REDUCTIONS
from uqcore.backbones.embedding.preprocess import Bytes, model_input
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import Model, find_model, hash_of
from uqcore.backbones.record import FROM_TENSORS, Backbone
from uqcore.data.readers.synthetic import STYLES, Drawings
from uqcore.errors import UserError
from uqcore.fitting.heads import fit_heads
from uqcore.fitting.torch_backend import backend_of
from uqcore.stats.arrays import Floats
from uqcore.stats.audit.ridge import out_of_fold_scores
from uqcore.stats.inference.bootstrap import replicates
from uqcore.stats.ood.neighbours import Vectors, nearest, unit_length
from uqcore.tasks import CLASSES_TASK

IMAGES, CASES, WIDTH, CLASSES = SAMPLE_SIZE, 4000, 384, 5
JOB_SIZE = 10_000
"""The engines take the shortcuts that so many images would repay."""
TIMED_SECONDS = 1.0
"""Embedding is timed for at least this long."""


def model_at_hand(backbone: Backbone, scratch: Path) -> tuple[Model, bool]:
    """The backbone, and whether its weights are real. If they are not here, they are random."""
    try:
        return find_model(backbone, download=False), True
    except UserError:
        if backbone.weights or backbone.architecture == FROM_TENSORS:
            raise
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = build(backbone)
    for name, scales in network.state_dict().items():
        # Some networks start with their blocks scaled to nothing, which would hide any fault.
        if scales.ndim == 1 and name.endswith(("gamma", "weight")) and scales.abs().max() < 0.01:
            scales.fill_(0.3)
    safetensors.torch.save_model(network, str(file := scratch / "random.safetensors"))
    layout = backbone.layout if backbone.layout == "ctranspath" else Backbone.layout
    return Model(replace(backbone, layout=layout), file, hash_of(file)), False


def drawn_pixels(backbone: Backbone) -> Bytes:
    pictures = (
        Drawings(style).draw(f"{number}-{number % 2}")
        for number, style in zip(range(IMAGES), cycle(STYLES))
    )
    return np.stack([model_input(picture, backbone.preprocessing) for picture in pictures])


def embedded(engine: Engine, pixels: Bytes, precision: str) -> Vectors:
    """The sample's embeddings, in full batches as in a run."""
    size = engine.batch_size
    padded = np.resize(pixels, (-(-len(pixels) // size) * size, *pixels.shape[1:]))
    batches = np.split(padded, len(padded) // size)
    return np.concatenate([engine.start(each, precision)() for each in batches])[: len(pixels)]


def set_up(engine: Engine, pixels: Bytes) -> tuple[str, str]:
    """Prepares the engine as a run of `JOB_SIZE` would, and returns its precision and runtime."""
    precision = choose_mode(engine, dict.fromkeys(REDUCTIONS, pixels), JOB_SIZE).precision
    engine.warm_up(_one_batch(engine, pixels), precision, JOB_SIZE)
    return precision, "OpenVINO" if precision in getattr(engine, "converted", ()) else "torch"


def _one_batch(engine: Engine, pixels: Bytes) -> Bytes:
    return np.resize(pixels, (engine.batch_size, *pixels.shape[1:]))


def images_a_second(engine: Engine, pixels: Bytes, precision: str) -> float:
    """The pace of an engine that is warm, kept one batch ahead as in a run."""
    batch = _one_batch(engine, pixels)
    began, running, count = time.perf_counter(), engine.start(batch, precision), 1
    while time.perf_counter() - began < TIMED_SECONDS:
        finish, running, count = running, engine.start(batch, precision), count + 1
        finish()
    running()
    return count * len(batch) / (time.perf_counter() - began)


@dataclass(frozen=True)
class Step:
    """Some work that follows embedding, and by how much two devices' results may differ."""

    name: str
    work: Callable[[torch.device], NDArray[Any]]
    tolerance: float


def later_steps() -> list[Step]:
    rng = np.random.default_rng(0)
    truth, cases = np.eye(CLASSES, dtype=bool)[rng.integers(CLASSES, size=CASES)], np.arange(CASES)
    centres = rng.normal(size=(CLASSES, WIDTH)) * 2 / WIDTH**0.5
    features = (truth @ centres + rng.normal(1, size=(CASES, WIDTH))).astype(np.float32)
    (train, tune), (train_truth, tune_truth) = (np.split(each, 2) for each in (features, truth))
    task = CLASSES_TASK

    def fitting(device: torch.device) -> Floats:
        sides = train.copy(), train_truth, tune, tune_truth
        heads, _ = fit_heads(*sides, task, device, "bf16" in half_precisions(device))
        return np.exp([task.log_probabilities(head.linear.logits(tune)) for head in heads.values()])

    def resampling(device: torch.device) -> Floats:
        head = task.evaluator(task.log_probabilities((features - 1) @ centres.T), truth)
        [metrics] = replicates([head], cases, backend=backend_of(device))
        return np.stack(list(metrics.values()))

    def search(device: torch.device) -> Floats:
        return nearest(unit_length(train), tune, backend=backend_of(device))[1]

    probe = partial(out_of_fold_scores, features, truth.astype(float), cases, 0)
    return [
        Step("fitting", fitting, 1e-3),
        Step("resampling", resampling, 1e-6),
        Step("neighbour search", search, 1e-5),
        Step("audit's probe", lambda device: probe(backend_of(device)), 1e-4),
    ]
