"""Train a plain classifier on clean shapes: a victim, or a surrogate for one."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.training.augment import vary_shape
from pointsec_ros.offline.training.loop import optimise
from pointsec_ros.scene.objects import in_unit_ball

BATCH = 32


def draw_shapes(
    data: DataSet, count: int, rng: Generator, device: torch.device, *, varied: bool = True
) -> tuple[Tensor, Tensor]:
    """Shapes (count, POINTS, 3) in the unit ball, and their classes."""
    drawn = [data.examples[i] for i in rng.integers(len(data.examples), size=count)]
    drawn = [vary_shape(example, rng) for example in drawn] if varied else drawn
    xyz = np.array([np.resize(example.xyz, (POINTS, 3)) for example in drawn], np.float32)
    labels = torch.tensor([example.label for example in drawn], device=device)
    return in_unit_ball(torch.from_numpy(xyz).to(device)), labels


def train_classifier(
    network: nn.Module, data: DataSet, steps: int, checkpoint: Path, rng: Generator
) -> None:
    device = next(network.parameters()).device

    def loss() -> Tensor:
        points, labels = draw_shapes(data, BATCH, rng, device)
        placing = torch.empty(BATCH, 1, 4, device=device).uniform_(-1, 1)
        points = points * (1 + 0.1 * placing[..., :1]) + 0.05 * placing[..., 1:]
        return functional.cross_entropy(network(points), labels, label_smoothing=0.1)

    optimise(network, loss, steps, checkpoint)
