import itertools
from dataclasses import replace

import pytest
import torch

from pointsec_ros import load_model
from pointsec_ros.compute import kernels
from pointsec_ros.offline.attacks import adaptive, counting, shifting
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, Target, gradient_of


def is_tall(points):
    """A classifier of outermost points: class 0 if the shape is taller than it is wide."""
    return 100 * (points.amax(1) - points.amin(1))[:, [2, 0]]


@pytest.fixture
def target(device):
    torch.manual_seed(0)
    points = torch.nn.functional.normalize(torch.randn(3, 256, 3), dim=2) * torch.tensor(
        [0.5, 0.5, 0.53]
    )
    return Target(is_tall, points.to(device), torch.zeros(3, dtype=torch.long, device=device))


@pytest.mark.parametrize(
    "attack",
    [
        lambda target: shifting.adv3d(target, 2, 20),
        lambda target: shifting.knn(target, 30, 0.005),
        lambda target: shifting.pgd(target, 10, confidence=1),
        lambda target: shifting.with_echo(target, lambda points: points[:, ::2], 30),
        lambda target: shifting.aof(target, 30),
    ],
)
def test_a_shift_changes_the_class_within_its_budget(attack, target):
    assert (target.margin(target.points) > 0).all()
    moved = attack(target)
    assert (target.margin(moved) < 0).all()
    assert (moved - target.points).norm(dim=2).max() <= SHAPE_BUDGET + 1e-6


def test_dropping_and_adding_move_no_point(target):
    fewer, more = counting.drop(target, 40, 20), counting.add(target, 32, 2, 20)
    assert (fewer.shape[1], more.shape[1]) == (216, 288)
    assert squared_gaps(fewer, target.points).max() == 0
    assert torch.equal(more[:, :256], target.points)
    assert (target.margin(fewer) < 0).all()
    assert (target.margin(more) < 0).all()


@pytest.fixture
def defended(device):
    return adaptive.Defended(load_model("modelnet40", device), is_tall)


@pytest.mark.parametrize(
    "attack",
    [
        lambda defended, target: adaptive.bpda(defended, target, 20),
        lambda defended, target: adaptive.eot(defended, target, 8, 1, 0.03),
        lambda defended, target: adaptive.low_distortion(defended, target, 8, 1, 0.03),
        lambda defended, target: adaptive.spsa(defended, target, 8, 8, 0.03),
    ],
)
def test_an_adaptive_attack_lowers_the_margin_behind_the_purifier(attack, defended, target):
    def spread(points):
        return 100 * points.std(1)[:, [2, 0]]

    defended = replace(defended, victim=spread)
    moved, behind = attack(defended, target), replace(target, classify=replace(defended, seed=0))
    assert behind.margin(moved).mean() < behind.margin(target.points).mean() - 0.3
    assert (moved - target.points).norm(dim=2).max() <= SHAPE_BUDGET + 1e-6


SEARCHES = ("neighbours", "farthest_rows")


def test_the_gradient_through_the_purifier_matches_finite_differences(
    defended, target, monkeypatch
):
    """With each search's first answer kept, since a change of neighbours is a jump."""
    answers = []

    def recorded(search):
        return lambda *arguments: answers.append(search(*arguments)) or answers[-1]

    for name in SEARCHES:
        monkeypatch.setattr(kernels, name, recorded(getattr(kernels, name)))
    weights = torch.randn(3, 3, device=target.points.device)
    defended = replace(defended, seed=0, victim=lambda points: (points @ weights).sin().mean(1))
    points, step = target.points[:1], 2e-4
    slope = gradient_of(defended, points).flatten()
    replayed = itertools.cycle(answers)
    for name in SEARCHES:
        monkeypatch.setattr(kernels, name, lambda *_: next(replayed))
    steepest = slope.abs().topk(15).indices
    nudges = step * torch.eye(len(slope), device=slope.device)[steepest].view(-1, *points.shape)
    measured = torch.stack(
        [(defended(points + n) - defended(points - n)).sum() / (2 * step) for n in nudges]
    )
    assert (measured / slope[steepest] - 1).abs().median() < 0.1
