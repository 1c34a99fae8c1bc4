from functools import partial

import numpy as np
import pytest
import torch

from pointsec_ros import load_model
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.datasets.forms import RoadData
from pointsec_ros.offline.simulator.layout import OTHER
from pointsec_ros.offline.training.segmenter.adversary import attack_wedges
from pointsec_ros.offline.training.segmenter.batches import Wedges
from pointsec_ros.offline.training.segmenter.lessons import lessons
from pointsec_ros.offline.training.segmenter.loss import segmenter_loss
from pointsec_ros.offline.training.workers import supplied

SIMULATED = partial(lessons, RoadData(None), 2)


@pytest.fixture
def parts(device):
    source = SIMULATED(np.random.default_rng(0))
    return [next(source).to(torch.device(device)) for _ in range(2)]


def test_wedges_in_one_batch_do_not_see_each_other(parts, device):
    loss = partial(segmenter_loss, load_model(device=device).segmenter, background=OTHER)
    alone = torch.stack([loss(part) for part in parts]).mean()
    torch.testing.assert_close(loss(Wedges.join(parts)), alone, rtol=0.01, atol=0)


def test_the_attack_keeps_its_budget_and_beats_the_same_shifts_at_random(parts, device):
    torch.manual_seed(0)
    segmenter, wedges = load_model(device=device).segmenter, Wedges.join(parts)
    shifts = attack_wedges(segmenter, wedges, OTHER)
    assert 0.5 * ROAD_BUDGET < shifts.norm(dim=1).max() < 1.06 * ROAD_BUDGET
    aimed, random = (
        segmenter_loss(segmenter, wedges.moved(way), OTHER) for way in (shifts, shifts.flip(0))
    )
    assert aimed > 1.1 * random


def test_each_worker_supplies_wedges_of_its_own():
    supply = supplied(SIMULATED, np.random.default_rng(0), workers=2)
    first, second = next(supply), next(supply)
    assert first.sheets == second.sheets == 2
    assert not torch.equal(first.xyz, second.xyz)
