"""The defences that Ada3Diff is compared with. Each gives a list, since sizes may then differ."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks.distances import outliers, squared_spacings
from pointsec_ros.offline.attacks.search import descend
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.evaluation.robustness.helpers import ENCODED_POINTS, Occupancy, Upsampler

_SRS_SHARE = 500 / 1024
_REPULSION = 500.0


def srs(points: Tensor) -> list[Tensor]:
    """Simple random sampling."""
    return list(_resampled(list(points), round(points.shape[1] * (1 - _SRS_SHARE))))


def sor(points: Tensor) -> list[Tensor]:
    """Statistical outlier removal."""
    stray = outliers(squared_spacings(points, 2).mean(2), 1.1)
    return [cloud[~left_out] for cloud, left_out in zip(points, stray, strict=True)]


def dup_net(upsampler: Upsampler, points: Tensor) -> list[Tensor]:
    """Zhou et al., ICCV 2019."""
    return list(upsampler(_resampled(sor(points), POINTS)))


def if_defense(field: Occupancy, steps: int, rate: float, points: Tensor) -> list[Tensor]:
    """Wu et al., 2020: slide points onto a learnt surface, and apart from each other."""
    kept = sor(points)
    shape, start = field.encode(_resampled(kept, ENCODED_POINTS)), _resampled(kept, POINTS)

    def objective(places: Tensor) -> tuple[Tensor, Tensor]:
        squares = squared_spacings(places, 5) / 4  # its lengths are for a cube half this size
        crowding = (0.07 - (squares + 1e-12).sqrt()) * (squares / -(0.03**2)).exp()
        loss = functional.softplus(-field(shape, places)).sum(1) + _REPULSION * crowding.mean(
            (1, 2)
        )
        return loss, torch.zeros_like(loss)

    return list(
        descend(objective, start + 0.01 * torch.randn_like(start), steps, rate, torch.clone)[0]
    )


def _resampled(clouds: list[Tensor], size: int) -> Tensor:
    return torch.stack(
        [cloud[torch.randperm(len(cloud))[torch.arange(size) % len(cloud)]] for cloud in clouds]
    )
