"""Weigh the segmenter against the mixture on held-out sweeps, so that a score is a chance."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.pipeline import Perceiver

_PRIOR = 1.0  # holds the weights near their start where few objects were held out


def calibrate(model: Model, scratch: Path, sweeps: Iterable[Sweep]) -> None:
    """By the likelihood of what each object counts as: a road user's class, or else background."""
    segmenter = model.segmenter
    assert segmenter
    model.save(scratch)
    perceiver = Perceiver(scratch, str(model.device))
    numbered: list[tuple[Tensor, Tensor, Tensor]] = []
    guessed = numbered.copy()  # individuals that were guessed from distance are often wrong
    for sweep in sweeps:
        (guessed if sweep.instances is None else numbered).append(_judge(perceiver, sweep))
    if not (judged := numbered or guessed):
        return
    chances, class_scores, truth = map(torch.cat, zip(*judged, strict=True))
    fusion, start = segmenter.fusion.requires_grad_(), segmenter.fusion.detach().clone()
    search = torch.optim.LBFGS([fusion], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        logits = segmenter.fuse(chances, class_scores)
        total = functional.cross_entropy(logits, truth, reduction="sum")
        (total := total + _PRIOR * (fusion - start).square().sum()).backward()
        return total

    search.step(loss)
    fusion.requires_grad_(False)


@torch.no_grad()
def _judge(perceiver: Perceiver, sweep: Sweep) -> tuple[Tensor, Tensor, Tensor]:
    model = perceiver.model
    xyz, classes = torch.from_numpy(sweep.xyz).to(model.device), len(model.classes)
    _, clusters, seen = perceiver.recognise(xyz)
    assert clusters.chances is not None
    census = Census(sweep, classes)
    matched, judged = census.match(clusters.point_object.cpu().numpy(), len(clusters))
    truth = torch.from_numpy(np.append(census.labels, classes - 1)[matched]).to(model.device)
    rows = torch.from_numpy(judged | (matched >= 0))
    return clusters.chances[rows], seen.class_scores[rows], truth[rows]
