"""Join the pieces of a lorry or bus that is longer than the segmenter can see at once."""

import torch
from torch import Tensor

LONG = 2.0  # metres: the radius of gyration of a side 7 m long
_MOST_ACROSS, _MOST_GAP, _MOST_LENGTH = 1.6, 1.3, 27.0  # metres


def join_in_line(groups: Tensor, xy: Tensor, sizes: Tensor) -> Tensor:
    """Each column's group, after long ones have joined a larger one that they continue."""
    counts = torch.bincount(groups)
    long = (torch.bincount(groups, sizes) > LONG * counts).nonzero()[:, 0]
    if len(long) < 2:
        return groups
    member, counts = groups == long[:, None], counts[long]
    shares = member / counts[:, None]
    x, y = (xy - (shares @ xy)[:, None]).unbind(2)  # (long groups, columns), from each one's centre
    yaw = 0.5 * torch.atan2((shares * 2 * x * y).sum(1), (shares * (x * x - y * y)).sum(1))[:, None]
    along, across = x * yaw.cos() + y * yaw.sin(), y * yaw.cos() - x * yaw.sin()

    # Row i and column j: where group j lies along and across the axis of group i.
    owners, ends = groups.expand_as(along), along.new_zeros(len(long), len(groups))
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
    return hosts[hosts[groups]]
