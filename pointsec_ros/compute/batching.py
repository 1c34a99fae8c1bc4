"""How many objects go through the networks at once, and in what precision."""

from dataclasses import dataclass

import torch

_POINTS_AT_ONCE = {"cpu": 1 << 15, "cuda": 1 << 17}  # memory stays flat however many objects come


@dataclass(frozen=True)
class Batching:
    points: int  # of each object
    half: bool = False

    def size(self, device: torch.device) -> int:
        return max(1, _POINTS_AT_ONCE[device.type] // self.points)

    def slices(self, count: int, device: torch.device) -> list[slice]:
        size = self.size(device)
        return [slice(first, first + size) for first in range(0, count, size)]

    def precision(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, self.half, cache_enabled=False)
