"""From what the segmenter says of each column to groups of points, and each object's chances."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _ints, _launch, _zeros
from pointsec_ros.compute.kernels.arguments import Rows
from pointsec_ros.compute.kernels.columns import Columns
from pointsec_ros.compute.kernels.cpu.votes import COLUMN_X, COLUMN_Y, SIZE, VOTE_FIELDS
from pointsec_ros.compute.kernels.groups import Groups, Keys
from pointsec_ros.compute.rooms import room


class Verdicts(NamedTuple):
    """What the network says of each column."""

    class_logits: Tensor  # (rows, classes), the background last
    band_logits: Tensor  # (rows, BANDS) whether each band's points belong to the road user
    offsets: Tensor  # (rows, 2) to its centre, in metres
    log_doubts: Tensor  # (rows,) the error to be expected in that
    log_sizes: Tensor  # (rows,) its radius of gyration


class Ballot:
    """The votes, in the order of x, of the columns that may hold a road user."""

    def __init__(self, columns: Columns, said: Verdicts) -> None:
        self._voxels, like = columns.voxels, columns.traits
        rows, classes = said.class_logits.shape
        self._chances = said.class_logits.T.contiguous().softmax(0)
        self._bands = _ints(like, rows)
        votes, voters = like.new_empty((rows, VOTE_FIELDS)), Keys.none(like, rows)
        weighed = self._chances, classes, Rows(said.band_logits), self._bands
        aims = (aim.contiguous() for aim in (said.offsets.T, said.log_doubts, said.log_sizes))
        _launch("cast_votes", rows, *weighed, *aims, like, columns.middles, votes, *voters)
        self._rows = voters.rows(room("votes", voters.total, rows // 2))
        self._votes = votes.index_select(0, self._rows)

    @property
    def middles(self) -> Tensor:
        return self._votes[:, COLUMN_X : COLUMN_Y + 1]

    @property
    def sizes(self) -> Tensor:
        return self._votes[:, SIZE]

    def leaders(self) -> Tensor:
        """For each vote, the one that stands for its group.

        This is quick shift: a vote follows the nearest surer one within its reach. Unlike connected
        components, it cannot join two groups through the unsure votes that lie between them.
        """
        followed, last = torch.empty_like(self._rows), torch.empty_like(self._rows)
        _launch("follow_votes", len(last), self._votes, followed)
        _launch("last_leaders", len(last), followed, last)
        return last

    def groups(self, xyz: Tensor, leaders: Tensor) -> Groups:
        """The points in the road users' bands, of the groups that are large enough."""
        groups, parts = Groups.none(xyz, len(leaders)), _zeros(xyz, len(leaders))
        tables = torch.full_like(self._bands, -1), parts
        _launch("weigh_groups", len(leaders), self._votes, self._rows, leaders, *tables)
        claimed = groups.point_group, groups.counts
        _launch("claim_points", len(xyz), self._voxels, self._bands, *tables, *claimed)
        return groups

    def chances(self, members: Tensor, starts: Tensor) -> Tensor:
        """(B, classes): the mean of each object's points'."""
        means = self._chances.new_empty((len(starts) - 1, len(self._chances)))
        columns = self._voxels, self._bands, self._chances, *self._chances.shape
        _launch("mean_chances", means.numel(), members, starts, *columns, means)
        return means
