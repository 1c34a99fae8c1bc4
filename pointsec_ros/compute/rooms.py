"""How many rows a table gets, when only the device knows how many are needed.

As a rule the host waits and is told. A CUDA graph cannot wait, so there each table gets a fixed
room, its spare rows are harmless, and the needs are looked at once the whole graph has run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from torch import Tensor


class Reservation(NamedTuple):
    name: str
    need: Tensor  # (1,) int32
    room: int


_reservations = ContextVar[list[Reservation] | None]("reservations", default=None)


@contextmanager
def reserving() -> Iterator[list[Reservation]]:
    """Within it nothing waits. The results hold only if no need turns out to exceed its room."""
    made: list[Reservation] = []
    token = _reservations.set(made)
    try:
        yield made
    finally:
        _reservations.reset(token)


def rooms(name: str, needs: Tensor, fixed: Sequence[int]) -> list[int]:
    """The `needs` themselves, or while reserving the `fixed` rooms."""
    if (made := _reservations.get()) is None:
        return needs.tolist()
    made += map(Reservation, [name] * len(fixed), needs.int().split(1), fixed)
    return list(fixed)


def room(name: str, need: Tensor, fixed: int) -> int:
    return rooms(name, need.view(1), [fixed])[0]
