"""As much of the GPU's path as a machine without one can run, and the rest where there is one."""

import re

import numpy as np
import pytest
import torch

from pointsec_ros import Perceiver, PointSecError, load_model
from pointsec_ros.clouds.records import Record
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.compute.kernels import cuda
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import Tuning, in_buckets
from pointsec_ros.latent.objects import to_latent
from pointsec_ros.model import unpurified
from pointsec_ros.networks import layers
from pointsec_ros.offline.simulator.drives import drive
from pointsec_ros.offline.simulator.scanner import Sensor
from pointsec_ros.protection import Protector
from pointsec_ros.scene.ground import find_ground
from pointsec_ros.scene.objects import sample_batch
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_87", "sm_90"])
def test_nvrtc_compiles_every_kernel(architecture):
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(cuda.source(), "kernels.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*cuda.OPTIONS, f"--gpu-architecture={architecture}"))
    finally:
        print(nvrtc.getProgramLog(program))
    binary = nvrtc.getCUBIN(program)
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


def test_the_dense_stages_never_wait_on_the_host(monkeypatch):
    """Meta tensors have no values: reading one, or mixing in a host tensor, raises."""
    model = load_model(device="cpu").to("meta")
    monkeypatch.setattr(kernels, "_launch", lambda *_: None)
    assert find_ground(torch.empty(1000, 3, device="meta")).is_ground.shape == (1000,)
    objects = sample_batch(torch.empty(7, 200, 3, device="meta"), model.config.points)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    points, encoding = model(objects, unpurified)
    assert (
        to_latent(model.point_flow, points, encoding.codes).residuals.shape == objects.points.shape
    )


def test_a_gpus_loose_packing_gives_what_the_cpus_tight_one_does(sweeps, monkeypatch):
    tight = Perceiver(device="cpu", seed=0)(sweeps[0].xyz)
    monkeypatch.setattr(layers, "Packing", lambda distinct, size, tight: Packing(distinct, size))
    loose = Perceiver(device="cpu", seed=0)(sweeps[0].xyz)
    assert loose.labels == tight.labels
    gaps = np.abs(np.vstack(loose.objects) - np.vstack(tight.objects))
    assert np.quantile(gaps, 0.999) < 1e-3


def test_buckets_change_no_result():
    model, sizes = load_model(device="cpu"), []
    objects = sample_batch(torch.randn(37, 200, 3), model.config.points)
    inputs = objects.points, objects.distinct, objects.context

    def step(*tensors):
        sizes.append(len(tensors[0]))
        return model.encoder.step(*tensors)

    for padded, plain in zip(in_buckets(step)(*inputs), step(*inputs), strict=True):
        torch.testing.assert_close(padded, plain, atol=1e-3, rtol=0)
    assert sizes == [64, 37]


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


def test_choosing_a_device(monkeypatch, caplog):
    caplog.set_level("INFO", "pointsec_ros")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    assert "device: cpu" in caplog.text
    with pytest.raises(PointSecError, match="no NVIDIA GPU"):
        choose_device("cuda")
    with pytest.raises(PointSecError, match="must be auto, cpu"):
        choose_device("gpu")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "card")
    assert (choose_device("auto"), choose_device("cuda:1").index) == (torch.device("cuda:0"), 1)
    with pytest.raises(PointSecError, match="only 2"):
        choose_device("cuda:2")
