"""Everything in a street that is not a road user, each standing at the origin."""

import numpy as np
from numpy.random import Generator

from pointsec_ros.offline.simulator.solids import SOLID, Solid, box, rod, yaw_matrix


def _foliage(rng: Generator, height: float, size: tuple[float, float, float]) -> list[Solid]:
    density = np.exp(rng.uniform(0, 3))
    return [
        box(
            rng.normal((0, 0, height), np.array(size) / 6),
            size * rng.uniform(0.5, 1, 3),
            rng.uniform(1, 1.2),
            density,
        )
        for _ in range(rng.integers(1, 6))
    ]


def bush(rng: Generator) -> list[Solid]:
    width, height = np.exp(rng.uniform(-0.7, 1.3)), rng.uniform(0.4, 2.6)
    return _foliage(rng, 0.4 * height, (width * rng.uniform(0.8, 1.6), width, height * 1.2))


def tree(rng: Generator) -> list[Solid]:
    stem, crown = rng.uniform(1.2, 4), rng.uniform(1.2, 7)
    top = rng.normal((0, 0, stem + 0.5), 0.15)
    solids = [rod((0, 0, -0.3), top, rng.uniform(0.04, 0.07) * crown)]
    solids += [rod(top * 0.8, top + rng.normal((0, 0, 1), 0.6), 0.05) for _ in range(3)]
    return solids + _foliage(rng, stem + crown / 2, (crown, crown, crown))


def pole(rng: Generator) -> list[Solid]:
    """A bollard, lamp post or sign."""
    height = np.exp(rng.uniform(-0.3, 2))
    solids = [rod((0, 0, -0.3), rng.normal((0, 0, height), 0.02), rng.uniform(0.03, 0.15))]
    if rng.random() < 0.5:
        size = rng.uniform((0.03, 0.3, 0.3), (0.25, 1.0, 1.0))
        solids.append(box((0, 0, min(height, 3.0)), size, rng.uniform(1.1, 2)))
    return solids


def fixture(rng: Generator) -> list[Solid]:
    """Bins, cabinets, benches and hoardings: one to three boxes, sometimes on legs."""
    solids = []
    for _ in range(rng.integers(1, 4)):
        size = np.exp(rng.uniform((-1.2, -2, -0.9), (0.9, 0.3, 0.8)))
        lift = rng.uniform(0.2, 1) if rng.random() < 0.25 else 0
        x, y = rng.normal(0, 0.4, 2)
        solids.append(box((x, y, lift + size[2] / 2), size, rng.uniform(1.3, 2.2)))
        legs = (x - size[0] / 2, x + size[0] / 2) if lift else ()
        solids += [rod((leg, y, -0.2), (leg, y, lift + 0.1), 0.04) for leg in legs]
    return solids


def barrier(rng: Generator) -> list[Solid]:
    """A wall, hedge, fence or guard rail along x."""
    length, height, kind = rng.uniform(1.5, 16), rng.uniform(0.5, 2.6), rng.integers(4)
    depth, density = [(0.25, SOLID), (rng.uniform(0.5, 1.6), 8), (0.05, 12), (0.1, SOLID)][kind]
    bottom = max(height - 0.35, 0.2) if kind == 3 else -0.3
    solids = [box((0, 0, (height + bottom) / 2), (length, depth, height - bottom), 1.7, density)]
    posts = np.arange(-length / 2, length / 2, rng.uniform(1.5, 3)) if kind >= 2 else ()
    solids += [rod((x, 0, -0.3), (x, 0, height), 0.05) for x in posts]
    if rng.random() < 0.3:
        side = rng.uniform(1, 4)
        solids.append(box((length / 2, side / 2, height / 2), (depth, side, height), 2, density))
    return solids


def outbuilding(rng: Generator) -> list[Solid]:
    """A shed, garage, shelter or yard of a van's or lorry's size, often overgrown."""
    length, depth, height = rng.uniform((1.5, 1.2, 1.4), (10, 6, 3.5))
    solids = []
    for side in (-1, 1):
        walls = [
            box((0, side * depth / 2, height / 2 - 0.2), (length, 0.2, height + 0.4)),
            box((side * length / 2, 0, height / 2 - 0.2), (0.2, depth, height + 0.4)),
        ]
        solids += [wall for wall in walls if rng.random() < 0.8]
    if rng.random() < 0.6 or not solids:
        eaves = rng.uniform(0, 1)
        solids.append(box((0, 0, height), (length + eaves, depth + eaves, 0.2)))
    for _ in range(rng.integers(3)):
        where = (rng.uniform(-0.5, 0.5) * length, rng.choice([-0.6, 0.6]) * depth, 0)
        growth = bush(rng) if rng.random() < 0.6 else fixture(rng)
        solids += [solid.moved(np.eye(3), where) for solid in growth]
    return solids


