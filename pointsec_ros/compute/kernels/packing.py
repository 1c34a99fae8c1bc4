"""A batch of objects as one list of rows, which is how the networks run."""

import torch
from torch import Tensor


class Packing:
    """Object i owns the rows from starts[i] up to starts[i + 1], its distinct points first.

    Half of a street's samples are repeats. A `tight` packing leaves them out, which halves the
    work. A loose one keeps `size` rows an object, so that no shape depends on the data.
    """

    def __init__(self, distinct: Tensor, size: int, *, tight: bool = False) -> None:
        self.distinct, self.size, self.tight = distinct.int().clamp_max(size), size, tight
        count, device = len(distinct), distinct.device
        sizes = self.distinct if tight else torch.full_like(self.distinct, size)
        self.starts = torch.nn.functional.pad(sizes.cumsum(0, dtype=torch.int32), (1, 0))
        if tight:
            self.owners = torch.repeat_interleave(sizes)
        else:
            self.owners = torch.arange(count * size, dtype=torch.int32, device=device) // size
        rows = torch.arange(len(self.owners), dtype=torch.int32, device=device)
        slots = rows - self.spread(self.starts)
        self.slots = slots if tight else slots % self.spread(self.distinct)

    @classmethod
    def whole(cls, batch: Tensor) -> "Packing":
        """Of (B, N, ...) in which every point counts."""
        count, size = batch.shape[:2]
        return cls(torch.full((count,), size, device=batch.device), size)

    def spread(self, values: Tensor) -> Tensor:
        """From one value an object to one a row."""
        return values.index_select(0, self.owners)

    def pack(self, batch: Tensor) -> Tensor:
        """From (B, size, C) to (rows, C). Rows that repeat a point repeat its value."""
        return batch.flatten(0, 1).index_select(0, self.owners * self.size + self.slots)

    def table(self) -> Tensor:
        """(B, size): each object's rows, repeated as needed."""
        slots = torch.arange(self.size, dtype=torch.int32, device=self.starts.device)
        return self.starts[:-1, None] + slots % self.distinct[:, None]

    def unpack(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.table().flatten()).unflatten(0, (-1, self.size))

    def first(self, size: int) -> tuple["Packing", Tensor]:
        """The packing of each object's first points, and their rows in this one."""
        fewer = Packing(self.distinct, size, tight=self.tight)
        return fewer, fewer.spread(self.starts) + fewer.slots
