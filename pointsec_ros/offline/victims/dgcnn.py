"""DGCNN (Wang et al., ACM TOG 2019): each layer finds its neighbours in feature space."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.networks.layers import dense
from pointsec_ros.offline.victims.parts import head, max_and_mean, own_neighbours, scaled

_NEIGHBOURS = 20


class EdgeConv(nn.Module):
    """Linear up to its activation, the edge function runs once a point, not once an edge."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.difference = nn.Linear(inputs, outputs, bias=False)
        self.own = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, values: Tensor, near: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            pooled = kernels.gather_max(self.difference(values), near)
            edges = pooled.addmm_(values, (self.own.weight - self.difference.weight).T)
            return functional.leaky_relu(self.norm(edges), 0.2, inplace=True)


class DGCNN(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        *widths, wide = scaled(scale, 64, 64, 128, 256, 1024)
        self.layers = nn.ModuleList(map(EdgeConv, [3, *widths], widths))
        self.widen = dense(sum(widths), wide)
        self.head = head(2 * wide, classes, scale)

    def forward(self, points: Tensor) -> Tensor:
        values, near = points.flatten(0, 1), own_neighbours(points, _NEIGHBOURS)
        found: list[Tensor] = []
        for layer in self.layers:
            if found:
                near = kernels.feature_neighbours(
                    values.unflatten(0, points.shape[:2]), _NEIGHBOURS
                )
            found.append(values := layer(values, near))
        return self.head(max_and_mean(self.widen(torch.cat(found, 1)), len(points)))
