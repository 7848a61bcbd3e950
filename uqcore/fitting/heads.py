"""All the heads of one training set."""

import numpy as np
import torch

from uqcore.errors import UserError
from uqcore.fitting.probe import Probe
from uqcore.fitting.recipes import C_GRID, RECIPES, SLACKS, Calibrated, Problem
from uqcore.stats.arrays import Targets
from uqcore.stats.ood.neighbours import Vectors
from uqcore.tasks import Task


def float64_device(device: torch.device) -> torch.device:
    """The device itself, or the CPU in place of Apple's GPU, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def fit_heads(
    train: Vectors,
    train_targets: Targets,
    tune: Vectors,
    tune_targets: Targets,
    task: Task,
    device: torch.device,
    fast_bfloat16: bool = False,
) -> tuple[dict[str, Calibrated], Problem]:
    """Each recipe's head, and the problem that ranks them. Overwrites `train`."""
    probe = Probe(train, train_targets, task.link, float64_device(device), fast_bfloat16)
    if not probe.learnt.any():
        raise UserError(task.terms.nothing_to_learn)
    usable, tune_targets = task.tunable(tune_targets, probe.learnt)
    if not usable.any():
        raise UserError(task.terms.nothing_to_tune_on)
    for c in C_GRID:  # From the stiffest, so that each fit starts near its answer.
        probe.fit(c, slack=SLACKS[0])
    problem = Problem(probe.fit, tune[usable].astype(np.float64), tune_targets, task)
    return {name: recipe(problem) for name, recipe in RECIPES.items()}, problem
