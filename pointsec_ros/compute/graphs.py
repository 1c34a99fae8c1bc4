"""Dense stages as CUDA graphs, which replace hundreds of launches by one.

A graph is captured for inputs of one size, so it is given room for more rows than come. Spare rows
keep whatever they last held, which harms no step in which the used rows never read them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.columns import Links

Step = Callable[..., tuple[Tensor, ...]]
Network = Callable[[Tensor, Sequence[Links]], Tensor]
FEWEST_OBJECTS, FEWEST_COLUMNS, MOST_COLUMNS = 32, 1 << 12, 1 << 17


@dataclass(frozen=True)
class Capture:
    replay: Callable[[], None]
    outputs: tuple[Tensor, ...]


def capture(step: Step, inputs: Sequence[Tensor], pool: object) -> Capture:
    with torch.cuda.device(inputs[0].device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step(*inputs)  # whatever loads or compiles on first use must do so beforehand
        with torch.cuda.graph(graph, pool, stream, "thread_local"):  # type: ignore[arg-type]
            outputs = step(*inputs)
    return Capture(graph.replay, outputs)


class Graphed:
    """A step that never waits on the host, and whose outputs are as long as its first input.

    Each set of `examples` is captured at once, so that no sweep waits for it. Inputs that fit none
    of them go through the step itself.
    """

    def __init__(self, step: Step, examples: Sequence[Sequence[Tensor]]) -> None:
        self._step, pool = step, torch.cuda.graph_pool_handle()
        # The largest first, so that the rest fit in its memory.
        largest_first = sorted(examples, key=lambda inputs: -len(inputs[0]))
        self._graphs = [(held, capture(step, held, pool)) for held in largest_first][::-1]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for held, graph in self._graphs:
            if all(map(_fits, inputs, held)):
                for slot, tensor in zip(held, inputs, strict=True):
                    slot[: len(tensor)].copy_(tensor)
                graph.replay()
                # The graphs share their memory.
                return tuple(output[: len(inputs[0])].clone() for output in graph.outputs)
        return self._step(*inputs)


def _fits(tensor: Tensor, slot: Tensor) -> bool:
    alike = tensor.shape[1:] == slot.shape[1:] and tensor.dtype == slot.dtype
    return alike and len(tensor) <= len(slot)


def _doublings(least: int, most: int) -> list[int]:
    return [least << step for step in range(((most - 1) // least).bit_length() + 1)]


def graphed_by_object(step: Step, example: Sequence[Tensor]) -> Step:
    """For a step that treats each object alone. `example` holds the most that ever come."""
    sizes = _doublings(FEWEST_OBJECTS, len(example[0]))
    return Graphed(step, [[tensor[:size].clone() for tensor in example] for size in sizes])


def graphed_by_column(network: Network, traits: Tensor, depth: int) -> Network:
    """For a network over sparse columns. `traits` gives their width, type and device."""

    def step(values: Tensor, *tables: Tensor) -> tuple[Tensor]:
        return (network(values, [Links(*tables[at : at + 3]) for at in range(0, len(tables), 3)]),)

    def empty(rows: int) -> list[Tensor]:
        """Each level has a quarter to a half of the columns of the one before."""
        shapes = [(rows >> level, *rest) for level in range(depth) for rest in ((9,), (4,), ())]
        tables = (traits.new_zeros(shape, dtype=torch.int32) for shape in shapes)
        return [traits.new_zeros((rows, traits.shape[1])), *tables]

    graphed = Graphed(step, list(map(empty, _doublings(FEWEST_COLUMNS, MOST_COLUMNS))))

    def run(values: Tensor, levels: Sequence[Links]) -> Tensor:
        tables = (table for each in levels for table in (each.near, each.children, each.parents))
        return graphed(values, *tables)[0]

    return run
