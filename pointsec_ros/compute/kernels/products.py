"""A layer as one kernel, for inference on the CPU. The layers themselves hold the Torch forms."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.cpu.products import HAS_BFLOAT16, Job, multiply, panel_width

_WORTH_THREADS = 1 << 22  # multiplications: fewer are done before another thread has woken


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
        values = values if self._half else values.float()
        sources = table if table is not None else parents if parents is not None else values
        rows, width, held = sources.shape[0], self._width, list[Tensor]()
        half = half and HAS_BFLOAT16 and width % 2 == 0
        outputs = torch.empty(rows, width, dtype=_FLOATS[half])
        half_added = added is not None and added.dtype == torch.bfloat16
        neighbours = 0 if near is None else near.shape[1]

        def address(tensor: Tensor | None, dtype: torch.dtype, *shape: int) -> int:
            if tensor is None:
                return 0
            if tensor.dtype != dtype or tensor.shape[-len(shape) :] != shape:
                raise ValueError(
                    f"a layer takes {dtype} {shape}, not {tensor.dtype} {tensor.shape}"
                )
            held.append(tensor := tensor.contiguous())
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
        work = rows * width * (self._taps * self._words + 4 * neighbours + 8)
        multiply(torch.get_num_threads() if work > _WORTH_THREADS else 1, tuple(job))
        return outputs


_FLOATS = torch.float32, torch.bfloat16
