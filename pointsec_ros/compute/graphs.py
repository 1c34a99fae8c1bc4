"""Stretches of work as CUDA graphs, which replace hundreds of launches by one.

A graph is captured for inputs of one size, so it is given room for more rows than come. Each size
is captured at the start, so that no sweep waits for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from pointsec_ros.compute.rooms import Reservation, reserving

Result = TypeVar("Result")
Step = Callable[..., tuple[Tensor, ...]]
FEWEST_OBJECTS = 32
SWEEP_SIZES = (1 << 15, 1 << 16, 1 << 17, 1 << 18)  # points


def capture(step: Callable[[], Result], device: torch.device, pool: Any) -> Callable[[], Result]:
    """Each replay gives the same tensors, which hold until any graph of the `pool` is replayed."""
    with torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()  # whatever loads or compiles on first use must do so beforehand
            stream.synchronize()
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                result = step()
            finally:
                graph.capture_end()

    def replay() -> Result:
        graph.replay()
        return result

    return replay


def mapped(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """The same tuples and dataclasses, with each of their tensors changed."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, tuple):
        return tuple(mapped(change, item) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{f.name: mapped(change, getattr(value, f.name)) for f in fields(value)}
        )
    return value


class Graphed:
    """A step that never waits on the host, and whose outputs are as long as its first input.

    Inputs that fit none of the `examples` go through the step itself. Spare rows keep whatever they
    last held, which harms no step in which the used rows never read them.
    """

    def __init__(self, step: Step, examples: Sequence[Sequence[Tensor]]) -> None:
        self._step, pool = step, torch.cuda.graph_pool_handle()
        # The largest first, so that the rest fit in its memory.
        largest_first = sorted(examples, key=lambda inputs: -len(inputs[0]))
        self._graphs = [
            (held, capture(partial(step, *held), held[0].device, pool)) for held in largest_first
        ][::-1]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for held, replay in self._graphs:
            if all(map(_fits, inputs, held)):
                for slot, tensor in zip(held, inputs, strict=True):
                    slot[: len(tensor)].copy_(tensor)
                return tuple(output[: len(inputs[0])].clone() for output in replay())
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


def graphed_by_column(network: Any, _traits: Tensor, _depth: int) -> Any:
    return network


class _SweepGraph(NamedTuple):
    xyz: Tensor
    replay: Callable[[], tuple[Any, Tensor]]  # the step's result, and what each reservation needs
    reservations: list[Reservation]

    def holds(self, needs: Sequence[int]) -> bool:
        return all(need <= made.room for need, made in zip(needs, self.reservations, strict=False))


class GraphedSweep(Generic[Result]):
    """A step from a sweep's points on, which takes its tables' sizes from `rooms`.

    Missing returns fill the sweep up. The host waits once, to learn whether the rooms sufficed.
    """

    def __init__(self, step: Callable[[Tensor], Result], device: torch.device) -> None:
        pool = torch.cuda.graph_pool_handle()

        def graph_of(size: int) -> _SweepGraph:
            xyz, reservations = torch.full((size, 3), torch.nan, device=device), list[Reservation]()

            def reserved() -> tuple[Result, Tensor]:
                with reserving() as made:
                    result = step(xyz)
                reservations[:] = made
                return result, torch.cat([reservation.need for reservation in made])

            return _SweepGraph(xyz, capture(reserved, device, pool), reservations)

        self._graphs = [graph_of(size) for size in reversed(SWEEP_SIZES)][::-1]
        self._last_needs: list[int] = []

    def __call__(self, xyz: Tensor) -> tuple[Result, dict[str, int]] | None:
        """The result with its spare rows, and the needs. None if no graph has room for them."""
        for graph in self._graphs:
            # Sweeps come alike, so a graph that was too small for the last is not tried.
            hopeful = graph.holds(self._last_needs) or graph is self._graphs[-1]
            if len(xyz) > len(graph.xyz) or not hopeful:
                continue
            graph.xyz[: len(xyz)].copy_(xyz)
            graph.xyz[len(xyz) :].fill_(torch.nan)
            result, needs = graph.replay()
            result = mapped(torch.clone, result)  # while the graph runs
            self._last_needs = needs.tolist()
            if graph.holds(self._last_needs):
                names = (reservation.name for reservation in graph.reservations)
                return result, dict(zip(names, self._last_needs, strict=True))
        return None
