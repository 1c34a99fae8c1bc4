"""A gradient for the segmenter, which has none: it sees only which voxels hold a point."""

from dataclasses import replace

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.columns import Columns
from pointsec_ros.compute.kernels.cpu.columns import BANDS
from pointsec_ros.offline.attacks.target import gradient_of, lead
from pointsec_ros.scene.segmenter import Segmenter

_BEFORE_X, _BEFORE_Y, _AFTER_Y, _AFTER_X = 1, 3, 5, 7  # in a column's 3 x 3 neighbourhood


def segmenter_slope(segmenter: Segmenter, columns: Columns, rows: Tensor, labels: Tensor) -> Tensor:
    """(rows, 3): the way in which each of these points would raise the segmenter's lead.

    `labels` are the points' own. The gradient by each voxel's traits is exact. A point then moves
    as if it took some of its voxel's filling to the next (Athalye et al.'s BPDA).
    """
    voxels = columns.voxels[rows].long()
    column, band = voxels // BANDS, voxels % BANDS

    def leads(traits: Tensor) -> Tensor:
        said = segmenter.verdicts(segmenter.outputs(replace(columns, traits=traits)))
        belonging = said.band_logits.flatten().index_select(0, voxels) / 2
        belonging = belonging.where(labels < said.class_logits.shape[1] - 1, -belonging)
        return lead(said.class_logits.index_select(0, column), labels) + belonging

    by_trait = gradient_of(leads, columns.traits)[:, : 4 * BANDS].unflatten(1, (BANDS, 4))
    by_trait[0] = 0  # the empty columns
    filling, near = by_trait[..., :2].sum(2), columns.levels[0].near[column].long()
    lower, upper, along_x, along_y = by_trait[column, band].unbind(1)
    x = filling[near[:, _AFTER_X], band] - filling[near[:, _BEFORE_X], band]
    y = filling[near[:, _AFTER_Y], band] - filling[near[:, _BEFORE_Y], band]
    z = filling[column, (band + 1).clamp_max(BANDS - 1)] - filling[column, (band - 1).clamp_min(0)]
    return torch.stack([x / 4 + along_x, y / 4 + along_y, z / 4 + upper - lower], 1)
