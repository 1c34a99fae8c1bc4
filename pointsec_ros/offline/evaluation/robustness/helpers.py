"""The networks that AdvPC, DUP-Net and IF-Defense need, trained on clean shapes when first used."""

from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import Level
from pointsec_ros.networks.layers import Ascent, Features, Hop, Mix, Pyramid, dense, fold_norms
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.training.classifiers import BATCH, draw_shapes
from pointsec_ros.offline.training.loop import lengthened, optimise
from pointsec_ros.offline.victims.parts import WideMax, perceptron

UPSAMPLING, ENCODED_POINTS = 4, 600
_SHELL = 0.025  # the half thickness of a surface
_Kind = TypeVar("_Kind", bound="Helper")


class Helper(nn.Module):
    steps: ClassVar[int]

    def loss(self, shapes: Tensor) -> Tensor:
        raise NotImplementedError

    @classmethod
    def trained(
        cls: type[_Kind], data: DataSet, folder: Path, length: float, device: torch.device
    ) -> _Kind:
        network, rng = cls().to(device), np.random.default_rng(0)
        optimise(
            network,
            lambda: network.loss(draw_shapes(data, BATCH // 2, rng, device)[0]),
            lengthened(cls.steps, length),
            folder / f"{cls.__name__.lower()}.safetensors",
        )
        fold_norms(network)
        return network.requires_grad_(False)


def _chamfer(one: Tensor, other: Tensor) -> Tensor:
    return 100 * (squared_gaps(one, other).mean() + squared_gaps(other, one).mean())


class AutoEncoder(Helper):
    """Achlioptas et al., ICML 2018."""

    steps = 1500

    def __init__(self) -> None:
        super().__init__()
        self.each_point, self.pool = perceptron(3, 32, 32), WideMax(32, 128)
        self.decoder = nn.Sequential(perceptron(128, 256, 256), nn.Linear(256, 3 * POINTS))

    def forward(self, points: Tensor) -> Tensor:
        code = self.pool(self.each_point(points.flatten(0, 1)), len(points))
        return self.decoder(code).float().view(len(points), -1, 3) * 0.3

    def loss(self, shapes: Tensor) -> Tensor:
        return _chamfer(self(shapes), shapes)


class _PointFeatures(nn.Module):
    WIDTH = 32

    def __init__(self) -> None:
        super().__init__()
        levels = (
            Level(centres=128, neighbours=16, width=48),
            Level(centres=32, neighbours=12, width=64),
        )
        self.stem = Hop(3, self.WIDTH)
        self.pyramid, self.ascent = Pyramid(self.WIDTH, levels, 64), Ascent(self.WIDTH, levels, 64)

    def forward(self, points: Tensor) -> Features:
        packing, rows = Packing.whole(points), points.flatten(0, 1)
        bare = Features(packing, rows, rows)
        values = self.stem(bare, rows, bare.near(rows, packing, 8)).relu_()
        return Features(packing, rows, self.ascent(*self.pyramid(Features(packing, rows, values))))


class Upsampler(Helper):
    """As PU-Net (Yu et al., CVPR 2018): features at several scales, and a branch for each copy."""

    steps = 800

    def __init__(self) -> None:
        super().__init__()
        self.features = _PointFeatures()
        self.branches = nn.Sequential(
            dense(_PointFeatures.WIDTH, 64), nn.Linear(64, 3 * UPSAMPLING)
        )

    def forward(self, points: Tensor) -> Tensor:
        offsets = self.branches(self.features(points).values).float().view(*points.shape[:2], -1, 3)
        return (points[:, :, None] + 0.02 * offsets).transpose(1, 2).flatten(1, 2)

    def loss(self, shapes: Tensor) -> Tensor:
        shapes = shapes / UPSAMPLING**0.5  # so that the sparse copy is as dense as a real input
        sparse = shapes[:, : POINTS // UPSAMPLING]
        return 10 * _chamfer(self(sparse + 0.003 * torch.randn_like(sparse)), shapes)


class Occupancy(Helper):
    """Whether a place lies on the surface. Sampled points have no inside to learn, as meshes do."""

    steps = 1200

    def __init__(self) -> None:
        super().__init__()
        self.encode = _PointFeatures()
        self.gather = Hop(_PointFeatures.WIDTH, 32)
        self.decide = nn.Sequential(Mix(32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, shape: Features, places: Tensor) -> Tensor:
        rows = places.flatten(0, 1)
        near = shape.near(rows, Packing.whole(places), 8)
        return self.decide(self.gather(shape, rows, near)).float().view(places.shape[:2])

    def loss(self, shapes: Tensor) -> Tensor:
        seen = shapes[:, :ENCODED_POINTS]
        places = shapes[:, -512:] + 2 * _SHELL * torch.randn_like(shapes[:, -512:])
        inside = (squared_gaps(places, shapes) / (-2 * _SHELL**2)).exp()
        said = self(self.encode(seen + 0.01 * torch.randn_like(seen)), places)
        return functional.binary_cross_entropy_with_logits(said, inside)
