"""Teach a denoiser of road objects to undo attacks on its bundle's finished encoder."""

from collections import deque
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.offline.attacks.road import attack_objects
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.training.batches import Batch, Sampler
from pointsec_ros.offline.training.loop import optimise
from pointsec_ros.offline.training.losses import denoising_loss
from pointsec_ros.offline.training.recipes import Recipe
from pointsec_ros.scene.objects import Objects

_PACE, _CLASS_WEIGHT = 0.7, 5.0
_ATTACKED_SHARE, _PATCH_SHARE = 0.45, 0.2
_USES, _KEPT = 8, 100  # an attacked batch costs several steps, so it is used again


class AdversarialTuning:
    """The encoder stays as it is: trained along, it outgrows the attacks and the gain is lost."""

    def __init__(self, model: Model, recipe: Recipe, sampler: Sampler) -> None:
        self._model, self._recipe, self._sampler = model, recipe, sampler
        self._judge = Model(model.config).to(model.device).eval().requires_grad_(False)
        self._judge.load_state_dict(model.state_dict())
        fold_norms(self._judge)
        self._attacked: deque[tuple[Batch, Tensor]] = deque(maxlen=_KEPT)

    def train_denoiser(self, steps: int, checkpoint: Path) -> None:
        optimise(self._model.purifier.denoiser, self._loss, steps, checkpoint, _PACE)

    def _loss(self) -> Tensor:
        rng, recipe = self._sampler.rng, self._recipe
        if rng.random() < _PATCH_SHARE:
            patches = self._sampler.patches(recipe.batch)
            return denoising_loss(self._model, patches, recipe.shaken_share)
        with torch.autocast(self._model.device.type, enabled=False):
            if not self._attacked or rng.random() < 1 / _USES:
                batch = self._sampler.batch(recipe.batch)
                self._attacked.append((batch, self._shifts(batch, int(rng.integers(8, 20)))))
        return self._left_over(*self._attacked[rng.integers(len(self._attacked))])

    def _shifts(self, batch: Batch, steps: int) -> Tensor:
        points, context = batch.objects.points, batch.objects.context
        packing = Packing(batch.objects.distinct, points.shape[1], tight=True)
        xyz, starts = packing.pack(points), packing.starts
        moved = attack_objects(self._judge, xyz, starts, context, batch.labels, steps=steps)
        return packing.unpack(moved.detach() - xyz)

    def _left_over(self, batch: Batch, shifts: Tensor) -> Tensor:
        """The error in the points and in the class, once some are shifted and all purified."""
        objects, purifier = batch.objects, self._model.purifier
        chosen, reach = torch.rand(2, len(objects), device=shifts.device)
        strength = (chosen < _ATTACKED_SHARE) * (3 * reach).clamp_max(1)
        shifted = objects.with_points(objects.points + shifts * strength[:, None, None])
        depth = torch.randint_like(batch.labels, 1, max(DEPTHS) + 1)

        def purify(normalised: Objects) -> Tensor:
            points = normalised.points
            return purifier(points, normalised.distinct, depth, torch.randn_like(points))

        purified, encoding = self._judge.forward(shifted, purify)
        spread = purifier.sigmas[depth].hypot(strength * ROAD_BUDGET / 2)
        error = ((purified - objects.points) / spread[:, None, None]).square().mean()
        doubt = functional.cross_entropy(encoding.class_scores, batch.labels, label_smoothing=0.1)
        return error + _CLASS_WEIGHT * doubt
