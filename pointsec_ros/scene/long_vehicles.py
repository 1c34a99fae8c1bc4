"""Join the pieces of a lorry or bus that is longer than the segmenter can see at once."""

import torch
from torch import Tensor

from pointsec_ros.compute.rooms import room
from pointsec_ros.scene.axes import along_and_across, main_axis

LONG = 2.0  # metres: the radius of gyration of a side 7 m long
_MOST_ACROSS, _MOST_GAP, _MOST_LENGTH = 1.6, 1.3, 27.0  # metres
_ROOM = 12  # for long groups, in a graph


def join_in_line(groups: Tensor, xy: Tensor, sizes: Tensor) -> Tensor:
    """Each column's group, after long ones have joined a larger one that they continue."""
    excess = sizes.new_zeros(len(sizes)).index_add_(0, groups, sizes - LONG)
    if (count := room("long vehicles", (excess > 0).sum(), _ROOM)) < 2:
        return groups
    excess, long = excess.topk(count)
    member = (groups == long[:, None]) & (excess[:, None] > 0)
    counts = member.sum(1)
    shares = member / counts[:, None]  # NaN in a spare row, which so joins nothing
    x, y = (xy - (shares @ xy)[:, None]).unbind(2)  # (long groups, columns), from each one's centre
    along, across = along_and_across(x, y, main_axis(x * member, y * member))

    # Row i and column j: where group j lies along and across the axis of group i.
    owners, ends = groups.long().expand_as(along), along.new_zeros(len(long), len(groups))
    first, last = (
        ends.scatter_reduce(1, owners, along, end, include_self=False)[:, long]
        for end in ("amin", "amax")
    )
    own_first, own_last = first.diagonal()[:, None], last.diagonal()[:, None]
    joins = (across.abs() @ shares.T < _MOST_ACROSS) & (counts[:, None] > counts)
    joins &= torch.maximum(first - own_last, own_first - last) < _MOST_GAP
    joins &= last.maximum(own_last) - first.minimum(own_first) < _MOST_LENGTH
    hosts = torch.arange(len(groups), device=groups.device)
    hosts[long] = long[(joins * counts[:, None]).argmax(0)].where(joins.any(0), long)
    return hosts[hosts[groups]].int()
