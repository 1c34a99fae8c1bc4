"""When a layer runs as one kernel in place of its Torch form, and the weights kept for that."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pointsec_ros.compute.kernels.products import Matrix, Product, catch_up


def can_fuse(values: Tensor, weight: Tensor, fits: bool = True) -> bool:
    """For frozen weights on the CPU, as long as nobody asks for a gradient.

    If not, the Torch form will read the values, so no product may be left waiting.
    """
    wanted = torch.is_grad_enabled() or weight.requires_grad
    if fits and values.is_cpu and not wanted and weight.dtype == torch.float32:
        return True
    catch_up()
    return False


class Fusion:
    """A layer's kernel, made anew whenever Torch counts a change to its weights."""

    def __init__(self) -> None:
        self._stamp: object = None

    def of(self, matrix: Callable[[], Matrix], *weights: Tensor, half: bool = False) -> Product:
        stamp = half, [(w.data_ptr(), w.is_inference() or w._version) for w in weights]
        if stamp != self._stamp:
            # While they are held, no other weights can come to lie at their addresses.
            self._held = [weight.detach() for weight in weights]
            with torch.autocast("cpu", enabled=False):
                self._product, self._stamp = Product(matrix(), half), stamp
        return self._product


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.fusion = Fusion()

    def forward(self, values: Tensor, added: Tensor | None = None, relu: bool = False) -> Tensor:
        """With `added`, the result has its precision."""
        weight, bias = self.weight, self.bias
        if can_fuse(values, weight, bias is not None and values.dim() == 2):
            return self.fusion.of(self.matrix, weight, bias)(values, added=added, relu=relu)
        values = super().forward(values)
        values = values if added is None else values.to(added.dtype).add_(added)
        return values.relu_() if relu else values

    def matrix(self) -> Matrix:
        return Matrix(self.weight.T[None], self.bias)
