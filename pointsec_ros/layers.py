"""The point network that the denoiser and the encoder are both built from."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointsec_ros import kernels
from pointsec_ros.bundle import Level


@dataclass(frozen=True)
class Features:
    points: Tensor  # (B, N, 3)
    values: Tensor  # (B, N, C)


class Norm(nn.BatchNorm1d):
    """Batch normalisation of the last axis."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view(input.shape)


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), Norm(outputs), nn.ReLU(True))


def fold_norms(network: nn.Module) -> None:
    """For inference: merge each `dense` layer's normalisation into its weights."""
    for layers in network.modules():
        if isinstance(layers, nn.Sequential) and isinstance(layers[1], Norm):
            assert isinstance(layers[0], nn.Linear)
            layers[0], layers[1] = nn.utils.fuse_linear_bn_eval(layers[0], layers[1]), nn.Identity()


def pool(values: Tensor) -> Tensor:
    """(B, C): the maximum over each object's points."""
    count, size, _ = values.shape
    rows = torch.arange(count * size, dtype=torch.int32, device=values.device)
    return kernels.gather_max(values, rows.view(count, 1, size))[:, 0]


class Hop(nn.Module):
    """For each target, the maximum over its neighbours of a linear map of value and offset.

    Being linear, the map is applied once a point, not once an edge as in PointNet++.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.value = nn.Linear(inputs, outputs, bias=False)
        self.offset = nn.Parameter(torch.randn(3, outputs))
        self.norm = Norm(outputs)

    def forward(self, source: Features, targets: Tensor, near: Tensor) -> Tensor:
        values = self.value(source.values.flatten(0, 1)).float()
        # Offsets are small differences of large terms, which half precision would lose.
        with torch.autocast(targets.device.type, enabled=False):
            values.addmm_(source.points.flatten(0, 1), self.offset)
            pooled = kernels.gather_max(values.unflatten(0, source.points.shape[:2]), near)
            pooled = pooled.flatten(0, 1).addmm_(targets.flatten(0, 1), self.offset, alpha=-1)
        normed: Tensor = self.norm(pooled.unflatten(0, targets.shape[:2]))
        return normed


class Mix(nn.Module):
    """A residual perceptron over each point."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(dense(width, 2 * width), nn.Linear(2 * width, width))

    def forward(self, values: Tensor) -> Tensor:
        mixed: Tensor = self.layers(values).to(values.dtype).add_(values)
        return mixed


class Descent(nn.Module):
    """One level: summarise the points at the first few, then let those talk to each other."""

    def __init__(self, inputs: int, level: Level) -> None:
        super().__init__()
        self.level = level
        self.down = Hop(inputs, level.width)
        self.where = nn.Linear(3, level.width, bias=False)
        self.mixes = nn.ModuleList(Mix(level.width) for _ in range(level.hops + 1))
        self.hops = nn.ModuleList(Hop(level.width, level.width) for _ in range(level.hops))

    def forward(self, source: Features, distinct: Tensor) -> Features:
        centres, k = source.points[:, : self.level.centres].contiguous(), self.level.neighbours
        near = kernels.neighbours(centres, source.points, distinct, k)
        values = self.mixes[0](self.down(source, centres, near) + self.where(centres))
        if self.hops:
            near = kernels.neighbours(centres, centres, distinct, k)
        for hop, mix in zip(self.hops, self.mixes[1:], strict=True):  # type: ignore[call-overload]
            values = mix(values + hop(Features(centres, values), centres, near))
        return Features(centres, values)


class Pyramid(nn.Module):
    """Ever coarser features of each object, the input first, and a summary of the whole."""

    def __init__(self, inputs: int, levels: Sequence[Level], summary: int) -> None:
        super().__init__()
        widths = [inputs, *(level.width for level in levels)]
        self.descents = nn.ModuleList(map(Descent, widths, levels))
        self.summary = dense(widths[-1], summary)

    def forward(self, finest: Features, distinct: Tensor) -> tuple[list[Features], Tensor]:
        levels = [finest]
        for descent in self.descents:
            levels.append(descent(levels[-1], distinct))
        return levels, pool(self.summary(levels[-1].values))


class Ascent(nn.Module):
    """Carry what a `Pyramid` found back to each of its input points."""

    def __init__(self, inputs: int, levels: Sequence[Level], summary: int) -> None:
        super().__init__()
        widths = [*(level.width for level in reversed(levels)), inputs]
        self.whole = nn.Linear(summary, widths[0])
        self.mixes = nn.ModuleList(map(Mix, widths[:-1]))
        self.ups = nn.ModuleList(map(Hop, widths[:-1], widths[1:]))

    def forward(self, levels: list[Features], summary: Tensor, distinct: Tensor) -> Tensor:
        points = levels[-1].points
        values: Tensor = levels[-1].values + self.whole(summary)[:, None]
        for mix, up, finer in zip(self.mixes, self.ups, levels[-2::-1], strict=True):
            near = kernels.neighbours(finer.points, points, distinct, 3)
            values = finer.values + up(Features(points, mix(values)), finer.points, near)
            points = finer.points
        return values
