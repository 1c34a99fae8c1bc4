"""People, riders and vehicles, each standing at the origin and facing +x."""

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.simulator.solids import SOLID, Solid, bounds, box, pack, rod, yaw_matrix


def _limb(start: Floats, end: Floats, length: float, bend: float, radius: float) -> list[Solid]:
    """Two rods, with the joint pushed forward (`bend` 1) or back (-1) to make up `length`."""
    along = end - start
    span = float(np.sqrt(along @ along))
    slack = np.sqrt(max(length**2 - span**2, 0)) / 2
    joint = (start + end) / 2 + bend * slack * np.array([-along[2], 0, along[0]]) / span
    return [rod(start, joint, radius), rod(joint, end, 0.75 * radius)]


def _body(
    rng: Generator, hip: Floats, lean: float, feet: list[Floats], hands: list[Floats]
) -> list[Solid]:
    """A figure 1.72 m tall when upright."""
    girth = rng.uniform(0.9, 1.35)
    cos, sin = np.cos(lean), np.sin(lean)
    upright = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    trunk = [
        box((0, 0, 0.26), (0.24 * girth, 0.35 * girth**0.6, 0.68), 1.25),
        box((0.02, 0, 0.69), np.array([0.21, 0.17, 0.25]) * rng.uniform(0.9, 1.25), 1.05),
    ]
    if rng.random() < 0.25:  # a rucksack
        trunk.append(box((-0.2, 0, 0.33), rng.uniform((0.15, 0.25, 0.3), (0.3, 0.35, 0.5)), 1.3))
    if rng.random() < 0.2:  # a coat or skirt
        trunk.append(box((0, 0, -0.1), (0.32 * girth, 0.42, rng.uniform(0.4, 0.8)), 1.25))
    solids = [solid.moved(upright, hip) for solid in trunk]
    for side, foot, hand in zip((-1, 1), feet, hands, strict=True):
        solids += _limb(hip + np.array([0, 0.09 * side, 0]), foot, 0.87, 1, 0.08 * girth)
        solids += _limb(hip + upright @ (0, 0.2 * side, 0.5), hand, 0.62, -1, 0.05 * girth)
        solids.append(box(foot + np.array([0.05, 0, 0]), (0.26, 0.1, 0.1), 1.3))
    return solids


def _scaled(solids: list[Solid], scale: float) -> list[Solid]:
    return [solid.moved(np.eye(3) * scale) for solid in solids]


def pedestrian(rng: Generator) -> list[Solid]:
    stride = rng.uniform(-0.4, 0.4) if rng.random() < 0.7 else rng.normal(0, 0.05)
    hip = np.array([0, 0, np.sqrt(0.86**2 - 0.7 * stride**2) + 0.05])
    feet = [np.array([side * stride, side * rng.uniform(0.06, 0.16), 0.05]) for side in (-1, 1)]
    feet[0][2] += rng.exponential(0.04)
    hands = [
        np.array([-0.6 * side * stride, side * rng.uniform(0.2, 0.32), 0.82])
        if rng.random() < 0.7
        else rng.uniform((0.1, -0.1, 1.0), (0.4, 0.1, 1.45)) + np.array([0, 0.15 * side, 0])
        for side in (-1, 1)
    ]
    solids = _body(rng, hip, rng.normal(0.05, 0.08), feet, hands)
    if rng.random() < 0.25:  # a bag
        size = rng.uniform((0.2, 0.1, 0.2), (0.45, 0.22, 0.45))
        solids.append(box((rng.normal(0, 0.1), 0.3, rng.uniform(0.4, 1.0)), size, 1.5))
    if rng.random() < 0.03:  # an umbrella
        solids.append(box((0.1, 0, 1.9), (1, 1, 0.25), 1))
    return _scaled(
        solids, rng.normal(0.99, 0.06) if rng.random() < 0.93 else rng.uniform(0.65, 0.9)
    )


def _wheel(x: float, y: float, radius: float, width: float, density: float = SOLID) -> Solid:
    return rod((x, y - width / 2, radius), (x, y + width / 2, radius), radius, density)


