"""Batches of wedges, half of which are shifted against the segmenter as it stands."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks.freedoms import FREEDOMS, chosen, patch_means, patches_of
from pointsec_ros.offline.attacks.segmenting import segmenter_slope
from pointsec_ros.offline.attacks.target import ROAD_BUDGET, within
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.training.segmenter.batches import Wedges
from pointsec_ros.scene.segmenter import Segmenter

PARTS = 4  # of a batch
_STEPS = 6
_SMOOTH_SHARE, _BACKGROUND_SHARE = 0.3, 0.5  # of the attacked wedges


def half_attacked(
    segmenter: Segmenter, parts: Iterator[Wedges], background: int
) -> Iterator[Wedges]:
    """One attack serves several steps, and each of its parts serves two."""
    earlier = next(parts)
    while True:
        clean = [next(parts) for _ in range(PARTS)]
        shifts = attack_wedges(segmenter, Wedges.join(clean), background)
        for part, own in zip(clean, shifts.split([len(c.xyz) for c in clean]), strict=True):
            attacked = part.moved(own)
            yield Wedges.join([attacked, earlier, *(next(parts) for _ in range(PARTS - 2))])
            earlier = attacked


def attack_wedges(segmenter: Segmenter, wedges: Wedges, background: int) -> Tensor:
    """Shifts (N, 3). At times the background moves too, or roughness would mark a road user."""
    draws = torch.rand(4, wedges.sheets, device=wedges.xyz.device)[:, wedges.owners]
    spared = (wedges.labels == background) & (draws[0] > _BACKGROUND_SHARE)
    rows = ((wedges.labels != UNKNOWN) & ~spared).nonzero()[:, 0]
    _, freedoms, smooth, reach = draws[:, rows, None]
    xyz, labels, freedoms = wedges.xyz[rows], wedges.labels[rows], (freedoms * len(FREEDOMS)).long()
    rays, patches = functional.normalize(xyz), patches_of(xyz, wedges.owners[rows])
    budgets = ROAD_BUDGET * (0.5 + 1.5 * reach).clamp_max(1.05)
    shifts, own, momentum = torch.zeros_like(wedges.xyz), *xyz.new_zeros(2, len(xyz), 3)
    for step in range(_STEPS):
        slope = segmenter_slope(segmenter, wedges.moved(shifts).columns(), rows, labels)
        slope = patch_means(slope, patches).where(smooth < _SMOOTH_SHARE, slope)
        momentum = chosen(slope, rays, freedoms) + 0.6 * momentum
        own = within(own - functional.normalize(momentum, eps=1e-20) * 0.6 / (1 + step / 3), 1)
        shifts[rows] = own * budgets
    return shifts
