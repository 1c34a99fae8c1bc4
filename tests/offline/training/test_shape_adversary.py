from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from pointsec_ros import load_model
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, lead
from pointsec_ros.offline.datasets.forms import shape_set
from pointsec_ros.offline.training import shape_adversary
from pointsec_ros.offline.training.batches import Sampler
from pointsec_ros.offline.training.recipes import RECIPES


class Height(torch.nn.Module):
    """Prefers class 0, by less the further the upper half lies from the middle."""

    def forward(self, objects):
        self.class_scores = (2 - objects.points[..., 2].abs().mean(1))[:, None] * torch.eye(2)[0]
        return self


def test_attacks_last_from_batch_to_batch_and_spare_what_is_already_wrong(shapes, monkeypatch):
    for name, value in {"_COHORTS": 1, "_TOGETHER": 1, "_USES": 1, "_STRETCH": 0}.items():
        monkeypatch.setattr(shape_adversary, name, value)
    torch.manual_seed(0)
    model = load_model("modelnet40", "cpu")
    model.encoder = Height()
    model.schedule = SimpleNamespace(purify=lambda _, objects, __: objects.points)
    recipe = replace(RECIPES["modelnet40"], batch=16, attacked_share=0.75, purified_share=0.875)
    sampler = Sampler(
        shape_set(shapes, "train"), model.config, model.device, np.random.default_rng(0)
    )
    adversary, leads = shape_adversary.ShapeAdversary(model, recipe, sampler), []
    for _ in range(3):
        batch = adversary.next_batch()[0]
        assert len(batch.labels) == 16
        leads.append(lead(model.encoder(batch.objects).class_scores, batch.labels)[4:])
    assert model.encoder.training
    (cohort,) = adversary._cohorts
    moved, right = cohort.shifts.norm(dim=2).amax(1), cohort.clean.labels == 0
    assert moved[~right].max() == 0 < moved[right].min()
    assert moved.max() <= SHAPE_BUDGET + 1e-6
    # Each batch drops the oldest shape.
    before, after = leads[0][2:], leads[2][:-2]
    assert (after < before - 0.02)[before > 0].all()
    assert (before > 0).any()
