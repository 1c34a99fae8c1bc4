"""Shapes beside damaged copies of them: attacked through the surrogates, or harmed at random.

A pair is (N, 2, 3): each point as it was, and as it is. A dropped point is NaN.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.staging import remembered
from pointsec_ros.offline.attacks.counting import pick, survivors
from pointsec_ros.offline.attacks.search import descend
from pointsec_ros.offline.attacks.shifting import knn, pgd, with_echo
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, Classifier, Target
from pointsec_ros.offline.datasets.examples import DataSet, Example
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.training.augment import vary_shape
from pointsec_ros.offline.training.classifiers import draw_shapes
from pointsec_ros.offline.victims.parts import own_neighbours
from pointsec_ros.purify.patches import spread_first
from pointsec_ros.scene.objects import bounding_balls

_CHUNK, _AT_ONCE = 256, 8
_ATTACKED_SHARE, _HARMED_SHARE = 0.65, 0.2


class Damaged(NamedTuple):
    """In the frame in which the clean shape fills the unit ball."""

    points: Tensor  # (B, N, 3) the first few spread over the shape, and repeated if some are lost
    distinct: Tensor
    origins: Tensor  # where each of `points` belongs
    whole: Tensor  # the clean shape
    labels: Tensor


def attacked_pairs(
    data: DataSet,
    outline: Classifier,
    texture: Classifier,
    count: int,
    folder: Path,
    rng: Generator,
    device: torch.device,
) -> list[Example]:
    """Kept in `folder`, so that a resumed run need not attack again."""
    attacks: list[tuple[Classifier, Callable[[Target, Generator], Tensor]]] = [
        *[(outline, partial(_shift, steps=32))] * 5,
        *[(texture, partial(_shift, steps=10))] * 4,
        *[(outline, partial(_drop, rounds=20))] * 4,
        (texture, partial(_drop, rounds=5)),
        *[(outline, partial(_bend, steps=16))] * 4,
        *[(texture, partial(_bend, steps=8))] * 2,
        *[(outline, partial(_slide, steps=24))] * 3,
        *[(texture, partial(_slide, steps=14))] * 3,
    ]

    def chunk() -> dict[str, np.ndarray]:
        pairs, labels = [], []
        for choice in rng.integers(len(attacks), size=min(_CHUNK, count) // _AT_ONCE or 1):
            classify, attack = attacks[choice]
            target = Target(classify, *draw_shapes(data, _AT_ONCE, rng, device, varied=False))
            pairs.append(torch.stack([target.points, attack(target, rng)], 2).half())
            labels.append(target.labels)
        return {"pairs": torch.cat(pairs).cpu().numpy(), "labels": torch.cat(labels).cpu().numpy()}

    chunks = [
        remembered(folder / f"{first}.npz", chunk)
        for first in tqdm(range(0, count, _CHUNK), "attacks")
    ]
    return [
        Example(xyz, label)
        for c in chunks
        for xyz, label in zip(c["pairs"], c["labels"], strict=True)
    ]


def _shift(target: Target, rng: Generator, steps: int) -> Tensor:
    reach = rng.uniform(0.1, 0.7 if steps > 16 else 0.3)  # of a coordinate, if it went straight
    if rng.random() < 0.35:
        return pgd(target, steps, 0.4 * reach / steps)

    def objective(points: Tensor) -> tuple[Tensor, Tensor]:
        return (lead := target.margin(points)), lead

    return descend(objective, target.points, steps, reach / steps, target.clip)[0]


def _bend(target: Target, rng: Generator, steps: int) -> Tensor:
    """Fools a smoothed copy too, so that whole patches move together."""
    near = own_neighbours(target.points, int(rng.integers(6, 17)))

    def smoothed(points: Tensor) -> Tensor:
        means = functional.embedding_bag(near, points.detach().flatten(0, 1), mode="mean")
        return points + (means.view_as(points) - points.detach())

    return with_echo(target, smoothed, steps, rng.uniform(0.12, 0.35) / steps)


def _slide(target: Target, rng: Generator, steps: int) -> Tensor:
    """Along the surface, which leaves gaps and crowds but few stray points."""
    return knn(target, steps, rng.uniform(0.15, 0.3) / steps)


def _drop(target: Target, rng: Generator, rounds: int) -> Tensor:
    left = survivors(target, int(rng.integers(120, 280)), rounds)[..., None].expand(-1, -1, 3)
    return torch.full_like(target.points, torch.nan).scatter(1, left, target.points.gather(1, left))


def draw_damaged(
    data: DataSet,
    attacked: list[Example],
    count: int,
    spread: int,
    rng: Generator,
    device: torch.device,
) -> Damaged:
    examples = [vary_shape(_draw_pair(data, attacked, rng), rng) for _ in range(count)]
    left = [example.xyz[np.isfinite(example.xyz[:, 1, 0])] for example in examples]

    def stacked(arrays: list[Floats]) -> Tensor:
        return torch.from_numpy(
            np.array([np.resize(a, (POINTS, 3)) for a in arrays], np.float32)
        ).to(device)

    whole = stacked([example.xyz[:, 0] for example in examples])
    origins, points = (stacked([pair[:, side] for pair in left]) for side in (0, 1))
    distinct = torch.tensor([min(len(pair), POINTS) for pair in left], device=device)
    order, (centre, radius) = spread_first(points, distinct, spread), bounding_balls(whole)
    points, origins, whole = (
        (xyz - centre) / radius for xyz in (pick(points, order), pick(origins, order), whole)
    )
    labels = torch.tensor([example.label for example in examples], device=device)
    return Damaged(points, distinct, origins, whole, labels)


def _draw_pair(data: DataSet, attacked: list[Example], rng: Generator) -> Example:
    if (chance := rng.random()) < _ATTACKED_SHARE:
        example = attacked[rng.integers(len(attacked))]
        clean, moved = example.xyz.astype(np.float32).transpose(1, 0, 2)
        moved = clean + (moved - clean) * min(1, rng.uniform(0.3, 2))
    else:
        example = data.examples[rng.integers(len(data.examples))]
        clean = example.xyz - example.xyz.mean(0)
        moved = clean = clean / np.linalg.norm(clean, axis=1).max()
        if chance < _ATTACKED_SHARE + _HARMED_SHARE:
            moved = (_with_holes if rng.random() < 0.35 else _shaken)(clean, rng)
    return replace(example, xyz=np.stack([clean, moved], 1), parts=None)


def _shaken(points: Floats, rng: Generator) -> Floats:
    """Some points or all, in some regions or everywhere, scattered and drifting together."""
    waves = np.sin(points @ rng.normal(0, rng.uniform(3, 12), (3, 4)) + rng.uniform(0, 7, 4))
    shifts = rng.normal(size=points.shape) + waves[:, :3] * rng.uniform(0, 1.2)
    shifts *= 1 + waves[:, 3:] * rng.random()
    share = min(1, np.exp(rng.uniform(-3, 1)))
    shifts *= (rng.random((len(points), 1)) < share) * rng.uniform(0, 0.055 / share**0.35)
    moved: Floats = points + shifts / np.maximum(
        1, np.linalg.norm(shifts, axis=1, keepdims=True) / SHAPE_BUDGET
    )
    return moved


def _with_holes(points: Floats, rng: Generator) -> Floats:
    """Bites out of corners and tips, mostly."""
    bites = rng.integers(2, 24)
    tips = points[
        (points @ rng.normal(size=(3, bites)) + rng.normal(0, 0.15, (len(points), bites))).argmax(0)
    ]
    gaps = (np.square(points[:, None] - tips).sum(2) * rng.uniform(0.3, 1, bites)).min(1)
    gaps *= rng.uniform(0.5, 1, len(points))
    return np.where(gaps[:, None] < np.quantile(gaps, rng.uniform(0.05, 0.25)), np.nan, points)
