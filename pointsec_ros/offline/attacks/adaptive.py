"""Attacks that know the purifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.model import Model, Purify
from pointsec_ros.offline.attacks.distances import nearest_points
from pointsec_ros.offline.attacks.search import project
from pointsec_ros.offline.attacks.shifting import pgd
from pointsec_ros.offline.attacks.target import Classifier, Target, gradient_of
from pointsec_ros.scene.objects import Objects, sample_batch

_PROBE = 0.01  # SPSA's difference
_CALM = 0.5  # the weight of the distortion's gradient beside the margin's, both of unit length


@dataclass(frozen=True)
class Defended:
    """The purifier and a classifier, or else the bundle's own, as one differentiable function."""

    model: Model
    victim: Classifier | None = None
    blind: bool = False  # backward, the purifier counts as the identity (BPDA)
    seed: int | None = None  # fixes the noise that each point gets

    def __call__(self, points: Tensor) -> Tensor:
        rows, distinct = kernels.farthest_rows(points, self.model.config.points)
        objects = Objects.without_scene(points.flatten(0, 1)[rows], distinct)
        generator = (
            None if self.seed is None else torch.Generator(points.device).manual_seed(self.seed)
        )

        def draw(_: Tensor) -> Tensor:
            noise = torch.randn(points.shape, generator=generator, device=points.device)
            return noise.flatten(0, 1)[rows]

        purify = self.model.purifying(draw)
        purify = straight_through(purify) if self.blind else purify
        if self.victim:
            return self.victim(self.model.purified(objects, purify))
        return self.model.forward(objects, purify)[1].class_scores


def straight_through(purify: Purify) -> Purify:
    """The same forward, and the identity backward."""

    def blind(objects: Objects) -> Tensor:
        with torch.no_grad():
            purified = purify(objects)
        return purified + (objects.points - objects.points.detach())

    return blind


def estimates(model: Model, points: Tensor) -> tuple[Tensor, Tensor]:
    """The distortion (B,) of each object of (B, N, 3), and the depth that is chosen by it."""
    objects = model.domain.normalise(sample_batch(points, model.config.points))[0]
    distortions = model.schedule.distortions(model.purifier, objects)
    return distortions, model.schedule.first_depths(model.purifier, distortions, objects.distinct)


def bpda(defended: Defended, target: Target, steps: int, confidence: float = torch.inf) -> Tensor:
    """Athalye et al., ICML 2018, with one draw of the noise for each step, as in Ada3Diff."""
    blind = replace(target, classify=replace(defended, blind=True))
    return pgd(blind, steps, confidence=confidence, noisy=True)


def bpda_through(
    defence: Callable[[Tensor], Tensor], target: Target, steps: int, confidence: float = torch.inf
) -> Tensor:
    """For a defence that keeps no order: a point's gradient goes to the input point nearest it."""

    def classify(points: Tensor) -> Tensor:
        with torch.no_grad():
            defended = defence(points.detach())
        sources = nearest_points(defended, points, 1)[:, :, 0]
        return target.classify(defended + (sources - sources.detach()))

    return pgd(replace(target, classify=classify), steps, confidence=confidence, noisy=True)


def eot(
    defended: Defended, target: Target, steps: int, draws: int, stride: float, calm: float = 0
) -> Tensor:
    """The exact gradient through the purifier, averaged over its noise."""
    target = replace(target, classify=defended)

    def distortion(points: Tensor) -> Tensor:
        return estimates(defended.model, points)[0]

    def gradient(points: Tensor) -> Tensor:
        # Each draw counts alike: a plane fit near a tie makes a few gradients huge.
        slope = _unit(
            torch.stack([_unit(gradient_of(target.margin, points)) for _ in range(draws)]).sum(0)
        )
        return slope + calm * _unit(gradient_of(distortion, points)) if calm else slope

    return project(target, gradient, steps, stride)


low_distortion = partial(eot, calm=_CALM)


def spsa(defended: Defended, target: Target, steps: int, pairs: int, stride: float) -> Tensor:
    """Uesato et al., ICML 2018: no gradients, only scores."""

    def difference(points: Tensor) -> Tensor:
        signs = torch.randint_like(points, 2) * 2 - 1
        same_noise = replace(
            target, classify=replace(defended, seed=int(torch.randint(1 << 62, ())))
        )
        change = same_noise.margin(points + _PROBE * signs) - same_noise.margin(
            points - _PROBE * signs
        )
        return signs * change[:, None, None]

    with torch.no_grad():
        return project(
            target,
            lambda points: torch.stack([difference(points) for _ in range(pairs)]).sum(0),
            steps,
            stride,
        )


def _unit(slope: Tensor) -> Tensor:
    slope = slope.nan_to_num(0, 0, 0)
    return slope / slope.norm(dim=(1, 2), keepdim=True).clamp_min(1e-20)
