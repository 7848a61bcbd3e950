"""L2-regularised logistic regression by preconditioned Newton steps, on any torch device."""

import numpy as np
import torch
from torch import Tensor

from uqcore.fitting.links import LINKS
from uqcore.stats.arrays import Bools
from uqcore.stats.linear import Linear
from uqcore.stats.ood.neighbours import Vectors

UNSEEN_LOGIT = -30.0
"""For a class with no training image, whose exact logit would be minus infinity."""

_MAX_FLOAT64_CELLS = 2**24
_ROWS_AT_ONCE = 2**14
_MAX_NEWTON_STEPS = 100
_MAX_INNER_STEPS = 250


class Probe:
    """One training set, ready for many fits. Each fit starts from the nearest one before it.

    The objective is scikit-learn's: summed cross-entropy + |weights|² / 2C, with a free bias.
    Features are centred and turned to their principal axes, which leaves that objective as it is
    and makes the Hessian close to (classes × classes) ⊗ diagonal, the preconditioner used here.
    """

    def __init__(
        self,
        features: Vectors,
        truth: Bools,
        link: str,
        device: torch.device,
        rough: bool = False,
    ) -> None:
        """Prepares the training set. It overwrites `features`, so that they are held only once.

        `rough` says that the device is quick at bfloat16.
        """
        self._link = LINKS[link]
        self._always = truth.all(axis=0)
        self.learnt: Bools = np.asarray(truth.any(axis=0) & ~self._always)
        self._exact = features.size <= _MAX_FLOAT64_CELLS
        dtype = torch.float64 if self._exact else torch.float32
        self._truth = torch.from_numpy(truth[:, self.learnt]).to(device, dtype)
        x = torch.from_numpy(features).to(device, dtype)
        self._centre = x.mean(dim=0)
        self._axes, self._x, spread = _principal_axes(x.sub_(self._centre))
        self._spread = torch.cat([spread, spread.new_tensor([len(x)])])
        # Curvature only steers the steps, so a rough copy changes the speed and not the answer.
        self._rough = self._x.bfloat16() if rough and not self._exact else self._x
        self._fitted: dict[tuple[float, float], Tensor] = {}

    def fit(self, c: float = 1.0, smoothing: float = 0.0) -> Linear:
        if (c, smoothing) not in self._fitted:
            self._fitted[c, smoothing] = self._solve(c, smoothing)
        theta = self._fitted[c, smoothing].double()
        learnt_weights = theta[:, :-1] @ self._axes.double().T
        weights = np.zeros((len(self.learnt), len(self._centre)))
        bias = np.where(self._always, -UNSEEN_LOGIT, UNSEEN_LOGIT)
        weights[self.learnt] = learnt_weights.cpu().numpy()
        bias[self.learnt] = (theta[:, -1] - learnt_weights @ self._centre.double()).cpu().numpy()
        return Linear(weights, bias)

    def _solve(self, c: float, smoothing: float) -> Tensor:
        classes = self._truth.shape[1]
        targets = (1 - smoothing) * self._truth + smoothing / self._link.outcomes(classes)
        strength = self._link.penalty_factor(classes) / c
        penalty = torch.full_like(self._spread, strength)
        penalty[-1] = 0
        theta = self._nearest_fit(c, smoothing)
        logits = self._logits(theta)
        loss = self._loss(theta, logits, targets, penalty)
        tolerance = (1e-12 if self._exact else 1e-7) * len(logits)
        for _ in range(_MAX_NEWTON_STEPS):
            p = self._link.probabilities(logits)
            gradient = _gathered(p - targets, self._x) + penalty * theta
            step = self._newton_step(p, gradient, penalty)
            gain, moved = -float((gradient * step).sum()), self._logits(step)
            size = 1.0
            while gain > tolerance and size > 1e-6:
                tried = self._loss(theta + size * step, logits + size * moved, targets, penalty)
                if tried <= loss - 1e-4 * size * gain:
                    loss = tried
                    break
                size /= 2
            theta, logits = theta + size * step, logits.add_(moved, alpha=size)
            if gain <= tolerance or size <= 1e-6:
                break
        return theta

    def _nearest_fit(self, c: float, smoothing: float) -> Tensor:
        def distance(key: tuple[float, float]) -> float:
            return float(abs(np.log(key[0] / c)) + abs(key[1] - smoothing))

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
        return self._x.new_zeros(self._truth.shape[1], len(self._spread))

    def _logits(self, theta: Tensor) -> Tensor:
        return torch.addmm(theta[:, -1], self._x, theta[:, :-1].T)

    def _loss(self, theta: Tensor, logits: Tensor, targets: Tensor, penalty: Tensor) -> float:
        terms = self._link.losses(logits, targets)
        return float(terms.sum(dtype=torch.float64) + (penalty * theta**2).double().sum() / 2)

    def _newton_step(self, p: Tensor, gradient: Tensor, penalty: Tensor) -> Tensor:
        """Conjugate gradients on Hessian · step = -gradient, stopped at a tenth of the residual."""
        values, vectors = torch.linalg.eigh(self._link.mean_curvature(p))
        scale = values.clamp(min=1e-9)[:, None] * self._spread + penalty

        def hessian_times(direction: Tensor) -> Tensor:
            x = self._rough
            change = (x @ direction[:, :-1].T.to(x.dtype) + direction[:, -1]).mul_(p)
            change -= p * self._link.coupled(change)
            return _gathered(change, x) + penalty * direction

        def preconditioned(residual: Tensor) -> Tensor:
            return self._link.identifiable(vectors @ (vectors.T @ residual / scale))

        step, residual = torch.zeros_like(gradient), -gradient
        direction = preconditioned(residual)
        size = first_size = float((residual * direction).sum())
        for _ in range(_MAX_INNER_STEPS):
            if size <= 0.01 * first_size:
                break
            pushed = hessian_times(direction)
            bend = float((direction * pushed).sum())
            if bend <= 0:
                break
            step += size / bend * direction
            residual = residual - size / bend * pushed
            eased = preconditioned(residual)
            size, previous = float((residual * eased).sum()), size
            direction = eased + size / previous * direction
        return step


def _gathered(residuals: Tensor, x: Tensor) -> Tensor:
    """The transpose of the map from weights and bias to logits."""
    weights = (residuals.T.to(x.dtype) @ x).to(residuals.dtype)
    return torch.cat([weights, residuals.sum(dim=0)[:, None]], dim=1)


def _principal_axes(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Orthonormal axes that span the rows, the rows along them, and their sums of squares."""
    if len(x) < x.shape[1]:
        left, singular, right = torch.linalg.svd(x, full_matrices=False)
        return right.T, left * singular, singular**2
    spread, axes = torch.linalg.eigh((x.T @ x).double())
    axes = axes.to(x.dtype)
    for rows in x.split(_ROWS_AT_ONCE):
        rows.copy_(rows @ axes)
    return axes, x, spread.clamp(min=0).to(x.dtype)