def building(rng: Generator) -> list[Solid]:
    length, height = rng.uniform(5, 22), rng.uniform(2.5, 12)
    solids = [box((0, 0, height / 2 - 1), (length, 8, height + 2))]
    if rng.random() < 0.5:  # windows, which return little
        sill, bay = rng.uniform(0.5, 1.3), rng.uniform(2, 4)
        solids = [
            box((0, 0, sill / 2 - 1), (length, 8, sill + 2)),
            box((0, 0, height / 2), (length - 0.3, 7.7, height), 2, rng.uniform(0.1, 3)),
            box((0, 0, 2.4 + height / 2), (length, 8, height)),
        ]
        piers = np.arange(-length / 2, length / 2, bay)
        solids += [box((x + 0.3 * bay, 0, 1.2), (0.6 * bay, 8, 2.4)) for x in piers]
    for _ in range(rng.integers(4)):  # porches, balconies and pillars
        centre = (rng.uniform(-0.5, 0.5) * length, rng.choice([-4, 4]), rng.uniform(0, 3))
        solids.append(box(centre, rng.uniform((0.3, 0.3, 1), (4, 2.5, 4))))
    return solids


def bollard(rng: Generator) -> list[Solid]:
    """Anything upright and about a person's size: a cone, hydrant, meter, pillar or shrub."""
    height, solids, bottom = rng.uniform(0.6, 2.4), [], -0.1
    if rng.random() < 0.2:  # a marker board on a foot, as at road works
        width, lamp = rng.uniform(0.2, 0.5), box((0, 0, 1.35), (0.1, 0.2, 0.2), 1.1)
        board = [box((0, 0, 0.7), (0.06, width, 1.05)), box((0, 0, 0.06), (0.8, 0.4, 0.12))]
        return board + [lamp] * int(rng.integers(2))
    density = SOLID if rng.random() < 0.7 else rng.uniform(3, 20)
    for top in [*np.sort(rng.uniform(0.1, height, rng.integers(3))), height]:
        width, depth = np.exp(rng.uniform(-2.6, -0.2) + rng.normal(0, 0.25, 2))
        size = (width, depth, top - bottom + 0.05)
        solids.append(box((0, 0, (top + bottom) / 2), size, rng.uniform(1.35, 2), density))
        bottom = top
    return solids


def cafe(rng: Generator) -> list[Solid]:
    """A table with chairs, and at times a parasol."""
    solids = [box((0, 0, 0.73), (0.8, 0.8, 0.05), 1.3), rod((0, 0, 0), (0, 0, 0.7), 0.05)]
    for yaw in rng.uniform(0, 7, rng.integers(5)):
        chair = [
            box((0.7, 0, 0.25), (0.45, 0.45, 0.5), 2, 3),
            box((0.9, 0, 0.7), (0.05, 0.45, 0.4)),
        ]
        solids += [solid.moved(yaw_matrix(yaw)) for solid in chair]
    if rng.random() < 0.5:
        open_or_furled = (2.6, 2.6, 0.4) if rng.random() < 0.6 else (0.3, 0.3, 1.5)
        solids += [rod((0, 0, 0), (0, 0, 2.4), 0.03), box((0, 0, 2.2), open_or_furled, 1.1)]
    return solids


def container(rng: Generator) -> list[Solid]:
    """A skip, kiosk, stack of goods or shelf, which stands on the ground as no vehicle does."""
    size = np.exp(rng.uniform((0.2, -0.4, -0.1), (2.2, 0.9, 1.1)))
    density = SOLID if rng.random() < 0.7 else rng.uniform(1, 6)
    return [box((0, 0, size[2] / 2 - 0.1), size, rng.uniform(1.6, 2), density)]


def mound(rng: Generator) -> list[Solid]:
    """An earth bank, a heap or a rock."""
    length, height = np.exp(rng.uniform((0.3, -0.5), (3, 0.9)))
    return [box((0, 0, 0), (length, height * rng.uniform(2, 5), 2 * height), 1, rng.uniform(8, 50))]
