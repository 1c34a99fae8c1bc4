"""What each column of a batch of wedges should say, and how far the segmenter is from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.columns import Columns, Links, find_columns, padded_rows
from pointsec_ros.compute.kernels.cpu.columns import BANDS, PITCH
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.training.segmenter.wedges import Standing
from pointsec_ros.scene.segmenter import Segmenter

_USUAL_COLUMNS = 25  # of a road user: larger ones weigh less for each, and smaller ones more
_FEW_POINTS = 12  # of a road user that nobody could be sure of


@dataclass(frozen=True)
class _Truth:
    labels: Ints  # (rows,) a road user's wherever one has a point, or UNKNOWN
    weights: Floats
    bands: Floats  # (rows, BANDS) the share of each voxel's points that are that road user's, or -1
    votes: Floats  # (rows, 3) the offset to its centre and its size, which is 0 where there is none


def segmenter_loss(segmenter: Segmenter, wedges: Sequence[Standing], background: int) -> Tensor:
    device = next(segmenter.parameters()).device
    parts = [_columns(wedge) for wedge in wedges]
    truths = [_truth(*pair, background) for pair in zip(wedges, parts, strict=True)]
    labels, weights, bands, votes = (
        torch.from_numpy(np.concatenate([getattr(truth, name) for truth in truths])).to(device)
        for name in ("labels", "weights", "bands", "votes")
    )
    outputs = segmenter.outputs(_join(parts, device))[: len(labels)]
    logits = outputs[:, : background + 1].T[None]
    naming = functional.cross_entropy(logits, labels[None], ignore_index=UNKNOWN, reduction="none")
    users = (votes[:, 2] > 0).nonzero()[:, 0]
    said, bands, votes = segmenter.verdicts(outputs[users]), bands[users], votes[users]
    belonging = functional.binary_cross_entropy_with_logits(
        said.band_logits, bands.clamp_min(0), (bands >= 0).float(), reduction="none"
    )
    errors = ((said.offsets - votes[:, :2]).square().sum(1) + 1e-3).sqrt()
    voting = errors / said.log_doubts.exp() + said.log_doubts + 3
    sizing = (said.log_sizes - votes[:, 2].log()).abs()
    rest = 0.2 * belonging.sum(1) + 0.3 * voting + 0.3 * sizing
    return (naming[0] @ weights + rest @ weights[users]) / (100 * len(wedges))


def _columns(wedge: Standing) -> Columns:
    xyz, heights = torch.from_numpy(wedge.xyz), torch.from_numpy(wedge.heights)
    return find_columns(xyz, heights, torch.zeros(len(xyz), dtype=torch.int32))


def _truth(wedge: Standing, columns: Columns, background: int) -> _Truth:
    rows, middles = len(columns.traits), columns.middles.numpy()
    labels, owners, bands = _label_columns(
        columns.voxels.numpy(), wedge.labels, wedge.instances, rows, background
    )
    weights, votes = np.ones(rows, np.float32), np.zeros((rows, 3), np.float32)
    users = np.flatnonzero(owners >= 0)
    owners, counts = owners[users], np.bincount(owners[users]).clip(1)
    for axis in range(2):
        centres = np.bincount(owners, middles[users, axis]) / counts
        votes[users, axis] = centres[owners] - middles[users, axis]
    squares = np.bincount(owners, np.square(votes[users, :2]).sum(1)) / counts
    votes[users, 2] = np.sqrt(squares + PITCH**2 / 2)[owners]
    points = np.bincount(wedge.instances[wedge.instances >= 0])[owners]
    sureness = np.minimum(points / _FEW_POINTS, 1) ** 2
    weights[users] = np.sqrt(_USUAL_COLUMNS / counts[owners]).clip(0.55, 1.3) * sureness
    return _Truth(labels, weights, bands, votes)


@njit(cache=True)
def _label_columns(
    voxels: Ints, labels: Ints, instances: Ints, rows: int, background: int
) -> tuple[Ints, Ints, Floats]:
    """A column goes to the road user with most of its points, by Boyer and Moore's vote."""
    classes, owners, leads = np.full(rows, UNKNOWN), np.full(rows, -1), np.zeros(rows, np.int32)
    known, own = np.zeros((2, rows, BANDS), np.float32)
    balance = np.zeros(rows, np.int32)  # of background over unlabelled points
    for i, voxel in enumerate(voxels):
        row, band = divmod(voxel, BANDS)
        if not row:
            continue
        known[row, band] += labels[i] != UNKNOWN
        if labels[i] in (UNKNOWN, background):
            balance[row] += 1 if labels[i] == background else -1
            continue
        own[row, band] += 1
        if not leads[row]:
            classes[row], owners[row] = labels[i], instances[i]
        leads[row] += 1 if owners[row] == instances[i] else -1
    classes[(classes == UNKNOWN) & (balance > 0)] = background
    return classes, owners, np.where(known > 0, own / np.maximum(known, 1), -1).astype(np.float32)


def _join(parts: Sequence[Columns], device: torch.device) -> Columns:
    """One after the other. Row 0 of the whole stands for the empty columns of all."""
    sizes = np.array([[len(links.near) for links in part.levels] for part in parts])
    starts = np.pad(sizes.cumsum(0) - sizes, ((0, 0), (1, 1)))

    def stacked(tables: Sequence[Tensor], offsets: Ints | None = None) -> Tensor:
        arrays = [table.numpy() for table in tables]
        if offsets is not None:
            arrays = [a + np.int32(by) * (a > 0) for a, by in zip(arrays, offsets, strict=True)]
        count = sum(map(len, arrays))
        arrays.append(np.zeros((padded_rows(count) - count, *arrays[0].shape[1:]), arrays[0].dtype))
        return torch.from_numpy(np.concatenate(arrays)).to(device)

    levels = [
        Links(
            stacked([part.levels[level].near for part in parts], starts[:, level + 1]),
            stacked([part.levels[level].children for part in parts], starts[:, level]),
            stacked([part.levels[level].parents for part in parts], 4 * starts[:, level + 2]),
        )
        for level in range(sizes.shape[1])
    ]
    return Columns(stacked([part.traits for part in parts]), torch.empty(0), levels, torch.empty(0))
