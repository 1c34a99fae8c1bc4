"""The two invertible maps: G for shape codes and F for points."""

import math

import torch
from torch import Tensor, nn

from pointsec_ros.compute.kernels import cpu
from pointsec_ros.networks.fused import Linear, can_fuse

_HIDDEN = 32


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    last = Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(), last)


def gaussian_nll(residual: Tensor, log_determinant: Tensor) -> Tensor:
    """The mean negative log-likelihood, for each dimension, of a flow's distance from its mean."""
    size = residual.shape[-1]
    energy = 0.5 * residual.square().sum(-1) - log_determinant
    return energy.mean() / size + 0.5 * math.log(2 * math.pi)


class ShapeFlow(nn.Module):
    """G: two RealNVP couplings from the encoder's features to the shape code."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.couplings = nn.ModuleList(_perceptron(size // 2, 2 * size, size) for _ in range(2))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The codes, and the log-determinant of each."""
        fixed, moved = features.chunk(2, -1)
        log_determinant = features.new_zeros(len(features))
        for coupling in self.couplings:
            log_scale, shift = coupling(fixed).chunk(2, -1)
            log_scale = log_scale.tanh()
            fixed, moved = moved * log_scale.exp() + shift, fixed
            log_determinant = log_determinant + log_scale.sum(-1)
        return torch.cat([fixed, moved], -1), log_determinant


class PointFlow(nn.Module):
    """F: from a point of the unit ball and its object's code to z minus its component's mean.

    An affine map of each axis, then one coupling in which x steers y and z. Scales are bounded
    below, so the inverse cannot blow up rounding. Its weights travel in each protected message,
    which makes this architecture part of the format.
    """

    def __init__(self, code: int) -> None:
        super().__init__()
        self.from_code = _perceptron(code, _HIDDEN, 6 + _HIDDEN)
        self.from_x = nn.Parameter(torch.randn(_HIDDEN))
        self.coupling = Linear(_HIDDEN, 4)

    def forward(self, points: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The residuals (B, N, 3), and the log-determinant (B, N) of each."""
        if can_fuse(points, self.from_x):
            found = points.new_empty(points.shape), points.new_empty(points.shape[:2])
            given = points.contiguous(), self.from_code(codes), self.from_x
            cpu.launch("flow_points", len(points), *given, *self.coupling.parameters(), *found)
            return found
        log_scale, shift, context = self._condition(codes)
        x, rest = torch.addcmul(shift, _turned(points), log_scale.exp()).split([1, 2], 1)
        log_stretch, bend = self._couple(x, context)
        residuals = torch.cat([x, torch.addcmul(bend, rest, log_stretch.exp())], 1)
        return _turned(residuals), log_scale.sum(1) + log_stretch.sum(1)

    def inverse(self, residuals: Tensor, codes: Tensor) -> Tensor:
        log_scale, shift, context = self._condition(codes)
        x, rest = _turned(residuals).split([1, 2], 1)
        log_stretch, bend = self._couple(x, context)
        scaled = torch.cat([x, (rest - bend) / log_stretch.exp()], 1)
        return _turned((scaled - shift) / log_scale.exp())

    def _condition(self, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        log_scale, shift, context = self.from_code(codes)[..., None].split([3, 3, _HIDDEN], 1)
        return 3 * log_scale.sigmoid(), shift.tanh(), context

    def _couple(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.addcmul(context, x, self.from_x[:, None]).relu_()
        weight, bias = self.coupling.weight.expand(len(x), -1, -1), self.coupling.bias[:, None]
        log_stretch, bend = torch.baddbmm(bias, weight, hidden).tanh().chunk(2, 1)
        return 0.5 * log_stretch, 2 * bend


def _turned(batch: Tensor) -> Tensor:
    """Between (B, N, 3) and (B, 3, N), in which each operation runs along whole vectors."""
    return batch.mT.contiguous()
