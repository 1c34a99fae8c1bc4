"""Other looks of the same object."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS
from pointsec_ros.offline.attacks.returns import MOST_SPOOFED
from pointsec_ros.offline.datasets.examples import Example
from pointsec_ros.offline.simulator.solids import yaw_matrix


def vary_shape(example: Example, rng: Generator) -> Example:
    order = np.roll(np.arange(len(example.xyz)), rng.integers(len(example.xyz)))
    if rng.random() < 0.25:
        order = order[: int(len(order) * rng.uniform(0.6, 1))]
    xyz = example.xyz[order] * np.exp(rng.uniform(-0.25, 0.25, 3))
    if example.parts is not None:  # sets with parts are aligned, and not all of them with z up
        return replace(example, xyz=xyz, parts=example.parts[order])
    turn = yaw_matrix(np.pi / 2 * rng.integers(4) if rng.random() < 0.15 else 0)
    return replace(example, xyz=xyz * (rng.choice([-1, 1]), 1, 1) @ turn)


def vary_road_objects(
    xyz: Tensor, real: Tensor, clearance: Tensor, *, simulated: Tensor, background: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Of objects (B, N, 3) in any order, whose `real` (B, N) points come first and then repeat.

    Gives their points, those of them that are kept, and their clearances (B,).
    """
    count = len(xyz)

    def uniform(low: float = 0, high: float = 1) -> Tensor:
        return xyz.new_empty(count, 1).uniform_(low, high)

    def normal(spread: float, *shape: int) -> Tensor:
        return xyz.new_empty(count, *shape).normal_(0, spread)

    x, y, z = xyz.unbind(2)
    lowest, along = z.amin(1, keepdim=True), x * normal(1, 1) + y * normal(1, 1)
    off_beams = (z / (x.hypot(y) + 0.1) + uniform()) % uniform(0.012, 0.035) > 0.0075
    across = y * x[:, :1] - x * y[:, :1]
    left, right = across.aminmax(dim=1, keepdim=True)
    sector = ((across - left) / (right - left + 1e-6) - uniform(0.2, 0.8)).abs() < uniform(
        0.05, 0.22
    )
    lost = off_beams & (uniform() < 0.25) & ~simulated[:, None]
    lost |= (along < along[:, :7].amin(1, keepdim=True)) & (uniform() < 0.2)  # partly hidden
    lost |= (z < lowest + 0.15 * uniform().exponential_()) & (
        uniform() < 0.3
    )  # behind something low
    lost |= sector & (uniform() < 0.12)
    lost |= (torch.rand_like(z) > uniform(0.15, 1)) & (uniform() < 0.3)
    kept = real & ~(lost & ((real & ~lost).sum(1, keepdim=True) >= 1.5 * MIN_POINTS))
    clearance = clearance + z.where(kept, torch.inf).amin(1) - lowest[:, 0] + normal(0.03)

    xyz, false = _spoofed_beside(xyz, real, uniform(0.2, 1.1) * (uniform() < 0.1))
    kept |= false

    place = xyz[:, :1] * xyz.new_tensor([1, 1, 0]) * normal(0.15, 1, 1).exp()
    xyz = (xyz - xyz[:, :1]) * (
        normal(1, 1, 3) * xyz.new_tensor([0.08, 0.08, 0.03])
    ).exp()  # another build
    waves = xyz @ normal(1.5, 3, 3) + 7 * torch.rand_like(place)
    xyz = xyz + waves.sin() * normal(0.05, 1, 3) * (uniform() < 0.5)[..., None]  # another posture
    xyz[:, 1:4] += normal(0.15, 3, 3) * (uniform() < 0.3)[..., None]  # stray points
    warp = (torch.eye(3, device=xyz.device) + normal(0.025, 3, 3)) * (1 + normal(0.035, 1, 1))
    warp[:, 2, :2] += normal(0.1, 2) * (uniform() < 0.2)  # on a hill
    # A stretched wall or bush is still one.
    warp *= (normal(0.2, 1, 3) * (background[:, None] & (uniform() < 0.5))[..., None]).exp()
    x, y, z = ((xyz + place) @ warp).unbind(2)
    flat = torch.complex(x * normal(1, 1).sign(), y) * torch.polar(uniform(1, 1), uniform(0, 7))
    return torch.stack([flat.real, flat.imag, z], 2), kept, clearance


def _spoofed_beside(xyz: Tensor, real: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
    """Some repeats become false returns that carry each object on for `widths` (B, 1) metres."""
    out = functional.normalize(xyz[:, :1] * xyz.new_tensor([1, 1, 0]), dim=2)
    side = out[..., [1, 0, 2]] * xyz.new_tensor([-1, 1, 0])
    across, sizes = (xyz * side).sum(2), real.sum(1, keepdim=True)
    edge = xyz.take_along_dim(across.argmax(1)[:, None, None], 1)
    counts = sizes * widths / (across.amax(1) - across.amin(1) + 0.1)[:, None]
    false = ~real & ((~real).cumsum(1) <= counts.clamp_max(MOST_SPOOFED))
    along, depth = torch.rand(2, *real.shape, 1, device=xyz.device)
    spoofed = edge + side * along * widths[..., None] + out * (0.2 * depth - 0.1)
    spoofed[..., 2] = xyz[..., 2]
    return spoofed.where(false[..., None], xyz), false
