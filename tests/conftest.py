import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from pointsec_ros import Perceiver
from pointsec_ros.clouds.records import Record
from pointsec_ros.evaluation.scenes import drive
from pointsec_ros.nodes.transport import HOST_ONLY
from pointsec_ros.pipeline import Protector
from pointsec_ros.seal.keyring import make_pair
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys
from pointsec_ros.training.street.scanner import SENSORS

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
def publication(vehicle, perceiver, sweeps):
    return Protector(vehicle, perceiver)(Record.of(sweeps[0]))
