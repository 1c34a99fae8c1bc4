"""Layers that the classifiers share. Points of a batch travel as rows, object after object."""

import torch
from torch import Tensor, nn

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.layers import dense

_POINTS_AT_ONCE = 1024  # whose widest layer then stays in a CPU's cache


def scaled(scale: float, *widths: int) -> list[int]:
    return [max(8, round(width * scale)) for width in widths]


def perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(*map(dense, widths[:-1], widths[1:]))


def head(inputs: int, classes: int, scale: float) -> nn.Sequential:
    first, second = scaled(max(scale, 0.5), 512, 256)
    layers = dense(inputs, first), nn.Dropout(0.3), dense(first, second), nn.Dropout(0.3)
    return nn.Sequential(*layers, nn.Linear(second, classes))


def take(values: Tensor, rows: Tensor) -> Tensor:
    """values[rows], by the faster path."""
    return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def object_rows(count: int, total: int, device: torch.device) -> Tensor:
    return torch.arange(total, dtype=torch.int32, device=device).view(count, -1)


def own_neighbours(points: Tensor, k: int) -> Tensor:
    """(B * N, k): the rows nearest to each of `points` (B, N, 3), itself first."""
    rows, packing = points.flatten(0, 1), Packing.whole(points)
    return kernels.neighbours(rows, packing, rows, packing, k)


def group(points: Tensor, keep: int, k: int) -> tuple[Tensor, Tensor]:
    """The rows (B, keep) of farthest points, and the rows (B * keep, k) of their neighbours."""
    rows, among = points.flatten(0, 1), Packing.whole(points)
    centres = kernels.farthest_rows(points, min(keep, points.shape[1]))[0]
    asked = take(rows, centres)
    return centres, kernels.neighbours(asked.flatten(0, 1), Packing.whole(asked), rows, among, k)


def max_and_mean(values: Tensor, count: int) -> Tensor:
    highest = kernels.gather_max(values, object_rows(count, len(values), values.device))
    return torch.cat([highest, values.unflatten(0, (count, -1)).mean(1)], 1)


class WideMax(nn.Module):
    """A wide linear layer and the maximum over points, with gradients only for the winners."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.finish = nn.BatchNorm1d(outputs)

    def forward(self, values: Tensor, count: int) -> Tensor:
        size, winners = len(values) // count, []
        step = max(1, _POINTS_AT_ONCE // size) * size if values.is_cpu else len(values)
        with torch.no_grad():
            for first in range(0, len(values), step):
                wide = self.linear(values[first : first + step])
                rows = object_rows(len(wide) // size, len(wide), wide.device)
                winners.append(kernels.gather_argmax(wide, rows) + first)
        return self.finish((take(values, torch.cat(winners)) * self.linear.weight).sum(2))
