"""Shift the points of road objects, each of its own size, until the classifier errs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.latent.recognition import tampered
from pointsec_ros.model import unpurified
from pointsec_ros.offline.attacks.freedoms import Freedom, anywhere, patch_means, patches_of
from pointsec_ros.offline.attacks.segmenting import segmenter_slope
from pointsec_ros.offline.attacks.target import lead, within
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground

_NOTICED = 1e3  # ranks a flagged result behind any other
_WON = 20.0
_TRIALS = 4  # of a blind search take as long as a step with gradients
_FEW = 0.15  # of an object's sample: under the share that is flagged


@dataclass(frozen=True)
class Victims:
    """Objects of one sweep: object i is xyz[rows[starts[i]:starts[i + 1]]]."""

    xyz: Tensor
    ground: Ground
    rows: Tensor
    starts: Tensor
    labels: Tensor  # the classes that they are pushed away from
    chances: Tensor | None = None  # the segmenter's, which count as constants

    @property
    def owners(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff()).long()

    def moved(self, shifts: Tensor) -> Tensor:
        return self.xyz.index_add(0, self.rows, shifts)


@dataclass(frozen=True)
class Search:
    steps: int = 20
    draws: int = 2  # of the purifier's noise, over which each gradient is averaged


@dataclass(frozen=True)
class Attacker:
    budget: float  # metres, for each point
    freedom: Freedom = anywhere
    adaptive: bool = True  # whether it goes through the scan lines and the purifier
    stealthy: bool = True  # whether it counts being flagged as a failure
    knows_segmenter: bool = True
    few_points: bool = False
    smooth: bool = False  # whether whole patches of the surface move as one


def shift_points(
    perceiver: Perceiver,
    victims: Victims,
    attacker: Attacker,
    search: Search,
    movable: Tensor | None = None,
) -> Tensor:
    """The sweep with each victim at its worst. `movable` marks the victims' rows that may move.

    Every step samples, inspects, purifies and classifies as the product does. An attacker who
    knows the segmenter pushes against it too, and judges each step by the whole pipeline.
    """
    rays, owners = functional.normalize(victims.xyz[victims.rows]), victims.owners
    patches = patches_of(victims.xyz[victims.rows], owners)
    judge = _judge(perceiver, victims, attacker)
    shifts = torch.zeros_like(rays, requires_grad=True)
    optimiser = torch.optim.Adam([shifts], max(0.15, 4 / search.steps) * attacker.budget)
    worst, lowest = (
        torch.zeros_like(rays),
        torch.full_like(victims.labels, torch.inf, dtype=rays.dtype),
    )
    draws = 1 if attacker.stealthy or not attacker.adaptive else search.draws
    for _ in range(search.steps + 1):
        with torch.enable_grad():
            leads, flagged = judge(shifts, draws)
            slope = torch.autograd.grad(leads.sum(), shifts)[0].nan_to_num(0, 0, 0)
        with torch.no_grad():
            if attacker.knows_segmenter and (segmenter := perceiver.model.segmenter):
                ground = perceiver.find_ground(xyz := victims.moved(shifts))
                leads, flagged = _whole_leads(perceiver, victims, xyz, ground, attacker.adaptive)
                columns = find_columns(xyz, ground.heights, ground.nodes)
                theirs = segmenter_slope(segmenter, columns, victims.rows, victims.labels[owners])
                slope = _unit(slope, owners) + _unit(theirs, owners)
            rank = leads + _NOTICED * flagged * attacker.stealthy
            worst = torch.where((rank < lowest)[owners, None], shifts, worst)
            lowest = lowest.minimum(rank)
            if attacker.few_points and movable is None:
                movable = _steepest(slope, victims, perceiver.model.config.points)
            slope = patch_means(slope, patches) if attacker.smooth else slope
            shifts.grad = attacker.freedom(
                slope if movable is None else slope * movable[:, None], rays
            )
            optimiser.step()
            shifts.copy_(within(attacker.freedom(shifts, rays), attacker.budget))
    return victims.moved(worst)


@torch.no_grad()
def search_blindly(
    perceiver: Perceiver, victims: Victims, attacker: Attacker, search: Search
) -> Tensor:
    """As `shift_points`, by trying random shifts of patches. It needs no gradient, so it would
    do better than the attacks that do if the gradients misled them."""
    points, owners = victims.xyz[victims.rows], victims.owners
    rays, patches = functional.normalize(points), patches_of(points, owners)
    worst, lowest = (
        torch.zeros_like(points),
        torch.full_like(victims.labels, torch.inf, dtype=rays.dtype),
    )
    for trial in range(_TRIALS * search.steps):
        ways = functional.normalize(attacker.freedom(torch.randn_like(points)[patches], rays))
        changed = torch.rand_like(points[:, :1])[patches] < max(0.1, 2 / (trial + 2))
        shifts = (attacker.budget * ways).where(changed, worst)
        ground = perceiver.find_ground(xyz := victims.moved(shifts))
        leads, flagged = _whole_leads(perceiver, victims, xyz, ground, attacker.adaptive)
        rank = leads + _NOTICED * flagged * attacker.stealthy
        worst, lowest = shifts.where((rank < lowest)[owners, None], worst), lowest.minimum(rank)
    return victims.moved(worst)


def _judge(
    perceiver: Perceiver, victims: Victims, attacker: Attacker
) -> Callable[[Tensor, int], tuple[Tensor, Tensor]]:
    """From shifts to each victim's lead, averaged over some draws, and whether it is flagged."""
    model = perceiver.model
    clusters = Clusters(victims.rows[:0], victims.rows, victims.starts)
    purify = model.purifying(torch.randn_like) if attacker.adaptive else unpurified

    def judge(shifts: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        xyz, heights = victims.moved(shifts), victims.ground.heights
        ground = replace(victims.ground, heights=heights.index_add(0, victims.rows, shifts[:, 2]))
        objects = perceiver.sample(xyz, ground, clusters)
        objects = perceiver.inspect(xyz, ground, objects) if attacker.adaptive else objects
        scores = (model.forward(objects, purify)[1].class_scores for _ in range(draws))
        logits = [model.class_logits(s, victims.chances, objects.findings)[1] for s in scores]
        leads = torch.stack([lead(drawn, victims.labels) for drawn in logits]).mean(0)
        return leads, tampered(objects.findings, logits[0], model.config.classes)

    return judge


def _whole_leads(
    perceiver: Perceiver, victims: Victims, xyz: Tensor, ground: Ground, defended: bool
) -> tuple[Tensor, Tensor]:
    """Each victim's mean lead in the objects that now hold its points, and whether flagged."""
    clusters = perceiver.propose(xyz, ground)
    objects = perceiver.sample(xyz, ground, clusters)
    objects = perceiver.inspect(xyz, ground, objects) if defended else objects
    seen, owners = perceiver.classify(objects, clusters, purify=defended), victims.owners
    found, counts = clusters.point_object[victims.rows].long(), victims.starts.diff()
    logits = functional.pad(seen.logits, (0, 0, 0, 1))
    logits[-1, -1] = _WON  # a point of no object is background
    # Points that are wrong all count alike, so that most of a victim must be wrong.
    leads = lead(logits[found], victims.labels[owners])
    leads = leads.where(leads > 0, -_WON)
    flagged = functional.pad(seen.tampered.float(), (0, 1))[found]
    sums = leads.new_zeros(len(counts), 2).index_add_(0, owners, torch.stack([leads, flagged], 1))
    return sums[:, 0] / counts, sums[:, 1] > counts / 2


def _unit(slope: Tensor, owners: Tensor) -> Tensor:
    """Of length one for each victim."""
    squares = slope.new_zeros(int(owners[-1]) + 1).index_add_(0, owners, slope.square().sum(1))
    return slope / squares.sqrt().clamp_min(1e-20)[owners, None]


def _steepest(slope: Tensor, victims: Victims, sample: int) -> Tensor:
    """Marks the few points of each victim that matter most."""
    marks = []
    for steepness in slope.norm(dim=1).split(victims.starts.diff().tolist()):
        count = max(1, round(_FEW * min(len(steepness), sample)))
        marks.append(steepness >= steepness.topk(count).values[-1])
    return torch.cat(marks)
