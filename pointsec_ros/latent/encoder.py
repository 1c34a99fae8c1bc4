"""From an object's points to its shape code, its class, and the parts of its points."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointsec_ros.compute.kernels import cpu
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.latent.flows import ShapeFlow
from pointsec_ros.networks.bundle import Config
from pointsec_ros.networks.fused import Linear, can_fuse
from pointsec_ros.networks.layers import Ascent, Features, Pyramid, dense, packing_for
from pointsec_ros.scene.domains import RoadScenes, domain_of
from pointsec_ros.scene.objects import Objects

_MEAN_RADIUS = 3.0
_FACTS, _CONTEXT = 9, 32


@dataclass(frozen=True)
class Encoding:
    codes: Tensor  # (B, code)
    log_determinant: Tensor  # (B,)
    class_scores: Tensor  # (B, classes) log-likelihoods under the mixture, up to a constant
    part_scores: Tensor | None = None  # (B, N, parts)

    @classmethod
    def none(cls, config: Config, device: torch.device) -> "Encoding":
        shapes = (0, config.code), (0,), (0, len(config.classes))
        return cls(*(torch.empty(shape, device=device) for shape in shapes))

    @classmethod
    def join(cls, batches: Sequence["Encoding"]) -> "Encoding":
        return cls(*map(torch.cat, zip(*(batch.tensors() for batch in batches), strict=True)))

    def among(self, rows: Tensor, count: int) -> "Encoding":
        """As these `rows` of a larger batch. The others get zeros, which favour no class."""
        blanks = (t.new_zeros(count, *t.shape[1:]).index_copy_(0, rows, t) for t in self.tensors())
        return Encoding(*blanks)

    def tensors(self) -> tuple[Tensor, ...]:
        parts = () if self.part_scores is None else (self.part_scores,)
        return self.codes, self.log_determinant, self.class_scores, *parts


class Encoder(nn.Module):
    """Works on normalised objects."""

    means: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        network, self.domain = config.encoder, domain_of(config)
        self.stem = dense(self.domain.point_inputs, network.width)
        self.pyramid = Pyramid(network.width, network.levels, network.summary)
        self.context = dense(_FACTS + self.domain.viewpoint_inputs, _CONTEXT)
        self.head = nn.Sequential(
            dense(network.summary + _CONTEXT, network.summary // 2),
            nn.Dropout(0.3),
            Linear(network.summary // 2, config.code),
        )
        self.flow = ShapeFlow(config.code)
        means = nn.init.orthogonal_(torch.empty(len(config.classes), config.code))
        self.register_buffer("means", _MEAN_RADIUS * nn.functional.normalize(means))
        self.ascent, self.part_head = None, None
        if config.parts:
            self.ascent = Ascent(network.width, network.levels, network.summary)
            self.part_head = nn.Sequential(
                dense(network.width, 2 * network.width),
                Linear(2 * network.width, len(config.parts)),
            )

    def step(self, points: Tensor, distinct: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """`forward` on bare tensors, which is what a CUDA graph can hold."""
        return self.forward(Objects(points, distinct, context)).tensors()

    def forward(self, objects: Objects) -> Encoding:
        packing = packing_for(self, objects.points, objects.distinct)
        points, inputs, facts = self.look(objects, packing)
        levels, summary = self.pyramid(Features(packing, points, self.stem(inputs)))
        features = self.head(torch.cat([summary, self.context(facts)], 1)).float()
        part_scores = None
        if self.ascent and self.part_head:
            part_scores = packing.unpack(self.part_head(self.ascent(levels, summary))).float()
        with torch.autocast(points.device.type, enabled=False):
            # Without this noise the likelihood would grow for ever as each class shrank to a point.
            features = features + 0.3 * torch.randn_like(features) if self.training else features
            codes, log_determinant = self.flow(features)
            return Encoding(codes, log_determinant, codes @ self.means.T, part_scores)

    def look(self, objects: Objects, packing: Packing) -> tuple[Tensor, Tensor, Tensor]:
        """The rows' points and inputs, and the facts of each whole object."""
        domain, rows, new = self.domain, len(packing.owners), self.means.new_empty
        fusable = can_fuse(objects.points, self.means, packing.tight)
        if fusable and isinstance(domain, RoadScenes):
            given = objects.points.contiguous(), objects.context.contiguous(), packing.distinct
            points, inputs = new(rows, 3), new(rows, domain.point_inputs)
            facts = new(len(objects), _FACTS + domain.viewpoint_inputs)
            cpu.launch("view_upright", len(objects), *given, packing.starts, points, inputs, facts)
            return points, inputs, facts
        view = domain.view(objects)
        facts = torch.cat([_describe(view.points, objects), view.viewpoint], 1)
        return packing.pack(view.points), packing.pack(view.inputs), facts


def _describe(points: Tensor, objects: Objects) -> Tensor:
    """Size, point count and height above the ground, which a maximum over points sees poorly."""
    across = points.transpose(1, 2).contiguous()
    size = across.amax(2) - across.amin(2)
    clearance = objects.context[:, 2].nan_to_num(0).clamp(0, 4)
    known, filled = objects.context[:, 2].isfinite(), objects.distinct / points.shape[1]
    top = (clearance + size[:, 2]).clamp_max(5) * known
    facts = [known, clearance, clearance.clamp_max(0.7), top, filled.log(), size[:, 2].clamp_max(3)]
    return torch.cat([(size + 0.1).log(), torch.stack(facts, 1)], 1)
