"""Ways to run the networks faster on a GPU. `pointsec bench` measures each."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, ...]]
SMALLEST_BUCKET = 32


@dataclass(frozen=True)
class Tuning:
    graphs: bool = False  # replay the dense stages as CUDA graphs
    half: bool = False  # bfloat16 in the denoiser and encoder; never in a flow


DEFAULT_TUNING = PLAIN = Tuning()
TUNINGS = (PLAIN, Tuning(graphs=True), Tuning(half=True), Tuning(graphs=True, half=True))


def bucket_size(count: int) -> int:
    return max(SMALLEST_BUCKET, 1 << (count - 1).bit_length())


def in_buckets(step: Step) -> Step:
    """Run a step that treats each row alone on one of a few batch sizes, by repeating rows."""

    def padded(*inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(inputs[0])
        rows = torch.arange(bucket_size(count), device=inputs[0].device) % count
        return tuple(output[:count] for output in step(*(tensor[rows] for tensor in inputs)))

    return padded


class Graphed:
    """A step that never waits on the host, captured once for each shape of input and replayed."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._pool = torch.cuda.graph_pool_handle()
        self._captures: dict[
            object, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]
        ] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in inputs)
        with torch.cuda.device(inputs[0].device):
            if shapes not in self._captures:
                held, graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
                self._step(*held)  # whatever loads or compiles on first use must do so beforehand
                capture = torch.cuda.graph(graph, self._pool, torch.cuda.Stream(), "thread_local")
                with capture:
                    self._captures[shapes] = graph, held, self._step(*held)
            graph, held, outputs = self._captures[shapes]
            for slot, tensor in zip(held, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return tuple(output.clone() for output in outputs)  # the graphs share their memory