def two_wheeler(rng: Generator, *, ridden: bool) -> list[Solid]:
    """A bicycle, scooter or motorcycle."""
    motor = rng.random() < 0.45
    half = rng.uniform(0.55, 0.75) if motor else rng.uniform(0.48, 0.58)
    radius = rng.uniform(0.2, 0.32) if motor else rng.uniform(0.28, 0.36)
    seat = np.array([-0.22, 0, rng.uniform(0.7, 0.85) if motor else rng.uniform(0.8, 1.0)])
    bar = np.array([half - rng.uniform(0.15, 0.3), 0, rng.uniform(0.92, 1.12)])
    grip = np.array([0, rng.uniform(0.22, 0.36), 0])
    solids = [rod(bar - grip, bar + grip, 0.025), rod(bar, (half, 0, radius), 0.035)]
    if motor:
        width = rng.uniform(0.28, 0.5)
        solids += [_wheel(x, 0, radius, 0.13, rng.uniform(5, 30)) for x in (-half, half)]
        solids += [
            box((-0.4, 0, seat[2] - 0.22), (rng.uniform(0.8, 1.1), width, 0.45), 1.3),
            box((0.05, 0, 0.3), (0.8, width, rng.uniform(0.15, 0.4)), 1.5),
            box((half - 0.2, 0, 0.72), (rng.uniform(0.2, 0.5), width, rng.uniform(0.4, 0.8)), 1.2),
        ]
        pedals = [
            np.array([rng.uniform(-0.1, 0.25), 0.2 * s, rng.uniform(0.1, 0.4)]) for s in (-1, 1)
        ]
    else:
        crank, turn = np.array([-0.08, 0, 0.29]), rng.uniform(0, 2 * np.pi)
        metal, rim = np.exp(rng.uniform(1, 4)), np.linspace(0, 2 * np.pi, 9)
        for x in (-half, half):
            ring = np.column_stack([x + radius * np.cos(rim), 0 * rim, radius * (1 + np.sin(rim))])
            solids += [rod(ring[i], ring[i + 1], 0.028, metal) for i in range(8)]
            solids.append(_wheel(x, 0, radius, 0.05, metal / 15))
        back, head = np.array([-half, 0, radius]), bar * (1, 1, 0.82)
        tubes = [(crank, seat), (crank, head), (seat * 0.85, head), (back, seat), (back, crank)]
        solids += [rod(start, end, 0.028, 2 * metal) for start, end in tubes]
        pedals = [
            crank + s * np.array([0.17 * np.cos(turn), 0.14, 0.17 * np.sin(turn)]) for s in (-1, 1)
        ]
    if rng.random() < 0.35:  # a basket or top box
        centre = (rng.choice([-half - 0.1, half]), 0, rng.uniform(0.7, 1.0))
        solids.append(box(centre, rng.uniform(0.2, 0.42, 3), 1.5))
    if ridden:
        lean = rng.uniform(0, 0.4) if motor else rng.uniform(0.1, 0.85)
        solids += _body(rng, seat + np.array([0, 0, 0.06]), lean, pedals, [bar - grip, bar + grip])
        if motor and rng.random() < 0.15:
            feet = [np.array([-0.35, 0.25 * side, 0.35]) for side in (-1, 1)]
            hands = [np.array([-0.25, 0.2 * side, 1.0]) for side in (-1, 1)]
            solids += _body(rng, seat + np.array([-0.35, 0, 0.08]), 0.1, feet, hands)
    return _scaled(solids, rng.normal(0.98, 0.04))


