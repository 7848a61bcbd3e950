"""Learning gated attention from bags' labels, together with a linear head that is then dropped."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from math import ceil, inf

import numpy as np
import torch
from torch import Tensor, nn

from uqcore.fitting.links import LINKS
from uqcore.fitting.tile_samples import TileSample, sample_tiles, tiles_per_bag
from uqcore.stats.arrays import IGNORED, Targets
from uqcore.stats.ood.neighbours import Vectors
from uqcore.stats.pooling import AttentionPooling

WIDTH = 64
ROUNDS = 2
"""How often the tiles are sampled, where the bags are too large to be held whole."""
_BAGS_PER_STEP = 16
_MIN_STEPS, _MAX_STEPS = 8, 100
"""Between two checks on the tuning bags. Within these, the steps are an epoch's."""
_MAX_CHECKS, _PATIENCE = 60, 10
_RATE, _DECAY, _MIN_GAIN = 2e-3, 0.1, 1e-3
_TEMPERATURES = (0.25, 0.5, 1, 2, 4)
"""A check takes the best of these, since calibration will mend overconfidence anyway."""


class _Network(nn.Module):
    """Attention and a head, on standardised tiles. It starts as the mean."""

    def __init__(self, features: int, classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        hidden = rng.standard_normal((2 * WIDTH, features), np.float32) / features**0.5
        self.hidden = nn.Parameter(torch.from_numpy(hidden))
        self.bias = nn.Parameter(torch.zeros(2 * WIDTH))
        self.output = nn.Parameter(torch.zeros(WIDTH))
        self.head = nn.Parameter(torch.zeros(classes, features))
        self.head_bias = nn.Parameter(torch.zeros(classes))

    def forward(self, bags: Sequence[TileSample]) -> Tensor:
        device = self.hidden.device
        tiles = torch.from_numpy(np.concatenate([bag.tiles for bag in bags])).to(device)
        counts = torch.from_numpy(np.concatenate([bag.log_counts for bag in bags])).to(device)
        values, gates = nn.functional.linear(tiles, self.hidden, self.bias).chunk(2, dim=1)
        scores = (values.tanh() * gates.sigmoid()) @ self.output + counts
        # A mask, since a GPU's scattered sums differ from run to run.
        owners = np.repeat(np.arange(len(bags)), [len(bag.tiles) for bag in bags])
        own = torch.from_numpy(owners == np.arange(len(bags))[:, None]).to(device)
        pooled = torch.where(own, scores, -inf).softmax(dim=1) @ tiles
        return pooled @ self.head.T + self.head_bias

    def pooling(self, centre: Vectors, scale: Vectors) -> AttentionPooling:
        """The attention alone, for tiles that are not standardised."""
        hidden, bias, output = (
            each.detach().cpu().numpy().copy() for each in (self.hidden, self.bias, self.output)
        )
        return AttentionPooling(hidden / scale, bias - (hidden / scale) @ centre, output)


def fit_attention(
    read_bags: Callable[[], Iterable[Vectors]],
    train_targets: Targets,
    tune_targets: Targets,
    link: str,
    device: torch.device,
    seed: int,
    progress: Callable[[], None] = lambda: None,
) -> AttentionPooling:
    """The attention that, trained on the training bags, did best on the tuning bags.

    `read_bags` streams the training bags and then the tuning bags, and may be called again.
    """
    rng, count = np.random.default_rng(seed), len(train_targets)
    targets = torch.from_numpy(np.concatenate([train_targets, tune_targets])).to(device)
    network: _Network | None = None
    pooling: AttentionPooling | None = None
    for _ in range(ROUNDS):
        bags: list[TileSample] = []  # Frees the last round's.
        for tiles in read_bags():
            limit = tiles_per_bag(len(targets), tiles.shape[1])
            bags.append(sample_tiles(tiles, limit, pooling, rng))
        if network is None:
            centre, scale = _moments(bags[:count])
            network = _Network(len(centre), targets.shape[1], rng).to(device)
        for bag in bags:
            np.divide(bag.tiles - centre, scale, out=bag.tiles)
        _train(network, bags, targets, count, link, rng, progress)
        pooling = network.pooling(centre, scale)
        if not any(bag.log_counts.any() for bag in bags):
            break
    assert pooling
    return pooling


def _moments(bags: Sequence[TileSample]) -> tuple[Vectors, Vectors]:
    """Each feature's mean and standard deviation over the tiles, with all bags weighing alike."""
    centre = sum(bag.tiles.mean(axis=0, dtype=np.float64) for bag in bags) / len(bags)
    variance = sum(((bag.tiles - centre) ** 2).mean(axis=0) for bag in bags) / len(bags)
    # A feature that hardly varies in training must not swamp the others in a new bag.
    scale = np.sqrt(np.maximum(variance, 0.01 * np.mean(variance) or 1))
    return np.asarray(centre, np.float32), np.asarray(scale, np.float32)


def _train(
    network: _Network,
    bags: Sequence[TileSample],
    targets: Tensor,
    train_count: int,
    link: str,
    rng: np.random.Generator,
    progress: Callable[[], None],
) -> None:
    """Trains on the first bags, and ends on the state with the lowest loss on the others."""

    def loss(logits: Tensor, wanted: Tensor) -> Tensor:
        losses = LINKS[link].losses(logits.T, (wanted == 1).float().T).T
        return (losses * (wanted != IGNORED)).sum(dim=1).mean()

    @torch.no_grad()
    def tune_loss() -> float:
        starts = range(train_count, len(bags), _BAGS_PER_STEP)
        logits = torch.cat([network(bags[start : start + _BAGS_PER_STEP]) for start in starts])
        return min(float(loss(logits / each, targets[train_count:])) for each in _TEMPERATURES)

    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY)
    steps = min(max(ceil(train_count / _BAGS_PER_STEP), _MIN_STEPS), _MAX_STEPS)
    best_loss, best_check, best = tune_loss(), 0, deepcopy(network.state_dict())
    for check in range(1, _MAX_CHECKS + 1):
        progress()
        for _ in range(steps):
            rows = rng.choice(train_count, min(train_count, _BAGS_PER_STEP), replace=False).tolist()
            optimiser.zero_grad()
            loss(network([bags[row] for row in rows]), targets[rows]).backward()
            optimiser.step()
        if (now := tune_loss()) < best_loss - _MIN_GAIN:
            best_loss, best_check, best = now, check, deepcopy(network.state_dict())
        elif check - best_check >= _PATIENCE:
            break
    network.load_state_dict(best)
