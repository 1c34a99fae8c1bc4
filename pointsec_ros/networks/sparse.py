"""A U-Net over sparse columns. Every layer is a gather and a matrix product, in both directions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute.kernels.columns import Links


def _gather(values: Tensor, rows: Tensor) -> Tensor:
    return values.index_select(0, rows.flatten()).view(len(rows), -1)


class _Convolve(torch.autograd.Function):
    """Neighbourhoods are mutual, so the gradient is the mirrored convolution, with no scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor, near: Tensor) -> Tensor:
        context.save_for_backward(values, weight, near)
        return functional.linear(_gather(values, near), weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        values, weight, near = context.saved_tensors
        width, around = len(weight), _gather(gradient, near)
        mirrored = weight.view(width, 9, width).flip(1).permute(2, 1, 0).reshape(width, -1)
        of_weight = (around.T @ values).view(9, width, width).flip(0).transpose(0, 1)
        return functional.linear(around, mirrored), of_weight.flatten(1), gradient.sum(0), None


class _Rearrange(torch.autograd.Function):
    """A gather that takes each row once at most, so that its gradient is the inverse gather."""

    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor, inverse: Tensor) -> Tensor:
        context.inverse = inverse
        return values.index_select(0, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, context.inverse), None, None


class _Activate(torch.autograd.Function):
    """ReLU, after which the row of the empty columns is zero again."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        values.relu_()[0] = 0
        context.mark_dirty(values)
        context.save_for_backward(values)
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward(gradient, context.saved_tensors[0], 0)


class _Linear(nn.Linear):
    """In the precision of its input."""

    def forward(self, values: Tensor) -> Tensor:
        return functional.linear(values, self.weight.to(values.dtype), self.bias.to(values.dtype))


class _Block(nn.Linear):
    """A residual 3 x 3 convolution."""

    def __init__(self, width: int) -> None:
        super().__init__(9 * width, width)

    def convolve(self, values: Tensor, links: Links) -> Tensor:
        weights = self.weight.to(values.dtype), self.bias.to(values.dtype)
        return _Activate.apply(_Convolve.apply(values, *weights, links.near).add_(values))


class SparseUNet(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.stem = _Linear(inputs, widths[0])
        self.downs = nn.ModuleList(_Linear(4 * fine, coarse) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(_Linear(coarse, 4 * fine) for fine, coarse in pairwise(widths))
        # The coarse levels have few rows, so they can afford the second block.
        self.descents = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(min(level, 2)))
            for level, width in enumerate(widths[1:], 1)
        )
        self.ascents = nn.ModuleList(map(_Block, widths[:-1]))
        self.head = _Linear(widths[0], outputs)

    def forward(self, traits: Tensor, levels: Sequence[Links]) -> Tensor:
        values, skips = _Activate.apply(self.stem(traits)), []
        for index, (finer, links) in enumerate(pairwise(levels)):
            skips.append(values)
            quarters = _Rearrange.apply(values, links.children.flatten(), finer.parents)
            values = _Activate.apply(self.downs[index](quarters.view(len(links.near), -1)))
            for block in self.descents[index]:  # type: ignore[attr-defined]
                values = block.convolve(values, links)
        for index in reversed(range(len(skips))):
            links, children = levels[index], levels[index + 1].children.flatten()
            quarters = self.ups[index](values).view(len(children), -1)
            values = _Rearrange.apply(quarters, links.parents, children).add_(skips[index])
            values = self.ascents[index].convolve(_Activate.apply(values), links)  # type: ignore[operator]
        return self.head(values)
