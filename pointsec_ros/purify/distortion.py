"""How far points lie from the planes through their neighbours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels import cpu
from pointsec_ros.compute.kernels.packing import Packing

NEIGHBOURS = 10
PATCH_FEATURES = 13  # all that `Patches` says of one


@dataclass(frozen=True)
class Patches:
    """S neighbourhoods of each of P points. Components come first, which keeps each op flat."""

    radius: Tensor  # (S, P) root mean square, around the neighbours' mean
    to_mean: Tensor  # (3, S, P)
    to_plane: Tensor  # (3, S, P)
    shape: Tensor  # (6, S, P) xx, yy, zz, xy, yz, zx of the covariance, whose trace is 1


def fit_patches(points: Tensor, near: Tensor, sizes: Sequence[int]) -> Patches:
    """Over the first few of each point's neighbours `near`, for each of the rising `sizes`."""
    if points.is_cpu and points.dtype == torch.float32 and not points.requires_grad:
        fits = points.new_empty((PATCH_FEATURES, len(sizes), len(points)))
        cpu.launch("fit_planes", len(points), points.contiguous(), near, torch.tensor(sizes), fits)
        radius, *rest = fits.split_with_sizes([1, 3, 3, 6])
        return Patches(radius[0], *rest)

    xyz = points.T.contiguous()
    powers = torch.cat([xyz, xyz * xyz, xyz * xyz.roll(-1, 0)]).T.contiguous()
    means = [functional.embedding_bag(near[:, :k], powers, mode="sum").T / k for k in sizes]
    moments = torch.stack(means, 1)
    mean = moments[:3]
    variances = (moments[3:6] - mean * mean).clamp_min(1e-9)
    trace = variances.sum(0)
    squares, products = variances / trace, (moments[6:] - mean * mean.roll(-1, 0)) / trace
    products = products.clamp(-0.5, 0.5)
    to_mean = mean - xyz[:, None]

    # Less its smallest eigenvalue, the covariance has an adjugate that projects onto the normal.
    diagonal, beside = _adjugate(squares - _smallest_eigenvalue(squares, products), products)
    projected = diagonal * to_mean + beside * to_mean.roll(-1, 0) + (beside * to_mean).roll(1, 0)
    to_plane = projected / diagonal.abs().sum(0).clamp_min(1e-5)
    return Patches(trace.sqrt(), to_mean, to_plane, torch.cat([squares, products]))


def _adjugate(squares: Tensor, products: Tensor) -> tuple[Tensor, Tensor]:
    following, last = products.roll(-1, 0), squares.roll(1, 0)
    diagonal = squares.roll(-1, 0) * last - following * following
    return diagonal, following * products.roll(1, 0) - products * last


def _smallest_eigenvalue(squares: Tensor, products: Tensor) -> Tensor:
    """Of symmetric 3 x 3 matrices with trace 1, by the trigonometric solution of the cubic."""
    centred = squares - 1 / 3
    spread = ((centred * centred + 2 * products * products).sum(0) / 6).clamp_min(1e-10).sqrt()
    (a, b, c), (d, e, f) = centred, products
    determinant = a * (b * c - e * e) + d * (2 * e * f - c * d) - b * f * f
    angle = (determinant / (2 * spread * spread * spread)).clamp(-1 + 1e-6, 1 - 1e-6).acos() / 3
    return 1 / 3 + 2 * spread * (angle + 2 * math.pi / 3).cos()


def estimate_distortion(points: Tensor, packing: Packing) -> Tensor:
    """(B,): the mean distance of an object's points from the planes through their neighbours."""
    near = kernels.neighbours(points, packing, points, packing, NEIGHBOURS)
    to_plane = fit_patches(points, near, [NEIGHBOURS]).to_plane[:, 0]
    distances = to_plane.square().sum(0).clamp_min(1e-18).sqrt()
    counted = torch.arange(packing.size, device=points.device) < packing.distinct[:, None]
    return (packing.unpack(distances) * counted).sum(1) / packing.distinct
