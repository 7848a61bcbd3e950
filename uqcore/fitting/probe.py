"""L2-regularised logistic regression by preconditioned Newton steps, on any torch device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from uqcore.fitting.links import LINKS
from uqcore.fitting.newton import Hessian, backward, forward
from uqcore.stats.arrays import IGNORED, Bools, Targets
from uqcore.stats.linear import Linear
from uqcore.stats.ood.neighbours import Vectors

UNSEEN_LOGIT = -30.0
"""For a class with no training image, whose exact logit would be minus infinity."""

_MAX_FLOAT64_CELLS = 2**24
_ROWS_AT_ONCE = 2**12
_CELLS_IN_CACHE = 2**16
_MAX_NEWTON_STEPS = 100
_STEP_SIZES = [0.5**halvings for halvings in range(20)]
_ROWS_FOR_AN_AXIS = 16
_ROUGH_SLACK = 1e-2
"""A fit that may stop this far short does not notice the rounding of bfloat16."""


class Probe:
    """A linear probe's training set, for many fits. Each is warm-started from the nearest one.

    The objective is scikit-learn's: summed cross-entropy + |weights|² / 2C, with a free bias.
    Features are centred and turned to their principal axes, which leaves that objective as it is
    and makes each class's Hessian close to diagonal.
    """

    def __init__(
        self,
        features: Vectors,
        targets: Targets,
        link: str,
        device: torch.device,
        fast_bfloat16: bool = False,
    ) -> None:
        """Prepares the training set. It overwrites `features`, so that they are held only once.

        `fast_bfloat16` says that the device is quick at bfloat16.
        """
        self._link = LINKS[link]
        ever_true, ever_false = (targets == 1).any(axis=0), (targets == 0).any(axis=0)
        self._always = ever_true & ~ever_false
        self.learnt: Bools = np.asarray(ever_true & ever_false)
        self._exact = features.size <= _MAX_FLOAT64_CELLS
        dtype = torch.float64 if self._exact else torch.float32
        x = torch.from_numpy(features).to(device, dtype)
        self._centre = x.mean(dim=0)
        self._axes, x, self._variances = _principal_axes(x.sub_(self._centre))
        marks = torch.from_numpy(targets[:, self.learnt].T.astype(np.int8)).to(device)
        self._classes, self._cases = marks.shape
        self._known_cells = int((marks != IGNORED).sum())
        self._any_ignored = self._known_cells < marks.numel()
        rows = _block_rows(x, self._classes)
        self._x, self._marks = x.split(rows), [part.contiguous() for part in marks.split(rows, 1)]
        # For curvature and rough fits, which only steer: it changes the speed and not the answer.
        rough = torch.bfloat16 if fast_bfloat16 and not self._exact else torch.float32
        self._rough_x = x.to(rough).split(rows)
        self._fitted: dict[tuple[float, float], Tensor] = {}
        self._slack: dict[tuple[float, float], float] = {}

    def fit(self, c: float = 1.0, smoothing: float = 0.0, slack: float = 0.0) -> Linear:
        """The fit at this C and label smoothing.

        With `slack` it is rough: it stops after a step that promises less than that share of the
        avoidable loss. A later call with less slack goes on from there.
        """
        if self._slack.get((c, smoothing), np.inf) > slack:
            self._fitted[c, smoothing] = self._solve(c, smoothing, slack)
            self._slack[c, smoothing] = slack
        theta = self._fitted[c, smoothing].double()
        learnt_weights = theta[:, :-1] @ self._axes.double().T
        weights = np.zeros((len(self.learnt), len(self._centre)))
        bias = np.where(self._always, -UNSEEN_LOGIT, UNSEEN_LOGIT)
        weights[self.learnt] = learnt_weights.cpu().numpy()
        bias[self.learnt] = (theta[:, -1] - learnt_weights @ self._centre.double()).cpu().numpy()
        return Linear(weights, bias)

    def _solve(self, c: float, smoothing: float, slack: float) -> Tensor:
        theta = self._nearest_fit(c, smoothing)
        penalty = torch.full_like(theta[0], self._link.penalty_factor(self._classes) / c)
        penalty[-1] = 0
        blocks = self._rough_x if slack >= _ROUGH_SLACK and not self._exact else self._x
        evaluated = partial(self._evaluated, blocks, smoothing, penalty)
        loss, p = evaluated(theta)
        tolerance = (1e-12 if self._exact else 1e-7) * self._cases
        floor = self._known_cells * self._link.least_loss(smoothing, self._classes)
        for _ in range(_MAX_NEWTON_STEPS):
            gradient = penalty * theta
            for cells, x, marks in zip(p, blocks, self._marks, strict=True):
                gradient += backward(cells - self._targets(marks, smoothing), x)
            hessian = Hessian(self._link, p, self._rough_x, self._variances, penalty)
            step = hessian.solved(-gradient, max(0.01, slack**0.5))
            del hessian  # It may hold a copy of many cases.
            decrement = -float((gradient * step).sum())
            if decrement <= tolerance:
                # Where rounding has flattened the loss, a step that promises little can be long.
                last_loss, _ = evaluated(theta + step)
                return theta + step if last_loss <= loss + tolerance else theta
            for size in _STEP_SIZES:
                trial_loss, p = evaluated(theta + size * step)
                if trial_loss <= loss - 1e-4 * size * decrement:
                    break
            else:  # Rounding hides any further gain.
                break
            theta, loss = theta + size * step, trial_loss
            if decrement <= slack * (loss - floor):
                break
        return theta

    def _nearest_fit(self, c: float, smoothing: float) -> Tensor:
        def distance(key: tuple[float, float]) -> float:
            return float(abs(np.log(key[0] / c)) + abs(key[1] - smoothing))

        if (c, smoothing) in self._fitted:
            return self._fitted[c, smoothing]
        # Smoothed targets have small logits, so a sharp fit is a worse start than zero.
        alike = [key for key in self._fitted if bool(key[1]) == bool(smoothing)]
        if alike:
            nearest, *others = sorted(alike, key=distance)
            # Fits lie on a smooth path, so in a row of equal steps the next is easy to foresee.
            if others and np.allclose(
                [c * others[0][0], smoothing + others[0][1]],
                [nearest[0] ** 2, 2 * nearest[1]],
                atol=0,
            ):
                return 2 * self._fitted[nearest] - self._fitted[others[0]]
            return self._fitted[nearest]
        return self._centre.new_zeros(self._classes, len(self._variances) + 1)

    def _evaluated(
        self, blocks: Sequence[Tensor], smoothing: float, penalty: Tensor, theta: Tensor
    ) -> tuple[float, list[Tensor]]:
        """The objective, and each block's probabilities."""
        loss, p = (penalty * theta**2).sum(dtype=torch.float64) / 2, []
        for x, marks in zip(blocks, self._marks, strict=True):
            logits = forward(theta, x)
            losses = self._link.losses(logits, self._targets(marks, smoothing))
            loss += self._masked(losses, marks).sum(dtype=torch.float64)
            # A cell whose probability and target are both 0 has no gradient and no curvature.
            p.append(self._masked(self._link.probabilities(logits), marks))
        return float(loss), p

    def _targets(self, marks: Tensor, smoothing: float) -> Tensor:
        targets = marks.to(self._centre.dtype)
        if smoothing:
            targets.mul_(1 - smoothing).add_(smoothing / self._link.outcomes(self._classes))
        return self._masked(targets, marks)

    def _masked(self, cells: Tensor, marks: Tensor) -> Tensor:
        """Sets the ignored cells to 0, in place."""
        return cells.masked_fill_(marks == IGNORED, 0) if self._any_ignored else cells


def _block_rows(x: Tensor, classes: int) -> int:
    """How many cases to take at once. On a CPU, few enough that their cells stay in its cache."""
    if x.device.type != "cpu":
        return len(x)
    # Each block adds up a whole gradient, so it should have at least as many cells.
    return max(1, x.shape[1], _CELLS_IN_CACHE * torch.get_num_threads() // max(1, classes))


def _principal_axes(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Orthonormal axes that span the rows, the rows along them, and their variances."""
    if len(x) < x.shape[1]:
        left, singular, right = torch.linalg.svd(x, full_matrices=False)
        # The SVD's are column-major, with which a product takes up to seven times as long.
        return right.T, (left * singular).contiguous(), singular**2 / len(x)
    # Any orthonormal axes give the same fit, so a sample's are good enough.
    sample = x[:: max(1, len(x) // (_ROWS_FOR_AN_AXIS * x.shape[1]))]
    axes = torch.linalg.eigh((sample.T @ sample).double())[1].to(x.dtype)
    sum_squares = x.new_zeros(x.shape[1])
    for rows in x.split(_ROWS_AT_ONCE):
        sum_squares += rows.copy_(rows @ axes).square().sum(dim=0)
    return axes, x, sum_squares / len(x)
