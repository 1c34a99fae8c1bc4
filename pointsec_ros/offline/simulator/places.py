"""What a plain street lacks: crowds, people against things, car parks, lorries and rooms."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.simulator import furniture, road_users
from pointsec_ros.offline.simulator.layout import (
    CYCLIST,
    KERB,
    OTHER,
    PEDESTRIAN,
    VEHICLE,
    Maker,
    Street,
    Thing,
    parked,
    place,
    random_street,
    rider,
)
from pointsec_ros.offline.simulator.solids import Solid, bounds, box, pack, yaw_matrix

Mix = Sequence[tuple[float, Maker, int]]  # share, maker and label
PEOPLE: Mix = [(5, road_users.pedestrian, PEDESTRIAN), (1, rider, CYCLIST)]
CARS: Mix = [(8, road_users.car, VEHICLE), (1, road_users.pickup, VEHICLE)]
LORRIES: Mix = [
    (1.3, road_users.heavy_vehicle, VEHICLE),
    (1.1, road_users.box_van, VEHICLE),
    (0.6, road_users.long_vehicle, VEHICLE),
]
FITTINGS: Mix = [
    (4, furniture.bollard, OTHER),
    (2, furniture.pole, OTHER),
    (2, furniture.fixture, OTHER),
    (2, parked, OTHER),
    (1, furniture.cafe, OTHER),
    (1, furniture.container, OTHER),
]
SURROUNDS: Mix = [
    (4, furniture.barrier, OTHER),
    (3, furniture.bush, OTHER),
    (3, furniture.tree, OTHER),
    (1, furniture.outbuilding, OTHER),
    (1, furniture.mound, OTHER),
    (2, furniture.building, OTHER),
]
_PLOT, _PLOTS = 0.1, 1400  # metres, and how many each way
_HEAD_ROOM = 2.0  # metres: what begins higher is in nobody's way


def draw(mix: Mix, rng: Generator) -> tuple[list[Solid], int]:
    shares = np.array([share for share, _, _ in mix])
    _, maker, label = mix[rng.choice(len(mix), p=shares / shares.sum())]
    return maker(rng), label


class _Site:
    """A place being filled, in which no new thing stands inside another."""

    def __init__(self, street: Street, rng: Generator, lane: float) -> None:
        self.street, self.rng, self._taken = street, rng, np.zeros((_PLOTS, _PLOTS), bool)
        self._outlines: list[tuple[Floats, Floats, float]] = []  # middle, half sizes and yaw
        self._taken[self._plots(np.zeros(2), np.array([2.5 * lane, lane]), 0)] = True
        for thing in street.things:
            middle, half = _footprint(thing.solids)
            self._take(middle, half, 0)

    def put(self, solids: list[Solid], label: int, where: Floats, yaw: float) -> None:
        middle, half = _footprint(solids)
        middle = where + yaw_matrix(yaw)[:2, :2] @ middle
        # Limbs and mirrors may reach into a neighbour's footprint.
        if not self._taken[self._plots(middle, (half - 0.1).clip(0.05), yaw)].any():
            self._take(middle, half, yaw)
            kerb = KERB * (abs(where[1]) > self.street.half_width)
            self.street.things.append(place(solids, label, (*where, kerb), yaw))

    def scatter(self, mix: Mix, count: int, radius: float, yaw: float | None = None) -> None:
        for _ in range(count):
            heading = self.rng.uniform(0, 7) if yaw is None else yaw
            self.put(*draw(mix, self.rng), self.somewhere(radius), heading)

    def somewhere(self, radius: float) -> Floats:
        return yaw_matrix(self.rng.uniform(0, 7))[0, :2] * radius * self.rng.random() ** 0.8

    def crowd(self, radius: float) -> None:
        middle, count = self.somewhere(radius), int(np.exp(self.rng.uniform(0.8, 3)))
        spread = np.sqrt(count) * self.rng.uniform(0.25, 0.6)
        for offset in self.rng.normal(0, spread, (count, 2)):
            person = road_users.pedestrian(self.rng)
            self.put(person, PEDESTRIAN, middle + offset, self.rng.uniform(0, 7))

    def row(self, mix: Mix, pitch: float, count: int, start: Floats, way: float) -> None:
        """Side by side, as in a car park or a bicycle stand."""
        slant, full = self.rng.choice([0, 0, 0.5]), self.rng.uniform(0.5, 1)
        for index in np.flatnonzero(self.rng.random(count) < full):
            where = start + yaw_matrix(way)[:2, 0] * index * pitch / np.cos(slant)
            yaw = way + slant + self.rng.choice([-0.5, 0.5]) * np.pi + self.rng.normal(0, 0.03)
            self.put(*draw(mix, self.rng), where + self.rng.normal(0, 0.04 * pitch, 2), yaw)

    def beside(self, mix: Mix, count: int) -> None:
        """Close against what is there, on a side that faces the origin."""
        for index in self.rng.integers(len(self._outlines), size=count) if self._outlines else ():
            (middle, half, yaw), (solids, label) = self._outlines[index], draw(mix, self.rng)
            turn, own = yaw_matrix(yaw)[:2, :2], _footprint(solids)[1]
            axis = int(self.rng.random() < half[0] / half.sum())
            local = self.rng.uniform(-half, half)
            gap = self.rng.uniform(-0.05, 0.45)
            local[axis] = -np.sign(middle @ turn[:, axis]) * (half[axis] + own[1] + gap)
            heading = self.rng.uniform(0, 7) if label == PEDESTRIAN else (1 - axis) * np.pi / 2
            self.put(solids, label, middle + turn @ local, yaw + heading)

    def _take(self, middle: Floats, half: Floats, yaw: float) -> None:
        self._taken[self._plots(middle, half, yaw)] = True
        if np.hypot(*middle) < 45:
            self._outlines.append((middle, half, yaw))

    @staticmethod
    def _plots(middle: Floats, half: Floats, yaw: float) -> tuple[np.ndarray, ...]:
        x, y = (np.linspace(-h, h, int(2.5 * h / _PLOT) + 2) for h in half)
        turn = yaw_matrix(yaw)
        spots = (middle[a] + turn[a, 0] * x[:, None] + turn[a, 1] * y for a in range(2))
        return tuple((s / _PLOT + _PLOTS / 2).astype(int).clip(0, _PLOTS - 1) for s in spots)


def _footprint(solids: list[Solid]) -> tuple[Floats, Floats]:
    packed = pack(solids)
    low, high = bounds(packed[packed[:, 2] <= max(_HEAD_ROOM, packed[:, 2].min())])
    return (low + high)[:2] / 2, (high - low)[:2] / 2


def _busy_street(rng: Generator, lane: float) -> _Site:
    site = _Site(random_street(rng, 70), rng, lane)
    for _ in range(rng.integers(4)):
        where = rng.uniform((-35, -4), (35, 4))
        site.put(*draw([*CARS, *LORRIES], rng), where, rng.normal(0, 0.1))
    site.beside([*CARS, *list(LORRIES) * 3], int(rng.integers(6)))
    site.scatter(FITTINGS, 25, 30)
    return site


def _open_place(rng: Generator, lane: float) -> _Site:
    """A square, a car park or a lorry park."""
    site, way = _Site(Street(np.inf, []), rng, lane), rng.uniform(0, 7)
    radius, aligned = rng.uniform(20, 50), rng.random() < 0.5
    site.scatter(LORRIES, int(rng.choice([0, 2, 8])), radius, way)
    for _ in range(rng.integers(6)):
        site.row(CARS, rng.uniform(2.3, 2.9), int(rng.integers(3, 12)), site.somewhere(radius), way)
    site.beside([(1, furniture.barrier, OTHER), (1, furniture.building, OTHER)], 5)
    site.scatter(SURROUNDS, int(rng.integers(10, 60)), 1.3 * radius, way if aligned else None)
    site.scatter([*CARS, *PEOPLE, *PEOPLE, *FITTINGS], int(rng.integers(10, 70)), radius)
    return site


def _room(rng: Generator, lane: float) -> _Site:
    """A hall or a garage."""
    site, (length, width, height) = (
        _Site(Street(np.inf, []), rng, lane),
        rng.uniform(4, (25, 15, 6)),
    )
    for axis, (along, across) in enumerate([(width, length), (length, width)]):
        for side in (-1, 1):
            wall = [box((0, 0, height / 2 - 1), (2 * along - 0.3, 0.2, height + 2))]
            site.put(wall, OTHER, np.eye(2)[axis] * side * across, (1 - axis) * np.pi / 2)
    ceiling = box((0, 0, height - rng.uniform(0, 1.6)), (2 * length, 2 * width, 0.2))
    site.street.things.append(Thing(OTHER, [ceiling]))
    pillar = [box((0, 0, height / 2), (*rng.uniform(0.25, 0.8, 2), height))]
    site.scatter([(1, lambda _: pillar, OTHER)], int(rng.integers(12)), length, 0)
    site.scatter([*CARS, *PEOPLE, *PEOPLE, *FITTINGS], int(length * width / 5), length)
    return site


def random_place(rng: Generator, sensor_height: float) -> Street:
    """Around a sensor at that height above the origin, whose carrier is at times in view."""
    lane = 1.3 if sensor_height > 1.5 else 0.2  # the half width that the carrier keeps free
    make = [_busy_street, _open_place, _room][rng.choice(3, p=[0.45, 0.47, 0.08])]
    site = make(rng, lane)
    for _ in range(rng.integers(5)):
        site.crowd(30)
    for _ in range(rng.integers(3)):
        stand: Mix = [(1, parked, OTHER)]
        site.row(stand, rng.uniform(0.6, 1.1), 6, site.somewhere(30), rng.uniform(0, 7))
    site.scatter(PEOPLE, int(rng.integers(3)), 4)
    site.beside([*PEOPLE, *PEOPLE, *FITTINGS], int(rng.integers(10, 40)))
    if rng.random() < 0.7:
        site.street.things.append(Thing(OTHER, road_users.own_body(rng, sensor_height)))
    return site.street
