"""Learned grouping: each column says what stands in it, and votes for that object's centre."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from pointsec_ros.compute.kernels.columns import Columns, find_columns
from pointsec_ros.compute.kernels.cpu.columns import BANDS, TRAITS
from pointsec_ros.compute.kernels.votes import Ballot, Verdicts
from pointsec_ros.networks.sparse import SparseUNet
from pointsec_ros.scene.clusters import Clusters, find_clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.long_vehicles import join_in_line
from pointsec_ros.scene.miss_costs import leans

_LEAST_DOUBT = 1e-3


class Segmenter(nn.Module):
    """Called with a sweep's points and ground, it stands in for `find_clusters`."""

    fusion: Tensor  # the weights of its own log-chances and the mixture's, then each class's bias
    leans: Tensor  # added to the calibrated logits to choose a class

    def __init__(self, names: Sequence[str], widths: Sequence[int]) -> None:
        super().__init__()
        self._classes = classes = len(names)
        self.network = SparseUNet(TRAITS, widths, classes + BANDS + 4)
        self.register_buffer("fusion", torch.tensor([1.0, 0.5] + [0.0] * classes))
        self.register_buffer("leans", torch.tensor(leans(names)), persistent=False)

    def outputs(self, columns: Columns) -> Tensor:
        device = columns.traits.device
        half = self.training and (device.type != "cpu" or torch.cpu._is_avx512_bf16_supported())
        with torch.autocast(device.type, enabled=False):
            traits = columns.traits.bfloat16() if half else columns.traits
            return self.network(traits, columns.levels).float()

    def verdicts(self, outputs: Tensor) -> Verdicts:
        classes, bands, rest = outputs.split_with_sizes([self._classes, BANDS, 4], 1)
        offsets, logs = rest.T.contiguous().chunk(2)  # Torch is slow along short rows
        log_doubts, log_sizes = (logs - 1).clamp(-4, 3).unbind()
        return Verdicts(
            classes, bands, (offsets * log_sizes.detach().exp()).T, log_doubts, log_sizes
        )

    def forward(self, xyz: Tensor, ground: Ground) -> Clusters:
        """Road users as the votes group them, and then the clusters of what is left."""
        columns = find_columns(xyz, ground.heights, ground.nodes)
        ballot = Ballot(columns, self.verdicts(self.outputs(columns)))
        leaders = join_in_line(ballot.leaders(), ballot.middles, ballot.sizes)
        clusters = find_clusters(xyz, ground, ballot.groups(xyz, leaders))
        return replace(clusters, chances=ballot.chances(clusters.members, clusters.starts))

    def fuse(self, chances: Tensor, class_scores: Tensor) -> Tensor:
        """(B, classes) logits. The two networks make different mistakes, so both have a say."""
        own, mixture = chances.clamp_min(_LEAST_DOUBT).log(), class_scores.log_softmax(1)
        of_own, of_mixture, biases = self.fusion.split_with_sizes([1, 1, self._classes])
        return biases.addcmul(of_own, own).addcmul(of_mixture, mixture)
