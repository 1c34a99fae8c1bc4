"""Teach a denoiser of shapes to undo attacks, and to keep what classifiers look at."""

from functools import partial
from itertools import permutations
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.training.classifiers import train_classifier
from pointsec_ros.offline.training.damage import Damaged, attacked_pairs, draw_damaged
from pointsec_ros.offline.training.loop import lengthened, optimise
from pointsec_ros.offline.victims.surrogates import Outline, Surrogate, Texture
from pointsec_ros.scene.objects import Objects

_OUTLINE_STEPS, _TEXTURE_STEPS, _ATTACKED_SHAPES = 3000, 1800, 30720
_BATCH, _AGAIN = 16, 3
_NAMING_WEIGHT, _OUTLINE_WEIGHT, _TEXTURE_WEIGHT = 1.5, 8.0, 5.0


class Teacher:
    """The surrogates, and shapes attacked through them."""

    def __init__(
        self, model: Model, data: DataSet, folder: Path, length: float, rng: Generator
    ) -> None:
        self.model, self.data, self.rng = model, data, rng
        self._again: Damaged | None = None
        self.outline, self.texture = (
            kind(len(data.classes)).to(model.device) for kind in (Outline, Texture)
        )
        for network, steps in ((self.outline, _OUTLINE_STEPS), (self.texture, _TEXTURE_STEPS)):
            checkpoint = folder / f"{type(network).__name__.lower()}.safetensors"
            train_classifier(network, data, lengthened(steps, length), checkpoint, rng)
            fold_norms(network.requires_grad_(False))
        count = lengthened(_ATTACKED_SHAPES, length)
        self.attacked = attacked_pairs(
            data, self.outline, self.texture, count, folder / "attacked", rng, model.device
        )

    def train_denoiser(self, steps: int, checkpoint: Path) -> None:
        # Naming the class from the code of the whole shape teaches that code sooner.
        summary, classes = self.model.config.denoiser.summary, len(self.data.classes)
        namer = nn.Linear(summary, classes).to(self.model.device)
        networks = nn.ModuleList([self.model.purifier.denoiser, namer])
        optimise(networks, partial(self._loss, namer), steps, checkpoint)

    def _next_batch(self) -> Damaged:
        """The last step's first results come back, as they will in a second round."""
        count = _BATCH - len(self._again.labels) if self._again else _BATCH
        fresh = draw_damaged(
            self.data, self.attacked, count, self.model.config.spread, self.rng, self.model.device
        )
        if not self._again:
            return fresh
        pairs = zip(fresh, self._again, strict=True)
        return Damaged(*(torch.cat([new[:_AGAIN], old, new[_AGAIN:]]) for new, old in pairs))

    def _loss(self, namer: nn.Module) -> Tensor:
        batch, purifier = self._next_batch(), self.model.purifier
        objects = Objects.without_scene(batch.points, batch.distinct)
        normalised, placement = self.model.domain.normalise(objects)
        points = normalised.points
        depth = 1 + (max(DEPTHS) * torch.rand(_BATCH, device=points.device) ** 1.4).long()
        sigma, packing = purifier.sigmas[depth], Packing(batch.distinct, points.shape[1])
        noisy = packing.pack(points + torch.randn_like(points) * sigma[:, None, None])
        found = purifier.denoiser.estimate(noisy, packing, packing.spread(sigma))
        rough, restored = (placement.restore(rows.view(points.shape)) for rows in found[:2])
        results = batch._replace(points=restored.detach())
        self._again = Damaged(*(values[:_AGAIN] for values in results))

        def lengths(squares: Tensor) -> Tensor:  # not squared, so that a few points may go far
            return ((squares + 1e-4).sqrt().mean(1) / (sigma + 0.02)).mean()

        paired = [lengths((guess - batch.origins).square().sum(2)) for guess in (rough, restored)]
        chamfer = [lengths(squared_gaps(*p)) for p in permutations((restored, batch.whole))]
        naming = functional.cross_entropy(namer(found.summary), batch.labels, label_smoothing=0.1)
        return (
            sum(paired) / 2
            + sum(chamfer)
            + _NAMING_WEIGHT * naming
            + _OUTLINE_WEIGHT * _unlikeness(self.outline, restored, batch, _BATCH)
            + _TEXTURE_WEIGHT * _unlikeness(self.texture, restored, batch, _BATCH // 2)
        )


def _unlikeness(judge: Surrogate, restored: Tensor, batch: Damaged, count: int) -> Tensor:
    """How much else a surrogate sees in the first `count` restored shapes than in clean ones."""
    whole, distinct = batch.whole[:count], batch.distinct[:count]
    # In the same order where it can be, since order picks a surrogate's centres.
    clean = batch.origins[:count].where((distinct == whole.shape[1])[:, None, None], whole)
    # Stretched at random, one surrogate does for many, and its quirks are not worth learning.
    stretch = 1 + 0.08 * torch.randn_like(whole[:, :1])
    with torch.autocast(whole.device.type, enabled=False):
        with torch.no_grad():
            wanted = judge.summarise(clean * stretch, Packing.whole(whole))
        seen = judge.summarise(restored[:count] * stretch, Packing(distinct, whole.shape[1]))
        doubt = functional.cross_entropy(
            judge.head(seen), batch.labels[:count], label_smoothing=0.1
        )
        return ((seen - wanted).square().mean(1) + 1e-3).sqrt().mean() + 0.4 * doubt
