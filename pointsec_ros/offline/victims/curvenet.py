"""CurveNet (Xiang et al., ICCV 2021): local aggregation, helped by guided walks over the cloud."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.networks.layers import dense
from pointsec_ros.offline.victims.parts import (
    group,
    head,
    max_and_mean,
    own_neighbours,
    scaled,
    take,
)

_NEIGHBOURS, _CURVES, _CURVE_LENGTH = 20, 100, 5


class Walk(nn.Module):
    """From the best-scoring points, step to whichever neighbour a learnt policy prefers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.start = nn.Linear(width, 1)
        self.policy = nn.Linear(2 * width, 1)
        self.momentum = nn.Linear(2 * width, 2)

    def forward(self, values: Tensor, near: Tensor) -> Tensor:
        """(B, curves, length, C) from values (B, N, C)."""
        count, size, width = values.shape
        scores = self.start(values).sigmoid()
        rows = (values * scores).flatten(0, 1)
        at = scores[..., 0].topk(min(_CURVES, size)).indices
        at = (at + torch.arange(count, device=at.device)[:, None] * size).flatten()
        state = here = take(rows, at)
        steps: list[Tensor] = []
        for _ in range(_CURVE_LENGTH):
            shares = self.momentum(torch.cat([here, state], 1)).softmax(1)
            state = shares[:, :1] * here + shares[:, 1:] * state
            options = take(near[:, 1:], at)
            offered = take(rows, options)
            liking = self.policy(torch.cat([offered, state[:, None].expand_as(offered)], 2))[..., 0]
            if steps:  # discourage turning back
                onward = functional.cosine_similarity(
                    (here - state)[:, None], offered - here[:, None], dim=2
                )
                liking = liking * (1 + onward.detach()).clamp(0, 1)
            soft, best = liking.softmax(1), liking.argmax(1, keepdim=True)
            choice = torch.zeros_like(soft).scatter(1, best, 1) + soft - soft.detach()
            here, at = (offered * choice[..., None]).sum(1), options.gather(1, best)[:, 0]
            steps.append(here)
        return torch.stack(steps, 1).view(count, -1, _CURVE_LENGTH, width)


class CurveAggregation(nn.Module):
    """Each point attends to summaries taken along the curves and across them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.walk = Walk(width)
        self.weigh = nn.Linear(width, 1)
        self.query = nn.Linear(width, width // 2)
        self.memories = nn.ModuleList(nn.Linear(width, width // 2 * 2) for _ in range(2))
        self.finish = nn.Sequential(nn.Linear(width // 2 * 2, width), nn.BatchNorm1d(width))

    def forward(self, values: Tensor, near: Tensor) -> Tensor:
        curves, found = self.walk(values, near), []
        for axis, memory in enumerate(self.memories, 1):
            summaries = (curves * self.weigh(curves).softmax(axis)).sum(axis)
            keys, contents = memory(summaries).chunk(2, 2)
            found.append((self.query(values) @ keys.mT).softmax(2) @ contents)
        mixed = self.finish(torch.cat(found, 2).flatten(0, 1))
        return functional.leaky_relu(values.flatten(0, 1) + mixed, 0.2)


class Graph:
    """Each point's neighbours, which the blocks of one resolution share."""

    def __init__(self, points: Tensor) -> None:
        self.points, self.near = points, own_neighbours(points, _NEIGHBOURS)
        others = take(points.flatten(0, 1), self.near)
        own = points.reshape(-1, 1, 3).expand_as(others)
        self.edges = torch.cat([own, others, others - own], 2).flatten(0, 1)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, keep: int, *, curves: bool) -> None:
        super().__init__()
        inner, self.keep = max(8, inputs // 2), keep
        self.narrow = dense(inputs, inner)
        self.curves = CurveAggregation(inner) if curves else None
        self.place = nn.Sequential(nn.Linear(9, inner), nn.BatchNorm1d(inner))
        self.edge = dense(inner, inner)
        self.widen = nn.Sequential(nn.Linear(inner, outputs), nn.BatchNorm1d(outputs))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, graph: Graph, values: Tensor) -> tuple[Graph, Tensor]:
        if graph.points.shape[1] > self.keep:
            centres, near = group(graph.points, self.keep, _NEIGHBOURS)
            graph = Graph(take(graph.points.flatten(0, 1), centres))
            values = kernels.gather_max(values, near)
        near, inner = graph.near, self.narrow(values)
        if self.curves:
            inner = self.curves(inner.unflatten(0, graph.points.shape[:2]), near)
        steps = (take(inner, near) - inner[:, None]).flatten(0, 1) + self.place(graph.edges)
        inner = self.edge(functional.leaky_relu(steps, 0.2)).unflatten(0, near.shape).mean(1)
        return graph, functional.leaky_relu(self.widen(inner) + self.shortcut(values), 0.2)


class CurveNet(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        *widths, wide = scaled(scale, 32, 64, 64, 128, 128, 256, 256, 512, 512, 1024)
        keeps = (1024, 1024, 1024, 1024, 256, 256, 64, 64)
        self.stem = dense(9, widths[0])
        self.blocks = nn.ModuleList(
            Block(inputs, outputs, keep, curves=keep > 256)
            for inputs, outputs, keep in zip(widths[:-1], widths[1:], keeps, strict=True)
        )
        self.widen = dense(widths[-1], wide)
        self.head = head(2 * wide, classes, scale)

    def forward(self, points: Tensor) -> Tensor:
        graph = Graph(points)
        values = self.stem(graph.edges).unflatten(0, graph.near.shape).amax(1)
        for block in self.blocks:
            graph, values = block(graph, values)
        return self.head(max_and_mean(self.widen(values), len(points)))
