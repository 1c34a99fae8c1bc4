"""Estimate each object's distortion, add noise to match, and denoise."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import DEPTHS, Config
from pointsec_ros.networks.layers import packing_for
from pointsec_ros.purify.denoiser import Denoiser
from pointsec_ros.purify.distortion import estimate_distortion
from pointsec_ros.purify.schedule import PAPER, Schedule, noise_levels
from pointsec_ros.scene.objects import in_unit_ball, sample_batch

Draw = Callable[[Tensor], Tensor]  # standard Gaussian noise in the shape of its argument
_SIZE_BANDS = 4  # sparse objects look rougher, so each doubling of points has its own scale
_USUAL_SHARE = 0.8


class Purifier(nn.Module):
    """Works on centred objects: in metres for a metric bundle, else in the unit ball."""

    quartiles: Tensor
    sigmas: Tensor
    usual_shifts: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.size = config.points
        self.denoiser = Denoiser(config.denoiser)
        self.register_buffer("quartiles", torch.zeros(_SIZE_BANDS, len(DEPTHS) - 1))
        self.register_buffer("sigmas", torch.tensor(noise_levels()), persistent=False)
        self.register_buffer("usual_shifts", torch.ones(_SIZE_BANDS), bool(config.denoiser.courses))

    def forward(
        self, points: Tensor, distinct: Tensor, schedule: Schedule, draw: Draw = torch.randn_like
    ) -> Tensor:
        """Of (B, N, 3)."""
        if schedule.courses:
            return self._probe_and_treat(points, distinct, schedule, draw)
        packing = packing_for(self, points, distinct)
        rows, radii = packing.pack(points), _radii(points)
        for _ in range(schedule.rounds):
            distortions = estimate_distortion(rows.detach(), packing) / radii
            depth = packing.spread(self.choose_depth(distortions, distinct, schedule))
            rows = self.diffuse(
                rows, packing, depth, schedule.steps, lambda: packing.pack(draw(points))
            )
        return packing.unpack(rows)

    def distortions(self, points: Tensor, distinct: Tensor, schedule: Schedule) -> Tensor:
        """(B,): the estimate that this schedule goes by."""
        if schedule.courses:
            return self._probe(points, distinct, torch.randn_like(points))[1]
        packing = packing_for(self, points, distinct)
        return estimate_distortion(packing.pack(points), packing) / _radii(points)

    def choose_depth(self, distortions: Tensor, distinct: Tensor, schedule: Schedule) -> Tensor:
        """(B,), for the round that comes next."""
        if schedule.courses:
            return self._choose_course(distortions, distinct, schedule)[0]
        passed = distortions[:, None] > self.quartiles[self._size_band(distinct)]
        ladder = schedule.depths
        # Sums of plain numbers: a tensor of the ladder would be an upload, which no graph can hold.
        rises = (passed[:, i] * (b - a) for i, (a, b) in enumerate(pairwise(ladder)))
        return sum(rises, torch.full_like(distinct, ladder[0], dtype=torch.long))

    def diffuse(
        self, rows: Tensor, packing: Packing, depth: Tensor, steps: int, noise: Callable[[], Tensor]
    ) -> Tensor:
        """Forward to each row's `depth`, then back by ancestral sampling in at most `steps`."""
        stride = (depth + steps - 1) // steps
        noisy = rows + noise() * self.sigmas[depth, None]
        for step in range(1, steps + 1):
            sigma = self.sigmas[depth.clamp_min(1)]
            clean = self.denoiser(noisy, packing, sigma)
            rows = torch.where(depth[:, None] > 0, clean, rows)
            depth = (depth - stride).clamp_min(0)
            if step == steps or not depth.any():  # in this order, one step never waits on a GPU
                break
            lower = self.sigmas[depth, None]
            kept = (lower / sigma[:, None]) ** 2
            noisy = torch.lerp(clean, noisy, kept) + noise() * lower * (1 - kept).sqrt()
        return rows

    def calibrate(self, points: Tensor, distinct: Tensor) -> None:
        """Take the quartiles from clean objects. A size band with few takes those of all."""
        distortions = self.distortions(points, distinct, PAPER)
        shares, bands = torch.tensor([0.25, 0.5, 0.75]).to(distortions), self._size_band(distinct)
        for band in range(_SIZE_BANDS):
            own = distortions[bands == band]
            self.quartiles[band] = (own if len(own) >= 20 else distortions).quantile(shares)

    @torch.no_grad()
    def calibrate_probe(self, points: Tensor) -> None:
        """From clean objects (B, size, 3), thinned at random for each smaller size band."""
        order = torch.randperm(self.size, device=points.device)
        for band in range(_SIZE_BANDS):
            batches = points[:, order[: self.size >> band]].split(32)
            samples = (sample_batch(batch, self.size) for batch in batches)
            shifts = [
                self._probe(in_unit_ball(s.points), s.distinct, torch.randn_like(s.points))[1]
                for s in samples
            ]
            self.usual_shifts[band] = torch.cat(shifts).quantile(_USUAL_SHARE)

    def _probe_and_treat(
        self, points: Tensor, distinct: Tensor, schedule: Schedule, draw: Draw
    ) -> Tensor:
        points, shifts = self._probe(points, distinct, draw(points))
        for depth in self._choose_course(shifts, distinct, schedule):
            if len(some := depth.nonzero()[:, 0]):
                treated = self._round(points[some], distinct[some], depth[some], draw(points)[some])
                points = points.index_copy(0, some, treated)
        return points

    def _probe(self, points: Tensor, distinct: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The objects after the shallowest round, and how far that moved each.

        Plane fits take an attacked shape for a curved one; the denoiser knows what shapes are like.
        The mean is of fourth powers, since an attack may move only a few points.
        """
        probed = self._round(points, distinct, torch.ones_like(distinct), noise)
        return probed, (probed - points).square().sum(2).square().mean(1) ** 0.25

    def _choose_course(self, shifts: Tensor, distinct: Tensor, schedule: Schedule) -> Tensor:
        """(rounds, B) depths, which are 0 once an object's course is over."""
        courses, usual = schedule.courses, self.usual_shifts[self._size_band(distinct)]
        bounds = shifts.new_tensor([course.least_shift for course in courses[1:]])
        depths = pad_sequence([distinct.new_tensor(course.depths) for course in courses])
        return depths[:, torch.bucketize(shifts.detach() / usual, bounds)]

    def _round(self, points: Tensor, distinct: Tensor, depth: Tensor, noise: Tensor) -> Tensor:
        packing = packing_for(self, points, distinct)
        rows, depth = packing.pack(points), packing.spread(depth)
        return packing.unpack(self.diffuse(rows, packing, depth, 1, lambda: packing.pack(noise)))

    def _size_band(self, distinct: Tensor) -> Tensor:
        return (self.size / distinct).log2().long().clamp(0, _SIZE_BANDS - 1)


def _radii(points: Tensor) -> Tensor:
    """Distortion counts in radii, as in the paper: in metres it would follow size alone."""
    return points.square().sum(2).amax(1).sqrt().clamp_min(1e-6)
