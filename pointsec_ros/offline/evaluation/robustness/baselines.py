"""The defences that Ada3Diff is compared with. Each maps a batch (B, N, 3) to another."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks.counting import pick
from pointsec_ros.offline.attacks.distances import outliers, squared_spacings
from pointsec_ros.offline.attacks.search import descend
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.evaluation.robustness.helpers import ENCODED_POINTS, Occupancy, Upsampler

_SRS_SHARE = 500 / 1024
_REPULSION = 500.0


def srs(points: Tensor) -> Tensor:
    """Simple random sampling."""
    none = torch.zeros_like(points[..., 0], dtype=torch.bool)
    return _resampled(points, none, round(points.shape[1] * (1 - _SRS_SHARE)))


def sor(points: Tensor) -> Tensor:
    """Statistical outlier removal. Repeats of other points fill their places."""
    return _resampled(points, _strays(points), points.shape[1])


def dup_net(upsampler: Upsampler, points: Tensor) -> Tensor:
    """Zhou et al., ICCV 2019."""
    return upsampler.forward(_resampled(points, _strays(points), POINTS))


def if_defense(field: Occupancy, steps: int, rate: float, points: Tensor) -> Tensor:
    """Wu et al., 2020: slide points onto a learnt surface, and apart from each other."""
    start = _resampled(points, _strays(points), POINTS)
    shape = field.encode(start[:, :ENCODED_POINTS].contiguous())

    def objective(places: Tensor) -> tuple[Tensor, Tensor]:
        squares = squared_spacings(places, 5) / 4  # its lengths are for a cube half this size
        crowding = (0.07 - (squares + 1e-12).sqrt()) * (squares / -(0.03**2)).exp()
        loss = functional.softplus(-field(shape, places)).sum(1) + _REPULSION * crowding.mean(
            (1, 2)
        )
        return loss, torch.zeros_like(loss)

    return descend(objective, start + 0.01 * torch.randn_like(start), steps, rate, torch.clone)[0]


def _strays(points: Tensor) -> Tensor:
    return outliers(squared_spacings(points, 2).mean(2), 1.1)


def _resampled(points: Tensor, left_out: Tensor, size: int) -> Tensor:
    """`size` of the other points in a random order, repeated if they are too few."""
    order = (torch.rand_like(points[..., 0]) + 2 * left_out).argsort(1)
    slots = torch.arange(size, device=points.device) % (~left_out).sum(1, keepdim=True)
    return pick(points, order.gather(1, slots))
