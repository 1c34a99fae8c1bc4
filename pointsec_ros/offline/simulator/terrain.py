"""Random labelled sweeps: any place, through any sensor, on hills, banks and wet roads."""

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.datasets.examples import SIMULATED
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator.places import random_place
from pointsec_ros.offline.simulator.scanner import random_sensor, scan


def random_sweep(rng: Generator) -> Sweep:
    sensor = random_sensor(rng)
    seen = scan(random_place(rng, sensor.height), sensor, rng)
    xyz = seen.xyz
    if rng.random() < 0.1:  # a wet road mirrors what lies beyond it
        mirrored = seen.is_ground & (rng.random(len(xyz)) < rng.uniform(0.02, 0.25))
        xyz[mirrored] *= rng.uniform(1.1, 2.5, (mirrored.sum(), 1)).astype(np.float32)
    if rng.random() < 0.3:  # grass and gravel
        rough = seen.is_ground & (np.abs(xyz[:, 1]) > rng.uniform(3, 12))
        xyz[rough, 2] += rng.exponential(rng.uniform(0.01, 0.08), rough.sum()).astype(np.float32)
    xyz[:, 2] += _relief(xyz[:, 0], xyz[:, 1], rng)
    return Sweep(SIMULATED, xyz, seen.labels, seen.is_ground, instances=seen.things)


def _relief(x: Floats, y: Floats, rng: Generator) -> Floats:
    """A lean and undulations; at times a crest or dip ahead, and a bank to either side."""
    (lean_x, lean_y), (wave_x, wave_y) = rng.normal(0, 0.02, 2), rng.normal(0, 0.15, 2)
    rise = lean_x * x + lean_y * y + rng.uniform(0, 0.2) * np.sin(wave_x * x + wave_y * y)
    if rng.random() < 0.2:
        rise += rng.uniform(-0.2, 0.2) * (np.hypot(x, 10) - 10)
    if rng.random() < 0.15:
        rise += rng.uniform(-2.5, 2.5) * ((np.abs(y) - rng.uniform(6, 14)) / 5).clip(0, 1)
    return rise.astype(np.float32)
