"""A layer as one kernel, for inference on the CPU. The layers themselves hold the Torch forms."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.cpu.products import HAS_BFLOAT16, Job, multiply, panel_width
from pointsec_ros.compute.serial import thread_count

_FLOATS = torch.float32, torch.bfloat16
_WORTH_THREADS = 1 << 24  # multiplications: fewer are done before another thread is of use
_MOST_HELD = 1 << 23  # bytes of waiting results


class _Queue(threading.local):
    def __init__(self) -> None:
        self.is_open, self.work, self.size = False, 0, 0
        self.jobs: list[int] = []
        self.held: list[Tensor] = []  # all that their addresses point into


_queue = _Queue()


@contextmanager
def together() -> Iterator[None]:
    """The products within may wait until its end, so that other threads are woken once for all.

    Before then, only products may read their results, unless `catch_up` is called first.
    """
    was_open, _queue.is_open = _queue.is_open, True
    try:
        yield
    finally:
        _queue.is_open = was_open
        catch_up()


def catch_up() -> None:
    queue = _queue
    if queue.jobs:
        jobs = np.array(queue.jobs, np.int64).reshape(-1, len(Job._fields))
        threads = thread_count() if queue.work > _WORTH_THREADS else 1
        held, queue.held, queue.jobs, queue.work, queue.size = queue.held, [], [], 0, 0
        multiply(threads, jobs)
        held.clear()


class Matrix(NamedTuple):
    weight: Tensor  # (taps, inputs, outputs)
    bias: Tensor  # (outputs,), or (taps, outputs) where each row has one tap
    beside: Tensor | None = None  # (inputs, outputs) for a second input
    gains: Tensor | None = None  # (outputs,) for what is pooled


class Product:
    """A matrix, laid out for values in float32 or else in bfloat16."""

    def __init__(self, matrix: Matrix, half: bool) -> None:
        half = half and HAS_BFLOAT16 and matrix.weight.shape[1] % 2 == 0
        self._taps, self._inputs, self._width = matrix.weight.shape
        weight = matrix.weight.flatten(0, 1)
        if half:
            weight = weight.T.bfloat16().flatten().view(torch.float32).view(self._width, -1).T
        self._words, self._half = len(weight) // self._taps, half
        beside = weight[:0] if matrix.beside is None else matrix.beside
        lines, panels = torch.cat([matrix.bias.expand(self._taps, -1), weight, beside]), []
        while lines.shape[1]:
            columns = panel_width(lines.shape[1])
            panels.append(functional.pad(lines, (0, columns - lines.shape[1])).flatten())
            lines = lines[:, columns:]
        self._weights, self._beside, self._gains = torch.cat(panels), len(beside), matrix.gains

    def __call__(
        self,
        values: Tensor,
        *,
        table: Tensor | None = None,
        parents: Tensor | None = None,
        beside: Tensor | None = None,
        pooled: Tensor | None = None,
        near: Tensor | None = None,
        added: Tensor | None = None,
        relu: bool = False,
        blank: bool = False,
        half: bool = False,
    ) -> Tensor:
        """See `Job`. With `half`, the result is in bfloat16 if the next layer gains by that."""
        if values.dtype != _FLOATS[self._half]:
            catch_up()
            values = values.to(_FLOATS[self._half])
        sources = table if table is not None else parents if parents is not None else values
        rows, width, held = sources.shape[0], self._width, [self._weights]
        half = half and HAS_BFLOAT16 and width % 2 == 0
        outputs = values.new_empty((rows, width), dtype=_FLOATS[half])
        half_added = added is not None and added.dtype == torch.bfloat16
        neighbours = 0 if near is None else near.shape[1]

        def address(tensor: Tensor | None, dtype: torch.dtype, *shape: int) -> int:
            if tensor is None:
                return 0
            if tensor.dtype != dtype or tensor.shape[-len(shape) :] != shape:
                raise ValueError(
                    f"a layer takes {dtype} {shape}, not {tensor.dtype} {tensor.shape}"
                )
            if not tensor.is_contiguous():
                catch_up()
                tensor = tensor.contiguous()
            held.append(tensor)
            return tensor.data_ptr()

        job = Job(
            rows,
            address(values, _FLOATS[self._half], self._inputs),
            self._words,
            int(self._half),
            address(table, torch.int32, self._taps),
            address(parents, torch.int32, rows),
            self._taps,
            address(beside, torch.float32, rows, self._beside),
            self._beside,
            self._weights.data_ptr(),
            address(pooled, torch.float32, width),
            address(near, torch.int32, rows, neighbours),
            neighbours,
            address(self._gains, torch.float32, width),
            address(added, _FLOATS[half_added], rows, width),
            int(half_added),
            int(relu),
            int(blank),
            outputs.data_ptr(),
            width,
            int(half),
        )
        queue = _queue
        queue.jobs += job
        queue.held += (*held, outputs)
        queue.work += rows * width * (self._taps * self._words + 4 * neighbours + 8)
        queue.size += outputs.nbytes
        if not queue.is_open or queue.size > _MOST_HELD:
            catch_up()
        return outputs
