"""A LiDAR in a simulated street."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.offline.simulator.layout import KERB, OTHER, Street
from pointsec_ros.offline.simulator.solids import cast, pack, placed

MAX_RANGE = 100.0


@dataclass(frozen=True)
class Sensor:
    beams: int = 64
    azimuths: int = 2000
    lowest: float = -24.8  # degrees
    highest: float = 2.0
    height: float = 1.75
    noise: float = 0.015  # metres, along the ray
    field: float = 360  # degrees of azimuth, around +x
    scattered: bool = False  # no scan lines, as with the rosette of a solid-state sensor
    blind: float = 0  # metres within which it reports nothing


SENSORS = {
    16: Sensor(16, 1800, -15, 15),
    32: Sensor(32, 1800, -25, 10),
    64: Sensor(),
    128: Sensor(128, 2048, -22.5, 12),
}


def random_sensor(rng: Generator) -> Sensor:
    """Mostly spinning and on a car's roof; also solid-state, looking up, on a robot or a mast."""
    height = rng.uniform(1.6, 2.3) if rng.random() < 0.8 else np.exp(rng.uniform(-0.9, 1.3))
    noise, blind, kind = rng.uniform(0.004, 0.03), rng.uniform(0.1, 2) * (height > 1), rng.random()
    if kind < 0.06:
        return Sensor(40, 500, -7, 52, rng.uniform(0.3, 1.2), noise, 360, True, 0.1)
    if kind < 0.14:
        field, half = rng.uniform(70, 130), rng.uniform(10, 30)
        azimuths = int(rng.uniform(250, 700))
        return Sensor(96, azimuths, -half, half, height, noise, field, kind < 0.1, blind)
    beams = int(rng.choice([16, 16, 32, 32, 32, 40, 64, 64, 64, 64, 128]))
    lowest, highest = (-15.0, 15.0) if beams == 16 else rng.uniform((-31, 2), (-14, 14))
    if beams == 64 and rng.random() < 0.6:
        lowest, highest = -24.0, 2.5
    azimuths = int(rng.uniform(900, 1400 if beams == 128 else 2200))
    return Sensor(beams, azimuths, lowest, highest, height, noise, blind=blind)


@dataclass(frozen=True)
class Scan:
    xyz: Floats
    labels: Ints  # each point's class; the ground is OTHER
    things: Ints  # each point's index in the street's things, or -1

    @property
    def is_ground(self) -> Bools:
        return self.things < 0


def scan(street: Street, sensor: Sensor, rng: Generator, along: float = 0.0) -> Scan:
    """One sweep from `along` metres down the middle of the street."""
    elevation = np.radians(np.linspace(sensor.highest, sensor.lowest, sensor.beams))[:, None]
    elevation = elevation + rng.normal(0, 4e-4, elevation.shape)
    azimuth = np.radians(np.linspace(-0.5, 0.5, sensor.azimuths, endpoint=False) * sensor.field)
    if sensor.scattered:
        elevation = rng.uniform(elevation.min(), elevation.max(), (sensor.beams, sensor.azimuths))
    flat = np.cos(elevation)
    components = flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)
    rays = np.stack(np.broadcast_arrays(*components), -1)

    down, sideways = np.maximum(-rays[..., 2], 1e-9), np.maximum(np.abs(rays[..., 1]), 1e-9)
    kerb = street.half_width / sideways
    ranges = np.clip(kerb, (sensor.height - KERB) / down, sensor.height / down).clip(max=MAX_RANGE)
    solids = pack([solid for thing in street.things for solid in thing.solids])
    solids = placed(solids, np.eye(3), (-along, 0, -sensor.height))
    owners = np.array([i for i, thing in enumerate(street.things) for _ in thing.solids] + [-1])
    labels = np.array([thing.label for thing in street.things] + [OTHER])
    by_azimuth = rays.swapaxes(0, 1).reshape(-1, 3), azimuth.repeat(sensor.beams)
    hits = cast(solids, *by_azimuth, ranges := ranges.T.flatten(), int(rng.integers(2**31)))
    ranges, hits = (flat.reshape(-1, sensor.beams).T for flat in (ranges, hits))

    # Dark surfaces lose more of their returns, and each beam has a range error of its own.
    loss = np.append(rng.beta(0.5, 5, len(solids)), 0.02)[hits]
    kept = (ranges < MAX_RANGE) & (ranges > sensor.blind) & (rng.random(ranges.shape) > loss)
    ranges += sensor.noise * (rng.normal(size=ranges.shape) + rng.normal(size=elevation.shape))
    xyz = (rays * ranges[..., None])[kept].astype(np.float32)
    things = owners[hits[kept]]
    return Scan(xyz, labels[things], things)
