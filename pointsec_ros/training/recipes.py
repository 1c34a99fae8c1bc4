"""The size of each bundle's networks, and how long they train."""

from dataclasses import dataclass

from pointsec_ros.bundle import Level, Network


@dataclass(frozen=True)
class Recipe:
    metric: bool
    points: int
    code: int
    denoiser: Network
    encoder: Network
    batch: int
    denoiser_steps: int
    encoder_steps: int
    shaken_share: float  # of each batch that trains the denoiser
    purified_share: float  # of each batch that trains the encoder


def _network(width: int, summary: int, *levels: tuple[int, int, int, int]) -> Network:
    stages = (Level(centres=c, neighbours=k, width=w, hops=h) for c, k, w, h in levels)
    return Network(width=width, levels=tuple(stages), summary=summary)


RECIPES = {
    "lidar": Recipe(
        metric=True,
        points=128,
        code=16,
        denoiser=_network(32, 64, (24, 16, 48, 0)),
        encoder=_network(16, 192, (40, 12, 48, 1), (10, 10, 96, 1)),
        batch=128,
        denoiser_steps=3000,
        encoder_steps=20000,
        shaken_share=0.6,
        purified_share=0.75,
    ),
    "modelnet40": Recipe(
        metric=False,
        points=1024,
        code=48,
        denoiser=_network(32, 128, (256, 12, 64, 1), (48, 12, 96, 1)),
        encoder=_network(16, 512, (256, 16, 48, 1), (64, 16, 112, 1), (16, 12, 224, 1)),
        batch=32,
        denoiser_steps=4000,
        encoder_steps=19500,
        shaken_share=0,
        purified_share=0.65,
    ),
    "shapenetpart": Recipe(
        metric=False,
        points=1024,
        code=32,
        denoiser=_network(32, 64, (256, 12, 48, 0), (48, 12, 64, 0)),
        encoder=_network(32, 256, (256, 16, 64, 1), (64, 16, 112, 1), (16, 12, 160, 1)),
        batch=24,
        denoiser_steps=1200,
        encoder_steps=6500,
        shaken_share=0,
        purified_share=0.2,
    ),
}
