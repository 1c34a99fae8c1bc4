"""PointConv (Wu et al., CVPR 2019): filters made from offsets, weighted by inverse density."""

import torch
from torch import Tensor, nn

from pointsec_ros.networks.layers import dense
from pointsec_ros.offline.victims.parts import group, head, object_rows, perceptron, scaled, take

_FILTERS = 16


class Convolution(nn.Module):
    def __init__(self, inputs: int, widths: list[int], keep: int, bandwidth: float) -> None:
        super().__init__()
        self.keep, self.bandwidth = keep, bandwidth
        self.features = perceptron(inputs + 3, *widths)
        self.filters = perceptron(3, 8, 8, _FILTERS)
        self.density = nn.Sequential(perceptron(1, 16, 8), nn.Linear(8, 1), nn.Sigmoid())
        self.finish = dense(_FILTERS * widths[-1], widths[-1])

    def forward(self, points: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        rows, norms = points.flatten(0, 1), points.square().sum(2)
        if self.keep > 1:
            chosen, near = group(points, self.keep, 32)
            centres = take(rows, chosen)
        else:
            centres = points.mean(1, keepdim=True)
            near = object_rows(len(points), len(rows), rows.device)
        with torch.autocast(rows.device.type, enabled=False):
            squares = norms[:, None] + norms[..., None] - 2 * points @ points.mT
        sparseness = take(1 / (squares / (-2 * self.bandwidth**2)).exp().sum(2).flatten(), near)
        weights = self.density((sparseness / sparseness.amax(1, keepdim=True)).view(-1, 1))
        offsets = (take(rows, near) - centres.view(-1, 1, 3)).flatten(0, 1)
        features = self.features(torch.cat([offsets, take(values, near.flatten())], 1)) * weights
        filters = self.filters(offsets).unflatten(0, near.shape)
        return centres, self.finish((features.unflatten(0, near.shape).mT @ filters).flatten(1))


class PointConv(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        first, second = scaled(scale, 64, 64, 128), scaled(scale, 128, 128, 256)
        third = scaled(scale, 256, 512, 1024)
        self.layers = nn.ModuleList(
            [
                Convolution(3, first, keep=512, bandwidth=0.1),
                Convolution(first[-1], second, keep=128, bandwidth=0.2),
                Convolution(second[-1], third, keep=1, bandwidth=0.4),
            ]
        )
        self.head = head(third[-1], classes, scale)

    def forward(self, points: Tensor) -> Tensor:
        values = points.flatten(0, 1)
        for layer in self.layers:
            points, values = layer(points, values)
        return self.head(values)