def car(rng: Generator) -> list[Solid]:
    """From a small hatchback to a van. Dark paint and glass return only some rays."""
    van = rng.random() < 0.18
    length = rng.uniform(4.4, 6.0) if van else rng.uniform(3.4, 4.9)
    height = rng.uniform(1.8, 2.6) if van else rng.uniform(1.35, 1.75)
    width, sill = rng.uniform(1.6, 1.9) + 0.15 * van, rng.uniform(0.16, 0.3)
    belt = rng.uniform(0.85, 1.05) + 0.15 * van
    cabin = length * (rng.uniform(0.8, 0.9) if van else rng.uniform(0.58, 0.8))
    middle = -(length - cabin) / 2 * (1 if van else rng.uniform(0.3, 1))
    glass = rng.uniform(3, 30) if van else rng.uniform(0.1, 1.5)
    radius = rng.uniform(1.3, 1.55) if van else rng.uniform(1.1, 1.3)
    roof = cabin * np.sqrt(radius**2 - 1)
    paint = SOLID if rng.random() < 0.7 else rng.uniform(0.5, 5)
    solids = [
        box((0, 0, (sill + belt) / 2), (length, width, belt - sill), rng.uniform(1.3, 1.6), paint),
        box(
            (middle, 0, belt - 0.1), (cabin, width - 0.1, 2 * (height - belt + 0.1)), radius, glass
        ),
        box((middle, 0, height - 0.05), (min(roof, cabin), width - 0.45, 0.1), 1.4),
    ]
    for side in (-1, 1):
        solids += [_wheel(x * length, side * (width / 2 - 0.12), 0.32, 0.22) for x in (-0.3, 0.3)]
        for end in (-1, 0, 1):
            base = (middle + end * cabin * 0.45, side * (width / 2 - 0.13), belt - 0.1)
            top = (middle + end * min(roof, cabin) * 0.45, side * (width / 2 - 0.28), height - 0.06)
            solids.append(rod(base, top, 0.06))
    return solids


def heavy_vehicle(rng: Generator) -> list[Solid]:
    """A lorry or a bus."""
    length, width, height = rng.uniform((5.5, 2.1, 2.5), (13, 2.55, 3.8))
    if rng.random() < 0.4:
        solids = [
            box((0, 0, 0.85), (length, width, 1.1), 1.68),
            box((0, 0, height / 2 + 0.5), (length, width, height - 1.2), 1.68, rng.uniform(0.5, 5)),
            box((0, 0, height - 0.25), (length, width, 0.5), 1.65),
        ]
    else:
        cab, load = rng.uniform(1.8, 2.7), rng.uniform(0.5, 1) * (height - 0.9)
        solids = [
            box((length / 2 - 0.9, 0, 0.4 + cab / 2), (1.8, width - 0.1, cab), 1.55),
            box((-1, 0, 0.9 + load / 2), (length - 2, width, load)),
            box((0, 0, 0.7), (length - 0.3, width - 0.8, 0.5)),
        ]
    sides = (-width / 2 + 0.16, width / 2 - 0.16)
    return solids + [_wheel(x * length, y, 0.48, 0.32) for x in (-0.28, 0.34) for y in sides]


def company(rng: Generator) -> list[list[Solid]]:
    """Two or three people side by side."""
    return [
        [
            s.moved(yaw_matrix(rng.normal(0, 0.02)), (ahead, 0.62 * place, 0))
            for s in pedestrian(rng)
        ]
        for place, ahead in enumerate(rng.normal(0, 0.15, rng.integers(2, 4)))
    ]


def long_vehicle(rng: Generator) -> list[Solid]:
    """A lorry with one or two trailers, or a bendy bus: up to 26 m."""
    length, height, bus = rng.uniform(13, 26), rng.uniform(3, 4), rng.random() < 0.3
    cab, floor = (0.0, 0.3) if bus else (rng.uniform(2.2, 3.5), rng.uniform(0.9, 1.3))
    units = 2 if bus or length > 18 else 1
    unit, gap = (length - cab) / units, 0.1 if bus else rng.uniform(0.4, 1)
    top = height if bus or rng.random() < 0.8 else floor + rng.uniform(0.3, 1.2)
    roundness = 1.68 if rng.random() < 0.85 else 1.25  # a tanker
    solids = [] if bus else [box((length / 2 - cab / 2, 0, 1.8), (cab, 2.45, 2.8), 1.6)]
    for start in np.arange(units) * unit - length / 2:
        middle = start + (unit - gap) / 2
        solids += [
            box((middle, 0, (top + floor) / 2), (unit - gap, 2.55, top - floor), roundness),
            box((start + unit / 2, 0, 0.8), (unit, 1.1, 0.4)),
        ]
        axles = start + np.array([1.2, 2.5, unit - 0.8])
        solids += [_wheel(x, y, 0.5, 0.4) for x in axles for y in (-1.05, 1.05)]
    return solids


