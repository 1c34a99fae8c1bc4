"""Two classifiers that stand in for a user's while the denoiser trains. Neither is reported."""

import torch
from torch import Tensor, nn

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import Level
from pointsec_ros.networks.layers import Descent, Features, Hop, dense
from pointsec_ros.offline.victims.parts import WideMax, head, max_and_mean, perceptron


class Surrogate(nn.Module):
    head: nn.Module

    def summarise(self, points: Tensor, packing: Packing) -> Tensor:
        raise NotImplementedError

    def forward(self, points: Tensor) -> Tensor:
        return self.head(self.summarise(points, Packing.whole(points)))


class Outline(Surrogate):
    """Sees an object's outermost points."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.each_point, self.pool = perceptron(3, 32, 32, 32), WideMax(32, 256)
        self.head = head(256, classes, 0.5)

    def summarise(self, points: Tensor, packing: Packing) -> Tensor:
        return self.pool(self.each_point(points.flatten(0, 1)), len(points))


class Texture(Surrogate):
    """Sees how every point lies among its neighbours."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.hops = nn.ModuleList([Hop(3, 16), Hop(16, 32)])
        self.descent = Descent(32, Level(centres=128, neighbours=16, width=64))
        self.fine, self.coarse = dense(32, 48), dense(64, 192)
        self.norm, self.head = nn.BatchNorm1d(480), head(480, classes, 0.5)

    def summarise(self, points: Tensor, packing: Packing) -> Tensor:
        rows = points.flatten(0, 1)
        level = Features(packing, rows, rows)
        near = level.near(rows, packing, 16)
        for hop in self.hops:
            level = Features(packing, rows, hop(level, rows, near).relu_())
        found = self.fine(level.values), self.coarse(self.descent(level).values)
        return self.norm(torch.cat([max_and_mean(values, len(points)) for values in found], 1))
