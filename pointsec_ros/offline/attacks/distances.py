"""Distances within and between objects."""

from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing


def nearest_points(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """(B, Q, k, 3): the nearest of `points` (B, N, 3) to each query (B, Q, 3)."""
    rows = points.flatten(0, 1)
    near = kernels.neighbours(
        queries.flatten(0, 1), Packing.whole(queries), rows, Packing.whole(points), k
    )
    return rows.index_select(0, near.flatten()).view(*queries.shape[:2], k, 3)


def squared_gaps(queries: Tensor, points: Tensor) -> Tensor:
    """(B, Q): their mean is the Chamfer distance, one way."""
    return (nearest_points(queries, points, 1)[:, :, 0] - queries).square().sum(2)


def squared_spacings(points: Tensor, k: int) -> Tensor:
    """(B, N, k): to each point's nearest others."""
    return (nearest_points(points, points, k + 1)[:, :, 1:] - points[:, :, None]).square().sum(3)


def outliers(spacings: Tensor, deviations: float) -> Tensor:
    return spacings > spacings.mean(1, keepdim=True) + deviations * spacings.std(1, keepdim=True)
