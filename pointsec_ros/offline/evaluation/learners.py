"""Small networks that a user or an attacker trains on protected clouds."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH, _BATCH = 96, 512


def fit(
    inputs: np.ndarray, targets: np.ndarray, steps: int = 1200
) -> Callable[[np.ndarray], np.ndarray]:
    """A perceptron over rows: a classifier if the targets are integers, else a regressor."""
    centre, spread = inputs.mean(0), inputs.std(0) + 1e-6

    def scaled(rows: np.ndarray) -> Tensor:
        return torch.tensor((rows - centre) / spread, dtype=torch.float32)

    classifies = targets.dtype.kind in "iu"
    x, y = scaled(inputs), torch.tensor(targets, dtype=torch.long if classifies else torch.float32)
    loss = functional.cross_entropy if classifies else functional.mse_loss
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = nn.Sequential(
            *(nn.Linear(x.shape[1], _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()),
            nn.Linear(_WIDTH, int(y.max()) + 1 if classifies else y.shape[1]),
        )
        optimiser = torch.optim.Adam(network.parameters())
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
            rows = torch.randint(len(x), (_BATCH,))
            optimiser.zero_grad()
            loss(network(x[rows]), y[rows]).backward()
            optimiser.step()

    @torch.no_grad()
    def predict(rows: np.ndarray) -> np.ndarray:
        outputs = (network(some) for some in scaled(rows).split(1 << 16))
        return torch.cat([some.argmax(1) if classifies else some for some in outputs]).numpy()

    return predict
