"""A U-Net over sparse columns. Every layer is a gather and a matrix product, in both directions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute.kernels.columns import Links
from pointsec_ros.compute.kernels.products import Matrix, Product, together
from pointsec_ros.networks.fused import Linear, can_fuse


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


class _Layer(Linear):
    """Of each column alone, and in the precision of its input."""

    def apply_to(self, values: Tensor) -> Tensor:
        if can_fuse(values, self.weight):
            return self.kernel(values)(values)
        return functional.linear(values, *self.cast(values))

    def activated(self, values: Tensor) -> Tensor:
        if can_fuse(values, self.weight):
            return self.fused(values)
        return _Activate.apply(self.apply_to(values))

    def cast(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return self.weight.to(values.dtype), self.bias.to(values.dtype)

    def kernel(self, values: Tensor) -> Product:
        half = values.dtype == torch.bfloat16
        return self.fusion.of(self.matrix, self.weight, self.bias, half=half)

    def fused(self, values: Tensor, **parts: Any) -> Tensor:
        """With `_Activate`."""
        return self.kernel(values)(values, relu=True, blank=True, half=True, **parts)


class _Down(_Layer):
    """From the four quarters of each column."""

    def descend(self, values: Tensor, finer: Links, links: Links) -> Tensor:
        if can_fuse(values, self.weight):
            return self.fused(values, table=links.children)
        quarters = _Rearrange.apply(values, links.children.flatten(), finer.parents)
        return self.activated(quarters.view(len(links.near), -1))

    def matrix(self) -> Matrix:
        return Matrix(self.weight.T.unflatten(0, (4, -1)), self.bias)


class _Up(_Layer):
    """To the four quarters of each column, where it adds to what the descent found."""

    def ascend(self, values: Tensor, skip: Tensor, links: Links, coarser: Links) -> Tensor:
        if can_fuse(values, self.weight):
            return self.fused(values, parents=links.parents, added=skip)
        children = coarser.children.flatten()
        quarters = self.apply_to(values).view(len(children), -1)
        return _Activate.apply(_Rearrange.apply(quarters, links.parents, children).add_(skip))

    def matrix(self) -> Matrix:
        return Matrix(self.weight.unflatten(0, (4, -1)).mT, self.bias.view(4, -1))


class _Block(_Layer):
    """A residual 3 x 3 convolution."""

    def __init__(self, width: int) -> None:
        super().__init__(9 * width, width)

    def convolve(self, values: Tensor, links: Links) -> Tensor:
        if can_fuse(values, self.weight):
            return self.fused(values, table=links.near, added=values)
        return _Activate.apply(_Convolve.apply(values, *self.cast(values), links.near).add_(values))

    def matrix(self) -> Matrix:
        return Matrix(self.weight.T.unflatten(0, (9, -1)), self.bias)


class SparseUNet(nn.Module):
    """Once frozen, it runs on a CPU in bfloat16 wherever the processor multiplies that faster."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.stem = _Layer(inputs, widths[0])
        self.downs = nn.ModuleList(_Down(4 * fine, coarse) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(_Up(coarse, 4 * fine) for fine, coarse in pairwise(widths))
        # The coarse levels have few rows, so they can afford the second block.
        self.descents = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(min(level, 2)))
            for level, width in enumerate(widths[1:], 1)
        )
        self.ascents = nn.ModuleList(map(_Block, widths[:-1]))
        self.head = _Layer(widths[0], outputs)

    @together()
    def forward(self, traits: Tensor, levels: Sequence[Links]) -> Tensor:
        values, skips = self.stem.activated(traits), []
        for down, blocks, pair in zip(self.downs, self.descents, pairwise(levels), strict=True):
            skips.append((values, *pair))
            values = down.descend(values, *pair)  # type: ignore[operator]
            for block in blocks:  # type: ignore[attr-defined]
                values = block.convolve(values, pair[1])
        for up, block in reversed([*zip(self.ups, self.ascents, strict=True)]):
            skip, links, coarser = skips.pop()
            values = block.convolve(up.ascend(values, skip, links, coarser), links)  # type: ignore[operator]
        return self.head.apply_to(values)
