"""Stretches of work as CUDA graphs, which replace hundreds of launches by one.

A graph is captured for inputs of one size, so it is given room for more rows than come. Each size
is captured at the start, so that no sweep waits for it.
"""

import gc
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from pointsec_ros.compute.rooms import Reservation, reserving

Result = TypeVar("Result")
Step = Callable[..., tuple[Tensor, ...]]
FEWEST_OBJECTS, MOST_OBJECT_POINTS = 32, 1 << 16
SWEEP_SIZES = (1 << 15, 1 << 16, 1 << 17, 1 << 18)  # points


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps up to 32 MB for each stream that it has run on."""
    return torch.cuda.Stream(device)


def capture(step: Callable[[], Result], device: torch.device, pool: Any) -> Callable[[], Result]:
    """Each replay gives the same tensors, which hold until any graph of the `pool` is replayed."""
    graph, stream, collecting = torch.cuda.CUDAGraph(), _side_stream(device), gc.isenabled()
    torch.cuda.synchronize(device)
    with torch.cuda.device(device), torch.cuda.stream(stream), ExitStack() as ending:
        step()  # whatever loads or compiles on first use must do so beforehand
        stream.synchronize()
        gc.disable()  # to destroy an old graph in the middle of a capture would spoil it
        ending.callback(gc.enable if collecting else gc.disable)
        graph.capture_begin(pool, capture_error_mode="thread_local")
        ending.callback(graph.capture_end)
        result = step()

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


def object_sizes(points: int) -> list[int]:
    """The batches of objects of so many points that get a graph."""
    doublings = (MOST_OBJECT_POINTS // points // FEWEST_OBJECTS).bit_length()
    return [FEWEST_OBJECTS << step for step in range(doublings)]


class GraphedByObject:
    """A step that treats each object alone, and never waits on the host.

    `example` holds its inputs for one object, the points first. Inputs that fit no graph go through
    the step itself, as do those for a gradient. Spare rows keep whatever they last held.
    """

    def __init__(self, step: Step, example: Sequence[Tensor]) -> None:
        self._step, self._lock, pool = step, threading.Lock(), torch.cuda.graph_pool_handle()
        self._graphs: list[tuple[list[Tensor], Callable[[], tuple[Tensor, ...]]]] = []
        # The largest first, so that the rest fit in its memory.
        for size in reversed(object_sizes(example[0].shape[1])):
            held = [tensor.repeat(size, *[1] * (tensor.dim() - 1)) for tensor in example]
            self._graphs.insert(0, (held, capture(partial(step, *held), held[0].device, pool)))

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(inputs[0])
        for held, replay in self._graphs if torch.is_inference_mode_enabled() else ():
            if count <= len(held[0]) and all(map(_alike, inputs, held)):
                with self._lock:
                    for slot, tensor in zip(held, inputs, strict=True):
                        slot[:count].copy_(tensor)
                    return tuple(output[:count].clone() for output in replay())
        return self._step(*inputs)


def _alike(tensor: Tensor, slot: Tensor) -> bool:
    return tensor.shape[1:] == slot.shape[1:] and tensor.dtype == slot.dtype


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
        self._lock, pool = threading.Lock(), torch.cuda.graph_pool_handle()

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
            with self._lock:
                graph.xyz[: len(xyz)].copy_(xyz)
                graph.xyz[len(xyz) :].fill_(torch.nan)
                result, counts = mapped(torch.clone, graph.replay())  # while the graph runs
            self._last_needs = needs = counts.tolist()
            if graph.holds(needs):
                names = (reservation.name for reservation in graph.reservations)
                return result, dict(zip(names, needs, strict=True))
        return None
