"""What each column of a batch of wedges should say, and how far the segmenter is from it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.columns import Columns
from pointsec_ros.compute.kernels.cpu.columns import BANDS, PITCH
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.training.segmenter.batches import Wedges
from pointsec_ros.scene.segmenter import Segmenter

_USUAL_COLUMNS = 25  # of a road user: larger ones weigh less for each, and smaller ones more
_FEW_POINTS = 12  # of a road user that nobody could be sure of


class _Users(NamedTuple):
    """The columns in which a road user has a point. Each goes to the one that has most."""

    rows: Tensor
    labels: Tensor
    weights: Tensor
    offsets: Tensor  # (users, 2) to its centre
    sizes: Tensor


def segmenter_loss(segmenter: Segmenter, wedges: Wedges, background: int) -> Tensor:
    columns = wedges.columns()
    voxels, count = columns.voxels.long(), len(columns.traits)
    is_known, is_background = wedges.labels != UNKNOWN, wedges.labels == background
    kinds = torch.stack([is_known & ~is_background, is_background, ~is_known], 1).float()
    tallies = kinds.new_zeros(count * BANDS, 3).index_add_(0, voxels, kinds * (voxels > 0)[:, None])
    own, others, unknown = tallies.view(count, BANDS, 3).unbind(2)
    users = _users(wedges, columns, ((kinds[:, 0] > 0) & (voxels > 0)).nonzero()[:, 0])
    labels = torch.where(others.sum(1) > unknown.sum(1), background, UNKNOWN)
    labels[users.rows] = users.labels
    weights = own.new_ones(count).index_copy_(0, users.rows, users.weights)

    outputs = segmenter.outputs(columns)
    logits = segmenter.verdicts(outputs).class_logits.T[None]
    naming = functional.cross_entropy(logits, labels[None], ignore_index=UNKNOWN, reduction="none")
    said, own, known = (
        segmenter.verdicts(outputs[users.rows]),
        own[users.rows],
        (own + others)[users.rows],
    )
    belonging = functional.binary_cross_entropy_with_logits(
        said.band_logits, own / known.clamp_min(1), known.clamp_max(1), reduction="none"
    )
    errors = ((said.offsets - users.offsets).square().sum(1) + 1e-3).sqrt()
    voting = errors / said.log_doubts.exp() + said.log_doubts + 3
    sizing = (said.log_sizes - users.sizes.log()).abs()
    rest = 0.2 * belonging.sum(1) + 0.3 * voting + 0.3 * sizing
    return ((naming[0] * weights).sum() + (rest * users.weights).sum()) / (100 * wedges.sheets)


def _users(wedges: Wedges, columns: Columns, points: Tensor) -> _Users:
    """`points` are the rows of the road users' own."""
    instances = wedges.instances[points] + 1
    names = wedges.owners[points].long() << 24 | instances << 8 | wedges.labels[points]
    names, owners, point_counts = names.unique(return_inverse=True, return_counts=True)
    rows, places = (columns.voxels[points].long() // BANDS).unique(return_inverse=True)
    pairs, shares = (places << 32 | owners).unique(return_counts=True)
    claims = shares << 32 | pairs & 0xFFFFFFFF
    owners = torch.zeros_like(rows).scatter_reduce_(0, pairs >> 32, claims, "amax") & 0xFFFFFFFF

    def sums(values: Tensor) -> Tensor:
        """Over the columns of each column's road user."""
        return values.new_zeros(len(names), *values.shape[1:]).index_add_(0, owners, values)[owners]

    middles = columns.middles[rows]
    counts = sums(torch.ones_like(middles[:, 0]))
    offsets = sums(middles) / counts[:, None] - middles
    sizes = (sums(offsets.square().sum(1)) / counts + PITCH**2 / 2).sqrt()
    sureness = (point_counts[owners] / _FEW_POINTS).clamp_max(1).square()
    weights = (_USUAL_COLUMNS / counts).sqrt().clamp(0.55, 1.3) * sureness
    return _Users(rows, names[owners] & 0xFF, weights, offsets, sizes)
