"""From an object's points to its shape code, its class, and the parts of its points."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointsec_ros.latent.flows import ShapeFlow
from pointsec_ros.networks.bundle import Config
from pointsec_ros.networks.layers import Ascent, Features, Pyramid, dense, packing_for
from pointsec_ros.scene.objects import Objects, align_upright

_MEAN_RADIUS = 3.0
_ROAD_INPUTS, _FACTS, _CONTEXT = 7, 9, 32


@dataclass(frozen=True)
class Encoding:
    codes: Tensor  # (B, code)
    log_determinant: Tensor  # (B,)
    class_scores: Tensor  # (B, classes) log-likelihoods under the mixture, up to a constant
    part_scores: Tensor | None  # (B, N, parts)


class Encoder(nn.Module):
    """Works on centred objects: in metres for a metric bundle, else in the unit ball."""

    means: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        network, self.metric = config.encoder, config.metric
        self.stem = dense(_ROAD_INPUTS if self.metric else 3, network.width)
        self.pyramid = Pyramid(network.width, network.levels, network.summary)
        self.context = dense(_FACTS + 3 * self.metric, _CONTEXT)
        self.head = nn.Sequential(
            dense(network.summary + _CONTEXT, network.summary // 2),
            nn.Dropout(0.3),
            nn.Linear(network.summary // 2, config.code),
        )
        self.flow = ShapeFlow(config.code)
        means = nn.init.orthogonal_(torch.empty(len(config.classes), config.code))
        self.register_buffer("means", _MEAN_RADIUS * nn.functional.normalize(means))
        self.ascent, self.part_head = None, None
        if config.parts:
            self.ascent = Ascent(network.width, network.levels, network.summary)
            self.part_head = nn.Sequential(
                dense(network.width, 2 * network.width),
                nn.Linear(2 * network.width, len(config.parts)),
            )

    def forward(self, objects: Objects) -> Encoding:
        points, context = objects.points, objects.context
        packing, viewpoint = packing_for(self, points, objects.distinct), context[:, :0]
        if self.metric:
            points, sight = align_upright(points, context)
            distance = context[:, :2].norm(dim=1, keepdim=True).nan_to_num(0)
            viewpoint = torch.cat([sight, distance.log1p()], 1)
        inputs = rows = packing.pack(points)
        if self.metric:
            height = (rows[:, 2:] + packing.spread(context[:, 2:])).clamp(0, 3).nan_to_num(0)
            inputs = torch.cat([rows, height, packing.spread(viewpoint)], 1)
        levels, summary = self.pyramid(Features(packing, rows, self.stem(inputs)))
        facts = self.context(torch.cat([_describe(points, objects), viewpoint], 1))
        features = self.head(torch.cat([summary, facts], 1)).float()
        part_scores = None
        if self.ascent and self.part_head:
            part_scores = packing.unpack(self.part_head(self.ascent(levels, summary))).float()
        with torch.autocast(points.device.type, enabled=False):
            # Without this noise the likelihood would grow for ever as each class shrank to a point.
            features = features + 0.3 * torch.randn_like(features) if self.training else features
            codes, log_determinant = self.flow(features)
            return Encoding(codes, log_determinant, codes @ self.means.T, part_scores)


def _describe(points: Tensor, objects: Objects) -> Tensor:
    """Size, point count and height above the ground, which a maximum over points sees poorly."""
    across = points.transpose(1, 2).contiguous()
    size = across.amax(2) - across.amin(2)
    clearance = objects.context[:, 2].nan_to_num(0).clamp(0, 4)
    known, filled = objects.context[:, 2].isfinite(), objects.distinct / points.shape[1]
    top = (clearance + size[:, 2]).clamp_max(5) * known
    facts = [known, clearance, clearance.clamp_max(0.7), top, filled.log(), size[:, 2].clamp_max(3)]
    return torch.cat([(size + 0.1).log(), torch.stack(facts, 1)], 1)
