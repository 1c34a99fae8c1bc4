"""What the networks make of a batch of objects."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.latent.encoder import Encoding


@dataclass(frozen=True)
class Recognition:
    points: Tensor  # (B, N, 3) purified, in the frame of the input
    distinct: Tensor  # (B,) how many of them differ
    codes: Tensor  # (B, code)
    class_scores: Tensor  # (B, classes) the mixture's own log-likelihoods, up to a constant
    classes: Tensor  # (B,)
    scores: Tensor  # (B,) the chance that each class is right
    components: Tensor  # (B, N) each point's part, or its object's class where there are no parts
    tampered: Tensor  # (B,) bool


def point_components(encoding: Encoding, classes: Tensor, part_owners: Tensor, size: int) -> Tensor:
    """(B, size): each point's likeliest part among those of its class, or else that class."""
    if encoding.part_scores is None:
        return classes[:, None].expand(-1, size)
    foreign = part_owners != classes[:, None, None]
    return encoding.part_scores.masked_fill(foreign, -torch.inf).argmax(2)
