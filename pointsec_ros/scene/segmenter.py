"""Learned grouping: each column says what stands in it, and votes for that object's centre."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute.graphs import Network
from pointsec_ros.compute.kernels.columns import Columns, filled_parts, find_columns, group_votes
from pointsec_ros.compute.kernels.cpu.columns import BANDS, TRAITS
from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS, UNUSABLE
from pointsec_ros.networks.sparse import SparseUNet
from pointsec_ros.scene.clusters import Clusters, Groups, connected_groups, list_members
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.long_vehicles import join_in_line

LEAST_CHANCE = 0.3  # of holding a road user, for a column to vote
SIZE_REACH, DOUBT_REACH = 0.8, 2.0  # how far a vote looks for a surer one
_LEAST_DOUBT = 1e-3
_MISS_COSTS, _MISS_COST = {"pedestrian": 3.0}, 1.5  # of a missed road user, where a ghost costs 1


class Verdicts(NamedTuple):
    """What the network says of each column."""

    class_logits: Tensor  # (rows, classes), the background last
    band_logits: Tensor  # (rows, BANDS) whether each band's points belong to the road user
    offsets: Tensor  # (rows, 2) to its centre, in metres
    log_doubts: Tensor  # (rows,) the error to be expected in that
    log_sizes: Tensor  # (rows,) its radius of gyration


class Segmenter(nn.Module):
    """Called with a sweep's points and ground, it stands in for `find_clusters`."""

    fusion: Tensor  # the weights of its own log-chances and the mixture's, then each class's bias
    leans: Tensor  # added to the calibrated logits to choose a class

    def __init__(self, names: Sequence[str], widths: Sequence[int]) -> None:
        super().__init__()
        self._classes = classes = len(names)
        self.network = SparseUNet(TRAITS, widths, classes + BANDS + 4)
        self.graphs: Network | None = None  # the network as CUDA graphs
        self.register_buffer("fusion", torch.tensor([1.0, 0.5] + [0.0] * classes))
        costs = [*(_MISS_COSTS.get(name, _MISS_COST) for name in names[:-1]), 1.0]
        self.register_buffer("leans", torch.tensor(costs).log(), persistent=False)

    def outputs(self, columns: Columns) -> Tensor:
        device = columns.traits.device
        half = torch.cpu._is_avx512_bf16_supported() if device.type == "cpu" else self.training
        with torch.autocast(device.type, enabled=False):
            traits = columns.traits.bfloat16() if half else columns.traits
            graphs = self.graphs if torch.is_inference_mode_enabled() else None
            return (graphs or self.network)(traits, columns.levels).float()

    def verdicts(self, outputs: Tensor) -> Verdicts:
        classes, bands, offsets, rest = outputs.split([self._classes, BANDS, 2, 2], 1)
        log_doubts, log_sizes = (rest - 1).clamp(-4, 3).unbind(1)
        offsets = offsets * log_sizes.detach().exp()[:, None]
        return Verdicts(classes, bands, offsets, log_doubts, log_sizes)

    def forward(self, xyz: Tensor, ground: Ground) -> Clusters:
        """Road users as the votes group them, and then the clusters of what is left."""
        columns = find_columns(xyz, ground.heights, ground.nodes)
        outputs = self.outputs(columns)
        chances = outputs[:, : self._classes].T.contiguous().softmax(0).T.contiguous()
        belongs = outputs[:, self._classes : self._classes + BANDS] > 0
        belongs[0] = False
        voters = ((chances[:, -1] < 1 - LEAST_CHANCE) & (columns.middles[:, 0] != 0)).nonzero()[
            :, 0
        ]
        users = self._group(columns, voters, self.verdicts(outputs[voters]))
        rest = replace(ground, nodes=ground.nodes.masked_fill(users.point_group >= 0, UNUSABLE))
        clusters = list_members(users.over(connected_groups(xyz, rest)))

        # An object's chances are the mean of its points'. A point in no road user's band has none.
        voxels = columns.voxels.index_select(0, clusters.members[: clusters.starts[-1]])
        shares = belongs.flatten().index_select(0, voxels).float()
        sums = functional.embedding_bag(
            voxels // BANDS, chances, clusters.starts[:-1], mode="sum", per_sample_weights=shares
        )
        named = sums[:, :-1] / clusters.starts.diff()[:, None]
        return replace(clusters, chances=torch.cat([named, 1 - named.sum(1, keepdim=True)], 1))

    def fuse(self, chances: Tensor, class_scores: Tensor) -> Tensor:
        """(B, classes) logits. The two networks make different mistakes, so both have a say."""
        own, mixture = chances.clamp_min(_LEAST_DOUBT).log(), class_scores.log_softmax(1)
        return self.fusion[0] * own + self.fusion[1] * mixture + self.fusion[2:]

    def _group(self, columns: Columns, voters: Tensor, said: Verdicts) -> Groups:
        sizes, doubts = said.log_sizes.exp(), said.log_doubts.exp()
        # Size is a third coordinate, so that a person never joins the car beside them.
        places = torch.cat([columns.middles[voters] + said.offsets, sizes[:, None]], 1)
        groups = group_votes(places, SIZE_REACH * sizes**0.7 + DOUBT_REACH * doubts, doubts)
        groups = join_in_line(groups, columns.middles[voters], sizes)
        belongs = said.band_logits > 0
        parts = (filled_parts(columns.traits[voters]) * belongs).sum(1)
        large = torch.zeros_like(parts).index_add_(0, groups, parts) >= MIN_POINTS
        voxel_group = groups.new_full((len(columns.traits), BANDS), -1, dtype=torch.int32)
        voxel_group[voters] = groups.int()[:, None].where(belongs & large[groups, None], -1)
        point_group = voxel_group.flatten().index_select(0, columns.voxels)
        counts = torch.bincount(point_group + 1, minlength=len(voters) + 1)[1:].int()
        return Groups(point_group, counts, counts.nonzero()[:, 0])
