"""As much of the GPU's path as a machine without one can run, and the rest where there is one."""

import locale
import re

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from pointsec_ros import Perceiver
from pointsec_ros.clouds.records import Record
from pointsec_ros.compute import graphs, kernels
from pointsec_ros.compute.kernels import cuda
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import Tuning
from pointsec_ros.networks import layers
from pointsec_ros.offline.simulator.drives import drive
from pointsec_ros.offline.simulator.scanner import Sensor
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_87", "sm_90"])
def test_nvrtc_compiles_every_kernel(architecture):
    encoding = locale.getpreferredencoding(False)
    binary = cuda.compiled(architecture)
    assert locale.getpreferredencoding(False) == encoding
    names = re.findall(r"__global__ void (\w+)", cuda.source())
    assert len(names) == len(set(names)) > 10
    assert all(name.encode() in binary for name in names)


def test_the_cuda_source_gives_the_scene_that_the_cpu_gives(request):
    cloud = next(drive(1, Sensor(16, 500, -15, 5)))
    on_cpu, twin = Perceiver(device="cpu", seed=1)(cloud.xyz), Perceiver(device="cpu", seed=1)
    request.getfixturevalue("emulated")
    emulated = twin(cloud.xyz)
    assert emulated.labels == on_cpu.labels != []
    np.testing.assert_array_equal(emulated.is_ground, on_cpu.is_ground)
    np.testing.assert_array_equal(emulated.point_object, on_cpu.point_object)
    np.testing.assert_allclose(np.vstack(emulated.objects), np.vstack(on_cpu.objects), atol=1e-3)


class NoHostData(TorchFunctionMode):
    """A graph would replay a copy from memory that the host has long since given up."""

    def __torch_function__(self, function, _types, arguments=(), options=None):
        assert function.__name__ not in ("tensor", "new_tensor", "as_tensor", "from_numpy")
        if function.__name__ in ("__getitem__", "__setitem__"):
            index = arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]]
            assert not any(isinstance(part, list) for part in index)
            assert all(part.dtype != torch.bool for part in index if torch.is_tensor(part))
        return function(*arguments, **options or {})


@torch.inference_mode()
def test_what_is_graphed_never_waits_on_the_host(monkeypatch):
    """Meta tensors have no values: reading one, or mixing in a host tensor, raises."""
    perceiver, captured = Perceiver(device="cpu"), []
    perceiver.model.to("meta")

    def capture(step, *_):
        with NoHostData():
            captured.append(step())

    monkeypatch.setattr(kernels, "on_gpu", lambda _: True)
    monkeypatch.setattr(cuda, "launch", lambda _name, *arguments: cuda.by_value(*arguments))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(graphs, "capture", capture)
    monkeypatch.setattr(graphs, "SWEEP_SIZES", graphs.SWEEP_SIZES[:1])
    monkeypatch.setattr(graphs, "MOST_OBJECT_POINTS", graphs.FEWEST_OBJECTS * 128)
    perceiver.capture_graphs()
    perceiver.model.capture_graphs()
    assert len(captured) == 4


def test_a_gpus_loose_packing_gives_what_the_cpus_tight_one_does(sweeps, monkeypatch):
    tight = Perceiver(device="cpu", seed=0)(sweeps[0].xyz)
    monkeypatch.setattr(layers, "Packing", lambda distinct, size, tight: Packing(distinct, size))
    loose = Perceiver(device="cpu", seed=0)(sweeps[0].xyz)
    assert loose.labels == tight.labels
    gaps = np.abs(np.vstack(loose.objects) - np.vstack(tight.objects))
    assert np.quantile(gaps, 0.999) < 1e-3


@pytest.mark.parametrize("reader_device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("tuning", [Tuning(), Tuning(half=True), Tuning(graphs=True)], ids=str)
def test_what_one_device_protects_another_restores(
    device, reader_device, tuning, vehicle, reader, sweeps
):
    protect, twin = (
        Protector(vehicle, Perceiver(device=device, seed=3, tuning=tuning)) for _ in "ab"
    )
    for cloud in sweeps:
        message = Restoration(reader, protect(Record.of(cloud))[topics.PROTECTED])
        assert bytes(message.original().wire) == bytes(cloud.to_wire())
        own = np.vstack(twin.perceiver(cloud.xyz).objects)
        np.testing.assert_allclose(
            message.objects(torch.device(reader_device)).xyz, own, atol=0.002
        )


@needs_gpu
def test_a_gpu_finds_the_scene_that_the_cpu_finds(perceiver, sweeps):
    on_gpu, on_cpu = Perceiver(device="cuda")(sweeps[0].xyz), perceiver(sweeps[0].xyz)
    assert (on_gpu.is_ground == on_cpu.is_ground).mean() > 0.999
    assert abs(len(on_gpu.labels) - len(on_cpu.labels)) <= 2


def test_running_out_of_gpu_memory_costs_one_sweep(vehicle, perceiver, sweeps, monkeypatch):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    protect, record = Protector(vehicle, perceiver), Record.of(sweeps[0])
    with monkeypatch.context() as patch:
        patch.setattr(perceiver.model, "recognise", exhausted)
        complaints = []
        assert list(protect(record, complaints.append)) == [topics.PROTECTED]
    assert "out of GPU memory" in str(complaints[0])
    assert topics.CLASSES in protect(record)
