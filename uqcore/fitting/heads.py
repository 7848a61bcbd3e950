"""All the heads of one training set."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uqcore.errors import UserError
from uqcore.fitting.probe import Probe
from uqcore.fitting.recipes import C_GRID, RECIPES, Calibrated, Problem
from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.metrics.resample_weights import NUMPY, Backend
from uqcore.stats.ood.neighbours import Vectors
from uqcore.tasks import Task


def float64_device(device: torch.device) -> torch.device:
    """The device itself, or the CPU in place of Apple's GPU, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def fit_heads(
    train: Vectors,
    train_truth: Bools,
    tune: Vectors,
    tune_truth: Bools,
    task: Task,
    device: torch.device,
    fast_bfloat16: bool = False,
) -> tuple[dict[str, Calibrated], Problem]:
    """Each recipe's head, and the problem that ranks them. Overwrites `train`."""
    probe = Probe(train, train_truth, task.link, float64_device(device), fast_bfloat16)
    if not probe.learnt.any():
        raise UserError("The training images are all of one class. Add the others to the split.")
    # No choice helps a class that was never trained on, so its cases have no say.
    usable = task.multi_label | (tune_truth & probe.learnt).any(axis=1)
    if not usable.any():
        raise UserError("No image for tuning is of a class that has training images.")
    for c in C_GRID:  # From the stiffest, so that each fit starts near its answer.
        probe.fit(c)
    problem = Problem(probe.fit, tune[usable].astype(np.float64), tune_truth[usable], task)
    return {name: recipe(problem) for name, recipe in RECIPES.items()}, problem


def torch_backend(device: torch.device) -> Backend:
    def put(values: NDArray[Any]) -> torch.Tensor:
        return torch.as_tensor(values, device=device)

    def fetch(values: torch.Tensor) -> Floats:
        return values.cpu().numpy()

    def segment_sum(rows: torch.Tensor, segments: Ints, count: int) -> torch.Tensor:
        return rows.new_zeros(count, rows.shape[1]).index_add_(0, put(segments), rows)

    return Backend(torch, put, fetch, segment_sum)


def metrics_backend(device: torch.device) -> Backend:
    return torch_backend(device) if device.type == "cuda" else NUMPY
