"""A Newton step of a linear probe, by preconditioned conjugate gradients.

Parameters are (classes, features + 1), with the bias last. Cells are (classes, cases), and come
in blocks of cases.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from uqcore.fitting.links import Softmax

_MAX_STEPS = 250
_SLIGHT = 0.03
"""Leaving out cases below this share of the usual curvature takes less than that share of it."""
_MOST_TO_COPY = 0.6
_NARROW = 16


def forward(theta: Tensor, x: Tensor) -> Tensor:
    """The map from weights and bias to logits."""
    weights = theta[:, :-1].to(x.dtype)
    # With few classes, a CPU is quicker with the cases first, even after transposing the result.
    is_narrow = x.device.type == "cpu" and _NARROW * len(weights) <= x.shape[1]
    logits = (x @ weights.T).T.contiguous() if is_narrow else weights @ x.T
    return logits.to(theta.dtype).add_(theta[:, -1:])


def backward(cells: Tensor, x: Tensor) -> Tensor:
    """The transpose of `forward`."""
    weights = (cells.to(x.dtype) @ x).to(cells.dtype)
    return torch.cat([weights, cells.sum(dim=1, keepdim=True)], dim=1)


class Hessian:
    """The objective's curvature where the probabilities are `p`.

    `x` holds the cases along their principal axes, and `variances` their spread along each.
    """

    def __init__(
        self,
        link: Softmax,
        p: Sequence[Tensor],
        x: Sequence[Tensor],
        variances: Tensor,
        penalty: Tensor,
    ) -> None:
        self._link, self._penalty = link, penalty
        cases = sum(map(len, x))
        usual = torch.stack([_doubt(cells).sum(dim=1, keepdim=True) for cells in p]).sum(0) / cases
        self._blocks = [_in_doubt(*block, usual) for block in zip(p, x, strict=True)]
        # A class's curvature comes from the cases that are in doubt about it. Measured from their
        # centre, its weights hardly interact with its bias or with each other.
        sums = penalty.new_zeros(len(p[0]), len(penalty))
        for cells, rows in self._blocks:
            sums += backward(_doubt(cells), rows)
        self._doubt = sums[:, -1:].clamp(min=1e-9 * cases)
        self._centres = sums[:, :-1] / self._doubt
        self._diagonal = self._doubt * variances + penalty[:-1]

    def times(self, direction: Tensor) -> Tensor:
        product = self._penalty * direction
        for p, x in self._blocks:
            change = forward(direction, x).mul_(p)
            product += backward(change.addcmul_(p, self._link.coupled(change), value=-1), x)
        return product

    def roughly_solved(self, residual: Tensor) -> Tensor:
        """The preconditioner, which takes each class by itself."""
        residual = self._link.identifiable(residual)
        weights = (residual[:, :-1] - self._centres * residual[:, -1:]) / self._diagonal
        bias = residual[:, -1:] / self._doubt - (weights * self._centres).sum(dim=1, keepdim=True)
        return self._link.identifiable(torch.cat([weights, bias], dim=1))

    def solved(self, residual: Tensor, share: float) -> Tensor:
        """The step for which Hessian · step = `residual`, but for `share` of its squared norm."""
        step, direction = torch.zeros_like(residual), self.roughly_solved(residual)
        squared_norm = first_squared_norm = float((residual * direction).sum())
        for _ in range(_MAX_STEPS):
            if squared_norm <= share * first_squared_norm:
                break
            change = self.times(direction)
            curvature = float((direction * change).sum())
            if curvature <= 0:
                break
            step.add_(direction, alpha=squared_norm / curvature)
            residual = residual.sub(change, alpha=squared_norm / curvature)
            preconditioned = self.roughly_solved(residual)
            squared_norm, previous = float((residual * preconditioned).sum()), squared_norm
            direction = preconditioned.add_(direction, alpha=squared_norm / previous)
        return step


def _doubt(p: Tensor) -> Tensor:
    """Each cell's own curvature, p (1 - p)."""
    return p.addcmul(p, p, value=-1)


def _in_doubt(p: Tensor, x: Tensor, usual: Tensor) -> tuple[Tensor, Tensor]:
    """A block without the cases that add little curvature to any class, if those are many."""
    [kept] = torch.where((_doubt(p) - _SLIGHT * usual).amax(dim=0) > 0)
    return (p, x) if len(kept) > _MOST_TO_COPY * len(x) else (p[:, kept], x.index_select(0, kept))
