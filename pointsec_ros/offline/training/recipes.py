"""The size of each bundle's networks, and how long they train."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from pointsec_ros.compute.kernels.cpu.columns import MOST_SHEETS
from pointsec_ros.networks.bundle import Denoising, DepthSchedule, Level, Network

VICTIM_STEPS = 3000


@dataclass(frozen=True)
class Recipe:
    metric: bool
    points: int
    code: int
    denoiser: Denoising
    encoder: Network
    batch: int
    denoiser_steps: int
    encoder_steps: int
    tuning_steps: int  # for an encoder that is taken over
    surrogates: bool  # whether the denoiser learns from attacks on them, and from what they see
    shaken_share: float  # of each batch that trains the denoiser, where there are no surrogates
    attacked_share: float  # of each batch that trains the encoder
    purified_share: float  # of each such batch of shapes, or of its road objects off their lines
    attack_steps: int = 0  # on each batch of road objects that trains the encoder
    adversarial_steps: int = 0  # of the denoiser again, on road objects under attack
    segmenter: tuple[int, ...] | None = None  # its widths
    segmenter_steps: int = 0
    wedges: int = 0  # in each of its batches

    def on(self, device: torch.device) -> "Recipe":
        """A GPU takes no longer over a far larger batch."""
        if device.type == "cpu":
            return self
        return replace(self, batch=8 * self.batch, wedges=MOST_SHEETS if self.wedges else 0)


def _network(width: int, summary: int, *levels: tuple[int, int, int, int]) -> Network:
    stages = (Level(centres=c, neighbours=k, width=w, hops=h) for c, k, w, h in levels)
    return Network(width=width, levels=tuple(stages), summary=summary)


def _denoising(network: Network, **settings: Any) -> Denoising:
    return Denoising(**dict(network), **settings)


def _by_shift(by_shift: dict[float, tuple[int, ...]]) -> tuple[DepthSchedule, ...]:
    return tuple(
        DepthSchedule(least_shift=shift, depths=depths) for shift, depths in by_shift.items()
    )


RECIPES = {
    "lidar": Recipe(
        metric=True,
        points=128,
        code=16,
        denoiser=_denoising(_network(32, 64, (24, 16, 48, 0))),
        encoder=_network(16, 192, (40, 12, 48, 1), (10, 10, 96, 1)),
        batch=128,
        denoiser_steps=4500,
        encoder_steps=7500,
        tuning_steps=3500,
        surrogates=False,
        shaken_share=0.6,
        attacked_share=0.5,
        purified_share=0.85,
        attack_steps=6,
        adversarial_steps=6000,
        segmenter=(32, 48, 64, 80, 96),
        segmenter_steps=15000,
        wedges=12,
    ),
    "modelnet40": Recipe(
        metric=False,
        points=1024,
        code=48,
        denoiser=_denoising(
            _network(32, 320, (256, 12, 64, 1), (64, 12, 128, 1), (16, 12, 192, 1)),
            damage=0.025,
            polish=True,
            depth_schedules=_by_shift({0: (7,), 1: (12, 9, 2), 2.2: (16, 14, 6)}),
        ),
        encoder=_network(16, 512, (256, 16, 48, 1), (64, 16, 112, 1), (16, 12, 224, 1)),
        batch=32,
        denoiser_steps=56000,
        encoder_steps=19500,
        tuning_steps=4500,
        surrogates=True,
        shaken_share=0,
        attacked_share=0.5,
        purified_share=0.65,
    ),
    "shapenetpart": Recipe(
        metric=False,
        points=1024,
        code=32,
        denoiser=_denoising(
            _network(32, 64, (256, 12, 48, 0), (48, 12, 64, 0)),
            depth_schedules=_by_shift({0: (4,), 1: (7, 3)}),
        ),
        encoder=_network(32, 256, (256, 16, 64, 1), (64, 16, 112, 1), (16, 12, 160, 1)),
        batch=24,
        denoiser_steps=1200,
        encoder_steps=6500,
        tuning_steps=2000,
        surrogates=False,
        shaken_share=0,
        attacked_share=0,
        purified_share=0.2,
    ),
}
