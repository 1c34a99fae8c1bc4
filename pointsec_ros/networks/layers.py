"""The point network that the denoiser and the encoder are both built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.kernels.products import Matrix, together
from pointsec_ros.networks.bundle import Level
from pointsec_ros.networks.fused import Fusion, Linear, can_fuse


@dataclass(frozen=True)
class Features:
    packing: Packing
    points: Tensor  # (rows, 3)
    values: Tensor  # (rows, C)

    def near(self, targets: Tensor, packing: Packing, k: int) -> Tensor:
        return kernels.neighbours(targets, packing, self.points, self.packing, k)


def packing_for(network: nn.Module, points: Tensor, distinct: Tensor) -> Packing:
    """A GPU would wait to learn a tight packing's size, and training weighs all objects alike."""
    return Packing(distinct, points.shape[1], tight=points.is_cpu and not network.training)


class _Dense(nn.Sequential):
    def forward(self, values: Tensor) -> Tensor:
        linear, norm = self
        if isinstance(norm, nn.Identity):
            return linear(values, relu=True)
        return norm(linear(values)).relu_()


def dense(inputs: int, outputs: int) -> nn.Module:
    """A linear layer, normalisation and ReLU."""
    return _Dense(Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


def fold_norms(network: nn.Module) -> None:
    """For inference: merge each `dense` layer's normalisation into its weights."""
    for layers in network.modules():
        match list(layers) if isinstance(layers, nn.Sequential) else None:
            case [nn.Linear() as linear, nn.BatchNorm1d() as norm, *_]:
                layers.add_module("0", nn.utils.fuse_linear_bn_eval(linear, norm))
                layers.add_module("1", nn.Identity())


class Hop(nn.Module):
    """For each target, the maximum over its neighbours of a linear map of value and offset.

    Being linear, the map is applied once a point, not once an edge as in PointNet++.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.value = nn.Linear(inputs, outputs, bias=False)
        self.offset = nn.Parameter(torch.randn(3, outputs))
        self.norm = nn.BatchNorm1d(outputs)
        self._before, self._after = Fusion(), Fusion()

    def forward(
        self,
        source: Features,
        targets: Tensor,
        near: Tensor,
        added: Tensor | None = None,
        where: Tensor | None = None,
    ) -> Tensor:
        """Plus `added`, and plus the linear map `where` (outputs, 3) of each target's place."""
        if can_fuse(targets, self.offset, not self.training):
            return self._fused(source, targets, near, added, where)
        values = self.value(source.values).float()
        # Offsets are small differences of large terms, which half precision would lose.
        with torch.autocast(targets.device.type, enabled=False):
            pooled = kernels.gather_max(values.addmm_(source.points, self.offset), near)
            pooled.addmm_(targets, self.offset, alpha=-1)
        heard: Tensor = self.norm(pooled)
        heard = heard if where is None else heard.addmm_(targets, where.T)
        return heard if added is None else heard.add_(added)

    def _fused(
        self,
        source: Features,
        targets: Tensor,
        near: Tensor,
        added: Tensor | None,
        where: Tensor | None,
    ) -> Tensor:
        weight, offset, norm = self.value.weight, self.offset, self.norm
        normalising: Any = norm.weight, norm.bias, norm.running_mean, norm.running_var
        steps: Any = norm.num_batches_tracked  # Torch does not count changes to the statistics
        placing = () if where is None else (where,)

        def before() -> Matrix:
            return Matrix(weight.T[None], weight.new_zeros(len(weight)), beside=offset)

        def after() -> Matrix:
            scale, shift, mean, variance = normalising
            gains = scale / (variance + norm.eps).sqrt()
            own = sum((each.T for each in placing), -offset * gains)
            return Matrix(own[None], shift - mean * gains, gains=gains)

        offered = self._before.of(before, weight, offset)(source.values, beside=source.points)
        kernel = self._after.of(after, offset, *normalising, *placing, steps)
        return kernel(targets, pooled=offered, near=near, added=added)


class Mix(nn.Module):
    """A residual perceptron over each point."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(dense(width, 2 * width), Linear(2 * width, width))

    def forward(self, values: Tensor) -> Tensor:
        widen, narrow = self.layers
        return narrow(widen(values), added=values)


class Descent(nn.Module):
    """One level: summarise the points at the first few, then let those talk to each other."""

    def __init__(self, inputs: int, level: Level) -> None:
        super().__init__()
        self.level = level
        self.down = Hop(inputs, level.width)
        self.where = nn.Linear(3, level.width, bias=False)
        self.mixes = nn.ModuleList(Mix(level.width) for _ in range(level.hops + 1))
        self.hops = nn.ModuleList(Hop(level.width, level.width) for _ in range(level.hops))

    def forward(self, source: Features) -> Features:
        (packing, rows), k = source.packing.first(self.level.centres), self.level.neighbours
        centres = source.points.index_select(0, rows)
        first, *mixes = self.mixes
        near = source.near(centres, packing, k)
        values = first(self.down(source, centres, near, where=self.where.weight))
        if self.hops:
            near = kernels.neighbours(centres, packing, centres, packing, k)
        for hop, mix in zip(self.hops, mixes, strict=True):
            values = mix(hop(Features(packing, centres, values), centres, near, values))
        return Features(packing, centres, values)


class Pyramid(nn.Module):
    """Ever coarser features of each object, the input first, and a summary of the whole."""

    def __init__(self, inputs: int, levels: Sequence[Level], summary: int) -> None:
        super().__init__()
        widths = [inputs, *(level.width for level in levels)]
        self.descents = nn.ModuleList(map(Descent, widths, levels))
        self.summary = dense(widths[-1], summary)

    def forward(self, finest: Features) -> tuple[list[Features], Tensor]:
        levels = [finest]
        with together():
            for descent in self.descents:
                levels.append(descent(levels[-1]))
            widened = self.summary(levels[-1].values)
        return levels, kernels.gather_max(widened, levels[-1].packing.table())


class Ascent(nn.Module):
    """Carry what a `Pyramid` found back to each of its input points."""

    def __init__(self, inputs: int, levels: Sequence[Level], summary: int) -> None:
        super().__init__()
        widths = [*(level.width for level in reversed(levels)), inputs]
        self.whole = Linear(summary, widths[0])
        self.mixes = nn.ModuleList(map(Mix, widths[:-1]))
        self.ups = nn.ModuleList(map(Hop, widths[:-1], widths[1:]))

    def forward(self, levels: list[Features], summary: Tensor) -> Tensor:
        coarser = levels[-1]
        values = coarser.values + coarser.packing.spread(self.whole(summary))
        with together():
            for mix, up, finer in zip(self.mixes, self.ups, levels[-2::-1], strict=True):
                near = coarser.near(finer.points, finer.packing, 3)
                values = up(replace(coarser, values=mix(values)), finer.points, near, finer.values)
                coarser = finer
        return values
