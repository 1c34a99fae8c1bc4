"""A spinning LiDAR in a simulated street."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.offline.simulator.layout import KERB, OTHER, Street
from pointsec_ros.offline.simulator.solids import cast

MAX_RANGE = 100.0


@dataclass(frozen=True)
class Sensor:
    beams: int = 64
    azimuths: int = 2000
    lowest: float = -24.8  # degrees
    highest: float = 2.0
    height: float = 1.75
    noise: float = 0.015  # metres, along the ray


SENSORS = {
    16: Sensor(16, 1800, -15, 15),
    32: Sensor(32, 1800, -25, 10),
    64: Sensor(),
    128: Sensor(128, 2048, -22.5, 12),
}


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
    azimuth = np.linspace(-np.pi, np.pi, sensor.azimuths, endpoint=False)
    flat = np.cos(elevation)
    components = flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)
    rays = np.stack(np.broadcast_arrays(*components), -1)

    down, sideways = np.maximum(-rays[..., 2], 1e-9), np.maximum(np.abs(rays[..., 1]), 1e-9)
    kerb = street.half_width / sideways
    ranges = np.clip(kerb, (sensor.height - KERB) / down, sensor.height / down).clip(max=MAX_RANGE)
    eye, same = np.array([along, 0, sensor.height]), np.eye(3)
    solids = [solid.moved(same, -eye) for thing in street.things for solid in thing.solids]
    owners = np.array([i for i, thing in enumerate(street.things) for _ in thing.solids] + [-1])
    labels = np.array([thing.label for thing in street.things] + [OTHER])
    hits = cast(solids, rays, ranges, int(rng.integers(2**31)))

    # Dark surfaces lose more of their returns, and each beam has a range error of its own.
    loss = np.append(rng.beta(0.5, 5, len(solids)), 0.02)[hits]
    kept = (ranges < MAX_RANGE) & (rng.random(ranges.shape) > loss)
    ranges += sensor.noise * (rng.normal(size=ranges.shape) + rng.normal(size=elevation.shape))
    xyz = (rays * ranges[..., None])[kept].astype(np.float32)
    things = owners[hits[kept]]
    return Scan(xyz, labels[things], things)
