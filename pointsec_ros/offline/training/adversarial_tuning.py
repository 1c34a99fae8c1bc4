"""Adversarial training for road objects: of the encoder, and then of the denoiser."""

from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.model import Model, Purify, unpurified
from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.offline.attacks.adaptive import straight_through
from pointsec_ros.offline.attacks.freedoms import ALONG_RAYS, ANYWHERE
from pointsec_ros.offline.attacks.samples import attack_samples
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.training.batches import Batch, Sampler, join
from pointsec_ros.offline.training.loop import optimise
from pointsec_ros.offline.training.losses import denoising_loss
from pointsec_ros.offline.training.recipes import Recipe
from pointsec_ros.scene.objects import Findings, Objects

_PACE, _CLASS_WEIGHT = 0.7, 5.0
_ATTACKED_SHARE, _PATCH_SHARE = 0.45, 0.2
_USES, _KEPT = 8, 100  # an attacked batch costs several steps, so it is used again
_FREEDOMS = (0.4, 0.3, 0.3)  # the shares of attacks that go anywhere, along lines and along rays
_MISTAKEN = 0.1  # of clean objects are purified too
_AHEAD = 4  # batches are attacked in one pass, which costs a GPU no more than one


class RoadAdversary:
    """Batches for the encoder, under several steps of attack, each on the path that it will take.

    Shifts that are noticed are purified first. Those along the rays are noticed half as often.
    """

    def __init__(self, model: Model, recipe: Recipe, sampler: Sampler) -> None:
        self._model, self._recipe, self._sampler = model, recipe, sampler
        # Half precision is planned anew for each size of tensor, and here sizes never repeat.
        self._exactly = partial(torch.autocast, model.device.type, enabled=False)
        self._purify = self._exactly()(straight_through(model.purifying(torch.randn_like)))
        self._ahead: list[tuple[Batch, Tensor]] = []

    def next_batch(self) -> tuple[Batch, Purify]:
        if not self._ahead:
            with self._exactly():
                self._ahead = self._prepare()
        batch, noticed = self._ahead.pop()
        return _with_findings(batch, noticed), self._purify

    def _prepare(self) -> list[tuple[Batch, Tensor]]:
        """Some batches, each with the objects in it that are noticed."""
        model, recipe = self._model, self._recipe
        batch = self._sampler.batch(_AHEAD * recipe.batch)
        count = _AHEAD * round(recipe.batch * recipe.attacked_share)
        chance, reach = torch.rand(2, len(batch.labels), device=model.device)
        freedoms = chance.new_tensor(_FREEDOMS).multinomial(count, replacement=True)
        noticed = chance < _MISTAKEN
        noticed[:count] = chance[:count] * (1 + (freedoms == ALONG_RAYS)) < recipe.purified_share
        victims = _with_findings(batch[:count], noticed[:count])
        budgets = ROAD_BUDGET * (0.4 + 1.5 * reach[:count]).clamp_max(1.05)
        model.encoder.eval()
        shifts = attack_samples(
            model,
            victims.objects,
            victims.labels,
            self._purify,
            freedoms,
            budgets,
            recipe.attack_steps,
        )
        model.encoder.train()
        batch = join([victims.with_points(victims.objects.points + shifts), batch[count:]])
        return [(batch[first::_AHEAD], noticed[first::_AHEAD]) for first in range(_AHEAD)]


def _with_findings(batch: Batch, noticed: Tensor) -> Batch:
    findings = Findings(noticed, torch.zeros_like(noticed), torch.zeros_like(noticed).float())
    objects = replace(
        batch.objects, distinct=batch.objects.distinct.contiguous(), findings=findings
    )
    return replace(batch, objects=objects)


class AdversarialTuning:
    """Teaches the denoiser to undo attacks on the finished encoder.

    The encoder stays as it is: trained along, it outgrows the attacks and the gain is lost.
    """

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
                self._attacked.append((batch, self._shifts(batch, int(rng.integers(4, 12)))))
        return self._left_over(*self._attacked[rng.integers(len(self._attacked))])

    def _shifts(self, batch: Batch, steps: int) -> Tensor:
        freedoms = torch.full_like(batch.labels, ANYWHERE)
        budgets = torch.full_like(batch.objects.points[:, 0, 0], ROAD_BUDGET)
        return attack_samples(
            self._judge, batch.objects, batch.labels, unpurified, freedoms, budgets, steps
        )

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
