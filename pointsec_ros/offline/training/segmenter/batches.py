"""Many wedges as one list of points, which a device takes in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.compute.kernels.columns import Columns, find_columns
from pointsec_ros.offline.training.segmenter.wedges import Standing


class Wedges(NamedTuple):
    xyz: Tensor
    heights: Tensor
    labels: Tensor
    instances: Tensor  # each point's road user within its wedge, or -1
    owners: Tensor  # each point's wedge
    sheets: int  # how many wedges there are

    @classmethod
    def of(cls, wedges: Sequence[Standing]) -> "Wedges":
        joined = (np.concatenate(arrays) for arrays in zip(*wedges, strict=True))
        owners = np.arange(len(wedges), dtype=np.int32).repeat([len(w.xyz) for w in wedges])
        xyz, heights, labels, instances = map(torch.from_numpy, joined)
        return cls(xyz, heights, labels, instances, torch.from_numpy(owners), len(wedges))

    @classmethod
    def join(cls, batches: Sequence["Wedges"]) -> "Wedges":
        firsts = np.cumsum([0, *(batch.sheets for batch in batches)]).tolist()
        owners = torch.cat([b.owners + first for b, first in zip(batches, firsts, strict=False)])
        xyz, heights, labels, instances = map(
            torch.cat, zip(*(b[:4] for b in batches), strict=True)
        )
        return cls(xyz, heights, labels, instances, owners, firsts[-1])

    def to(self, device: torch.device) -> "Wedges":
        xyz, heights, labels, instances, owners = (tensor.to(device) for tensor in self[:5])
        return Wedges(xyz, heights, labels.long(), instances.long(), owners, self.sheets)

    def moved(self, shifts: Tensor) -> "Wedges":
        return self._replace(xyz=self.xyz + shifts, heights=self.heights + shifts[:, 2])

    def columns(self) -> Columns:
        nodes = torch.zeros_like(self.owners)
        return find_columns(self.xyz, self.heights, nodes, self.owners, self.sheets)
