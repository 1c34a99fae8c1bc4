"""A batch of objects as one list of rows, which is how the networks run."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional


class Packing:
    """Object i owns the rows from starts[i] up to starts[i + 1], its distinct points first.

    Half of a street's samples are repeats. A `tight` packing leaves them out, which halves the
    work. A loose one keeps `size` rows an object, so that no shape depends on the data.
    """

    def __init__(self, distinct: Tensor, size: int, *, tight: bool = False) -> None:
        self.distinct, self.size, self.tight = distinct.int().clamp_max(size), size, tight
        if tight:
            self.starts = functional.pad(self.distinct.cumsum(0, dtype=torch.int32), (1, 0))
            self.owners = torch.repeat_interleave(self.distinct)
        else:
            self.starts = self._range(len(distinct) * size + 1, size)
            self.owners = self._range(len(distinct) * size) // size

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
        return batch.flatten(0, 1).index_select(0, self._sources)

    def table(self) -> Tensor:
        """(B, size): each object's rows, repeated as needed."""
        return self.starts[:-1, None] + self._cycles()

    def unpack(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.table().flatten()).unflatten(0, (-1, self.size))

    def first(self, size: int) -> tuple["Packing", Tensor]:
        """The packing of each object's first points, and their rows in this one."""
        fewer = Packing(self.distinct, size, tight=self.tight)
        return fewer, fewer._rows_from(self.starts)

    @cached_property
    def _sources(self) -> Tensor:
        return self._rows_from(self._range(len(self.distinct) * self.size + 1, self.size))

    def _rows_from(self, starts: Tensor) -> Tensor:
        """Where each row's point lies in another list, in which objects begin at `starts`."""
        if self.tight:
            return self.spread(starts - self.starts).add_(self._range(len(self.owners)))
        return (starts[:-1, None] + self._cycles()).flatten()

    def _cycles(self) -> Tensor:
        return self._range(self.size) % self.distinct[:, None]

    def _range(self, stop: int, step: int = 1) -> Tensor:
        return torch.arange(0, stop, step, dtype=torch.int32, device=self.distinct.device)
