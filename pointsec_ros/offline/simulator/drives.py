"""Simulated sweeps as a driver would publish them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import FRAME, PERIOD_NS
from pointsec_ros.clouds.messages import Header
from pointsec_ros.offline.simulator.layout import Street, crowd, random_street
from pointsec_ros.offline.simulator.scanner import SENSORS, Sensor, scan


def drive(
    count: int, sensor: Sensor = SENSORS[64], street: Street | None = None
) -> Iterator[Cloud]:
    """Consecutive sweeps at 5 m/s, the same on every call."""
    rng = np.random.default_rng(7)
    street = street or random_street(rng)
    for index in range(count):
        xyz = scan(street, sensor, rng, along=0.5 * index).xyz
        header = Header((index + 1) * PERIOD_NS, FRAME)
        yield Cloud.from_xyz(header, xyz, intensity=rng.random(len(xyz), np.float32))


def many_streets(count: int) -> Iterator[Cloud]:
    """Two consecutive sweeps of each."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        yield from drive(2, street=random_street(rng))


def benchmark_inputs() -> Iterator[tuple[str, list[Cloud]]]:
    for beams, sensor in SENSORS.items():
        yield f"{beams} beams", list(drive(5, sensor))
    yield "empty road", list(drive(2, street=Street(6, [])))
    mast = replace(SENSORS[64], height=5, highest=-3, lowest=-40, beams=128)
    for people in (30, 300):
        yield f"crowd of {people}", list(drive(2, mast, crowd(np.random.default_rng(0), people)))
    yield "10 x 64 beams", list(drive(2, replace(SENSORS[64], beams=256, azimuths=5000)))
