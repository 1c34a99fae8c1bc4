"""PCT (Guo et al., CVM 2021): two neighbour embeddings, then four layers of offset attention."""

import torch
from torch import Tensor, nn

from pointsec_ros.compute import kernels
from pointsec_ros.networks.layers import dense
from pointsec_ros.offline.victims.parts import WideMax, group, head, perceptron, scaled, take


class NeighbourEmbedding(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = perceptron(2 * inputs, outputs, outputs)

    def forward(self, points: Tensor, values: Tensor, keep: int) -> tuple[Tensor, Tensor]:
        centres, near = group(points, keep, 32)
        own = take(values, centres.flatten())[:, None].expand(-1, near.shape[1], -1)
        edges = self.layers(torch.cat([take(values, near) - own, own], 2).flatten(0, 1))
        rows = torch.arange(len(edges), device=edges.device).view(near.shape)
        return take(points.flatten(0, 1), centres), kernels.gather_max(edges, rows)


class OffsetAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width // 4, bias=False)  # and query: the two share weights
        self.value = nn.Linear(width, width)
        self.finish = dense(width, width)

    def forward(self, values: Tensor) -> Tensor:
        keys = self.key(values)
        attention = (keys @ keys.mT).softmax(2)
        attention = attention / (attention.sum(1, keepdim=True) + 1e-9)
        offsets = values - attention.mT @ self.value(values)
        return values + self.finish(offsets.flatten(0, 1)).view(values.shape)


class PCT(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        first, second, third, wide = scaled(scale, 64, 128, 256, 1024)
        self.each_point = perceptron(3, first, first)
        self.embeddings = nn.ModuleList(map(NeighbourEmbedding, (first, second), (second, third)))
        self.prepare = perceptron(third, third, third)
        self.attentions = nn.ModuleList(OffsetAttention(third) for _ in range(4))
        self.pool = WideMax(5 * third, wide)
        self.head = head(wide, classes, scale)

    def forward(self, points: Tensor) -> Tensor:
        count, values = len(points), self.each_point(points.flatten(0, 1))
        for embedding, keep in zip(self.embeddings, (512, 256), strict=True):
            points, values = embedding(points, values, keep)
        found, attended = [values], self.prepare(values).unflatten(0, (count, -1))
        for attention in self.attentions:
            attended = attention(attended)
            found.append(attended.flatten(0, 1))
        return self.head(self.pool(torch.cat(found, 1), count))
