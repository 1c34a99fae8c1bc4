"""Attack the road users of a whole sweep, in any of the ways of `kinds`."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.recognition import background_of
from pointsec_ros.offline.attacks import returns
from pointsec_ros.offline.attacks.freedoms import along_lines, along_rays
from pointsec_ros.offline.attacks.kinds import KINDS
from pointsec_ros.offline.attacks.road import (
    Attacker,
    Search,
    Victims,
    search_blindly,
    shift_points,
)
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.scene.objects import members_of


def attack_sweep(
    perceiver: Perceiver, cloud: Cloud, kind: str, budget: float = ROAD_BUDGET, seed: int = 0
) -> Cloud:
    """The cloud in its own frame and fields. Only removing returns changes its layout."""
    xyz, frame = perceiver.unpack(cloud)
    with torch.random.fork_rng([xyz.device] if xyz.is_cuda else []):
        torch.manual_seed(seed)
        attacked = attack(perceiver, road_users(perceiver, xyz), kind, budget, Search())
    removed = (attacked.isnan().any(1) & ~xyz.isnan().any(1)).cpu().numpy()
    rows = ((attacked != xyz).any(1) & attacked.isfinite().all(1)).nonzero()[:, 0]
    moved = attacked[rows].cpu().numpy()
    cloud = cloud.with_moved(rows.cpu().numpy(), frame.leave(moved) if frame else moved)
    return cloud.with_rows(np.flatnonzero(~removed)) if removed.any() else cloud


@torch.no_grad()
def road_users(perceiver: Perceiver, xyz: Tensor) -> Victims:
    """All that the product takes for road users, with the classes that it gives them."""
    ground, clusters, seen = perceiver.recognise(xyz)
    chosen = seen.classes != background_of(perceiver.model.classes)
    chances = None if clusters.chances is None else clusters.chances[chosen]
    return Victims(xyz, ground, *members_of(clusters, chosen), seen.classes[chosen], chances)


@torch.no_grad()
def attack(
    perceiver: Perceiver,
    victims: Victims,
    kind: str,
    budget: float,
    search: Search,
    *,
    defended: bool = True,
) -> Tensor:
    """The sweep (N, 3) row for row, with NaN where a return is gone.

    Unless `defended`, the attacks that know the pipeline aim at one without the purifier.
    """
    shifting = {
        "shift": Attacker(budget, adaptive=False, stealthy=False, knows_segmenter=False),
        "adaptive": Attacker(budget, stealthy=False),
        "lines": Attacker(budget, along_lines),
        "rays": Attacker(budget, along_rays),
        "smooth": Attacker(budget, along_lines, smooth=True),
        "sparse": Attacker(budget, few_points=True),
    }
    if not defended:
        shifting = {k: replace(a, adaptive=False, stealthy=False) for k, a in shifting.items()}
    if kind not in KINDS:
        raise PointSecError(f"the kind of attack must be one of {', '.join(KINDS)}, not '{kind}'")
    if kind == "rain":
        return returns.rain(victims.xyz)
    if kind == "ghost":
        label = background_of(classes := perceiver.model.classes) % len(classes)
        ghost = returns.spoof_ghost(victims.xyz, victims.ground, label, budget)
        return shift_points(perceiver, ghost, shifting["rays"], search) if ghost else victims.xyz
    if not len(victims.labels):
        return victims.xyz
    if kind == "jitter":
        directions = functional.normalize(torch.randn_like(victims.xyz[victims.rows]))
        return victims.moved(budget * directions)
    if kind == "remove":
        return returns.remove_sector(victims)
    if kind == "blind":
        return search_blindly(perceiver, victims, shifting["smooth"], search)
    if kind == "spoof":
        grown, false = returns.spoof_beside(victims, budget)
        return shift_points(perceiver, grown, shifting["rays"], search, false)
    return shift_points(perceiver, victims, shifting[kind], search)
