import pointsec_ros  # noqa: F401  before Torch, whose threads it sets up

# isort: split
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

from pointsec_ros import Perceiver
from pointsec_ros.cli.main import main
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.nodes.dds.transport import HOST_ONLY
from pointsec_ros.offline.simulator.drives import drive
from pointsec_ros.offline.simulator.scanner import SENSORS
from pointsec_ros.protection import Protector
from pointsec_ros.seal.keyring import make_pair
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
os.environ.update(HOST_ONLY)  # no test speaks to the network

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_pair(folder)
    return folder


@pytest.fixture(scope="session")
def other_keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other_keys")
    make_pair(folder)
    return folder


@pytest.fixture(scope="session")
def vehicle(keys):
    return VehicleKeys.load(keys / "vehicle")


@pytest.fixture(scope="session")
def reader(keys):
    return ReaderKeys.load(keys / "reader")


@pytest.fixture(scope="session")
def sweeps():
    """Three 32-beam sweeps of a simulated street."""
    return list(drive(3, SENSORS[32]))


@pytest.fixture(scope="session")
def perceiver():
    return Perceiver(device="cpu")


@pytest.fixture(scope="session")
def tampered_street(perceiver, sweeps):
    """The first sweep, with the points of its largest object thrown about for the purifier."""
    xyz, owners = sweeps[0].xyz.copy(), perceiver(sweeps[0].xyz).point_object
    rows = np.flatnonzero(owners == np.bincount(owners[owners >= 0]).argmax())
    xyz[rows] += np.random.default_rng(0).uniform(-0.06, 0.06, (len(rows), 3))
    return xyz


@pytest.fixture(scope="session")
def publication(vehicle, perceiver, sweeps):
    return Protector(vehicle, perceiver)(Record.of(sweeps[0]))


@pytest.fixture(scope="session")
def write():
    """Writes records as a bag or a cloud file, and gives its path."""

    def write(path, records):
        with open_output(path) as output:
            for record in records:
                output(record)
        return path

    return write


@pytest.fixture(scope="session")
def run():
    return lambda *arguments: main(list(map(str, arguments)))


@pytest.fixture(scope="session")
def command():
    return Path(sys.executable).with_name("pointsec")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A data set of two classes that any network learns at once: rods and plates."""
    path, rng = tmp_path_factory.mktemp("shapes") / "toy_train.npz", np.random.default_rng(0)
    for split, count in (("train", 40), ("test", 4)):
        labels = np.arange(count) % 2
        sizes = np.array([(0.25, 0.25, 1), (1, 1, 0.25)])[labels, None]
        points = rng.normal(size=(count, 1024, 3))
        points = points / np.abs(points).max(2, keepdims=True) * sizes
        np.savez(
            path.with_stem(f"toy_{split}"),
            points=points,
            label=labels,
            class_names=["rod", "plate"],
        )
    return path
