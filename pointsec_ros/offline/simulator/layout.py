"""Where things stand in a street that runs along x."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from pointsec_ros.offline.simulator import furniture, road_users
from pointsec_ros.offline.simulator.solids import Solid, yaw_matrix

CLASSES = ("vehicle", "pedestrian", "cyclist", "other")
VEHICLE, PEDESTRIAN, CYCLIST, OTHER = range(4)
KERB = 0.12

Maker = Callable[[Generator], list[Solid]]
# Share, maker, label, and the room that one takes. No maker stands for people in company.
Kinds = list[tuple[float, Maker | None, int, float]]
rider = partial(road_users.two_wheeler, ridden=True)
parked = partial(road_users.two_wheeler, ridden=False)


@dataclass(frozen=True)
class Thing:
    label: int
    solids: list[Solid]


@dataclass(frozen=True)
class Street:
    half_width: float
    things: list[Thing]


def place(solids: list[Solid], label: int, where: ArrayLike, yaw: float) -> Thing:
    turn = yaw_matrix(yaw)
    return Thing(label, [solid.moved(turn, where) for solid in solids])


def random_street(rng: Generator, length: float = 120) -> Street:
    half_width = rng.uniform(4.5, 9)
    things: list[Thing] = []
    traffic: Kinds = [
        (5, road_users.car, VEHICLE, 5.6),
        (0.15, road_users.heavy_vehicle, VEHICLE, 13),
        (4, rider, CYCLIST, 2.4),
        (1.5, road_users.pedestrian, PEDESTRIAN, 1),
    ]
    pavement: Kinds = [
        (6, road_users.pedestrian, PEDESTRIAN, 1),
        (0.7, None, PEDESTRIAN, 2),
        (2.5, rider, CYCLIST, 2.4),
        (1, parked, OTHER, 2),
        (3, furniture.pole, OTHER, 0.5),
        (1.5, furniture.tree, OTHER, 1.5),
        (2, furniture.fixture, OTHER, 2),
    ]
    gardens: Kinds = [
        (3, furniture.bush, OTHER, 2),
        (3, furniture.barrier, OTHER, 8),
        (1.2, furniture.outbuilding, OTHER, 5),
        (1.5, furniture.tree, OTHER, 2),
        (1, furniture.fixture, OTHER, 2),
        (0.8, road_users.car, VEHICLE, 5.5),
        (0.5, road_users.pedestrian, PEDESTRIAN, 1),
    ]
    houses: Kinds = [(3, furniture.building, OTHER, 18), (1, furniture.tree, OTHER, 5)]
    for side in (-1, 1):
        garden = half_width + rng.uniform(3, 7)
        # Distance from the middle, mean gap, spread of heading, and what stands there.
        lanes = [
            (half_width - 1.1, rng.uniform(2, 12), 0.06, traffic),
            (half_width + 1.5, rng.uniform(2, 9), 3.0, pavement),
            (garden, rng.uniform(0.5, 5), rng.choice([0.05, 3.0]), gardens),
            (garden + rng.uniform(4, 14), rng.uniform(1, 10), rng.choice([0.1, 3.0]), houses),
        ]
        if half_width > 6.5:
            lanes.append((3.0, rng.uniform(10, 30), 0.3, traffic))
        for offset, gap, spread, kinds in lanes:
            for x, maker, label in _along(rng, length, gap, kinds):
                y = side * offset + rng.normal(0, 0.2 if kinds is traffic else 0.6)
                yaw = rng.normal(0, 3.0 if label == PEDESTRIAN else spread)
                yaw, where = yaw + np.pi * rng.integers(2), (x, y, KERB * (abs(y) > half_width))
                made = [maker(rng)] if maker else road_users.company(rng)
                things += [place(solids, label, where, yaw) for solids in made]
    return Street(half_width, things)


def _along(
    rng: Generator, length: float, gap: float, kinds: Kinds
) -> Iterator[tuple[float, Maker | None, int]]:
    shares, x = np.array([kind[0] for kind in kinds]), -length / 2
    while x < length / 2:
        _, maker, label, room = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
        yield x + room / 2, maker, label
        x += room + rng.exponential(gap)


def crowd(rng: Generator, count: int) -> Street:
    """People on an open square, on a sunflower spiral so that few hide each other."""
    things = []
    for index in range(count):
        distance, bearing = np.sqrt(36 + 3.0 * index), index * np.pi * (3 - np.sqrt(5))
        where = (distance * np.cos(bearing), distance * np.sin(bearing), 0.0)
        yaw = rng.uniform(0, 7)
        things.append(place(road_users.pedestrian(rng), PEDESTRIAN, where, yaw))
    return Street(np.inf, things)
