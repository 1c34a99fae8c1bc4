"""What the networks make of a batch of objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.latent.encoder import Encoding
from pointsec_ros.scene.objects import Findings, Objects

_PLAINLY_BACKGROUND, _SURELY_BACKGROUND = 0.97, 0.93  # by the segmenter, and by both networks
_PRESUMPTION = 3.0  # off the background's logit
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Recognition:
    points: Tensor  # (B, N, 3) purified, in the frame of the input
    distinct: Tensor  # (B,) how many of them differ
    codes: Tensor  # (B, code)
    class_scores: Tensor  # (B, classes) the mixture's own log-likelihoods, up to a constant
    logits: Tensor  # (B, classes) of which the largest is the class
    classes: Tensor  # (B,)
    scores: Tensor  # (B,) the chance that each class is right
    components: Tensor  # (B, N) each point's part, or its object's class where there are no parts
    tampered: Tensor  # (B,) bool


def worth_encoding(objects: Objects, chances: Tensor | None) -> Tensor:
    """The rows of all objects but those that are undisturbed and plainly background."""
    if chances is None:
        return torch.arange(len(objects), device=objects.points.device)
    doubtful = chances[:, -1] < _PLAINLY_BACKGROUND
    return (doubtful | objects.findings.off_lines if objects.findings else doubtful).nonzero()[:, 0]


def presumed(logits: Tensor, findings: Findings | None) -> Tensor:
    """Whoever moves an object's points most likely means to hide a road user."""
    if findings is None:
        return logits
    return logits - functional.pad(
        _PRESUMPTION * findings.off_lines[:, None], (logits.shape[1] - 1, 0)
    )


def tampered(findings: Findings | None, logits: Tensor, names: Sequence[str]) -> Tensor:
    """(B,) bool. Foliage is rough by nature, so roughness counts only in a likely road user."""
    if findings is None:
        return logits.new_zeros(len(logits), dtype=torch.bool)
    if BACKGROUND not in names:
        return findings.off_lines | findings.rough
    doubtful = logits.log_softmax(1)[:, background_of(names)] < math.log(_SURELY_BACKGROUND)
    return findings.off_lines | (findings.rough & doubtful)


def worth_purifying(objects: Objects, seen: Recognition, names: Sequence[str]) -> Tensor:
    """(B,) bool: the objects to purify point for point, and not only in their samples.

    Without scan lines every road user is, since only its dense patches can show distortion.
    """
    changed = (seen.points - objects.points).abs().amax((1, 2)) > _ROUNDING
    return changed | (seen.tampered if objects.findings else seen.classes != background_of(names))


def background_of(names: Sequence[str]) -> int:
    return names.index(BACKGROUND) if BACKGROUND in names else -1


def point_components(encoding: Encoding, classes: Tensor, part_owners: Tensor, size: int) -> Tensor:
    """(B, size): each point's likeliest part among those of its class, or else that class."""
    if encoding.part_scores is None:
        return classes[:, None].expand(-1, size)
    foreign = part_owners != classes[:, None, None]
    return encoding.part_scores.masked_fill(foreign, -torch.inf).argmax(2)