def box_van(rng: Generator) -> list[Solid]:
    """A delivery van, a camper or a caravan: a closed body that hangs low between its wheels."""
    length, width, height = rng.uniform((4.5, 1.9, 2.0), (8.5, 2.45, 3.3))
    nose = rng.uniform(0.6, 2.2) if rng.random() < 0.8 else 0.01
    sill, wheel, cab = rng.uniform((0.25, 0.3, 1.8), (0.7, 0.42, 2.4))
    body = (length - nose, width, height - sill)
    solids = [
        box((-nose / 2, 0, (height + sill) / 2), body, rng.uniform(1.5, 1.8)),
        box((length / 2 - nose, 0, 0.75), (2 * nose, 1.9, 0.9), 1.45),
        box((length / 2 - nose, 0, cab - 0.6), (1.4 * nose, 1.8, 1.2), 1.4, rng.uniform(0.5, 10)),
    ]
    sides = (0.15 - width / 2, width / 2 - 0.15)
    axles = (-0.25, 0.34) if nose > 0.1 else (-0.05,)
    return solids + [_wheel(x * length, y, wheel, 0.26) for x in axles for y in sides]


def pickup(rng: Generator) -> list[Solid]:
    length, width, belt, height = rng.uniform((4.8, 1.75, 1.0, 1.7), (6.2, 2.1, 1.35, 2.05))
    cabin, glass = length * rng.uniform(0.3, 0.45), rng.uniform(0.3, 4)
    solids = [
        box((0, 0, belt / 2 + 0.17), (length, width, belt - 0.34), 1.6),
        box((0.4, 0, belt), (cabin, width - 0.1, 2 * (height - belt)), 1.4, glass),
        box((0.3, 0, height - 0.05), (0.7 * cabin, width - 0.4, 0.1), 1.4),
    ]
    sides = (0.14 - width / 2, width / 2 - 0.14)
    return solids + [_wheel(x * length, y, 0.38, 0.26) for x in (-0.28, 0.32) for y in sides]


def own_body(rng: Generator, height: float) -> list[Solid]:
    """What carries a sensor at (0, 0, height): a robot, a car or a lorry, with a few fittings."""
    if height < 1.5:
        size = rng.uniform((0.3, 0.3, 0.4 * height), (1.2, 0.8, height - 0.08))
        solids = [box((rng.uniform(-0.3, 0.05) * size[0], 0, size[2] / 2), size, 1.6)]
    else:
        solids = heavy_vehicle(rng) if height > 2.7 else car(rng)
        low, high = bounds(pack(solids))
        squeeze = np.diag([1, 1, min(1.1, (height - rng.uniform(0.08, 0.45)) / high[2])])
        ahead = high[0] - rng.uniform(0.5, 2) if height > 2.7 else rng.uniform(-0.6, 0.5)
        solids, size = [solid.moved(squeeze, (-ahead, 0, 0)) for solid in solids], high - low
    for _ in range(rng.integers(5)):  # masts, aerials, cameras and mirrors
        x, y = rng.uniform(-0.55, 0.55, 2) * size[:2].clip(max=2.4)
        top = np.array([x, y, height + rng.uniform(-0.3, 0.4)])
        if np.hypot(x, y) > 0.25:
            solids.append(rod((x, y, 0.6 * height), top, rng.uniform(0.01, 0.04)))
            solids.append(box(top, rng.uniform(0.05, 0.25, 3), 1.4))
    return solids
