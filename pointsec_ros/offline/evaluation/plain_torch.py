"""The irregular operations in plain Torch, and the papers' way of using them."""

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.latent.objects import to_latent
from pointsec_ros.model import Model
from pointsec_ros.purify.plane_fits import PAPER
from pointsec_ros.scene.objects import Objects


def neighbours(queries: Tensor, asking: Packing, points: Tensor, among: Packing, k: int) -> Tensor:
    """As `kernels.neighbours`, for objects that all have the same number of rows."""
    count = len(among.distinct)
    distances = torch.cdist(queries.view(count, -1, 3), points.view(count, -1, 3))
    nearest = distances.topk(min(k, distances.shape[2]), largest=False).indices
    return (nearest + among.starts[:-1, None, None]).flatten(0, 1).int()


def farthest_points(points: Tensor, size: int) -> Tensor:
    """(B, size) indices into each object of (B, N, 3)."""
    rows = torch.arange(len(points), device=points.device)
    chosen, gaps = [torch.zeros_like(rows)], torch.full_like(points[..., 0], torch.inf)
    for _ in range(size - 1):
        gaps = gaps.minimum((points - points[rows, chosen[-1], None]).square().sum(2))
        chosen.append(gaps.argmax(1))
    return torch.stack(chosen, 1)


def papers_way(model: Model, objects: Objects) -> None:
    """One object at a time on the `paper` schedule, with the same networks."""
    model = model.on(PAPER)
    for index in range(len(objects)):
        seen = model.recognise(objects[index : index + 1])
        to_latent(model.point_flow, seen.points, seen.codes).residuals.cpu()
