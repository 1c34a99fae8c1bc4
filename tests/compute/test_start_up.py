"""The choice of a device. With no GPU here, a scripted workload plays its faults and its times."""

import numpy as np
import pytest
import torch

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.compute import devices, graphs, kernels, start_up
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.compute.kernels import cuda
from pointsec_ros.compute.start_up import Workload, disagreement
from pointsec_ros.compute.tuning import PLAIN, TUNINGS, Tuning
from pointsec_ros.scene.warm_up import warm_up_sweep

GRAPHS, HALF, BOTH = TUNINGS[1:]


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "card")


@pytest.fixture
def scripted(two_gpus, monkeypatch):
    """Starts up on a GPU whose script gives each tuning's time, reading or exception."""
    monkeypatch.setattr(devices, "_probe", lambda _: None)

    def start(name, script, tuning=None):
        loads = []

        def act():
            device, tuning = loads[-1]
            outcome = 9 if device == "cpu" else script.get(tuning, 9)
            outcome = next(outcome) if hasattr(outcome, "__next__") else outcome
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        def read():
            return {"codes": outcome if isinstance(outcome := act(), np.ndarray) else np.ones(4)}

        monkeypatch.setattr(
            start_up, "_milliseconds", lambda _: script.get("times", {})[loads[-1][1]]
        )
        script.setdefault("times", dict.fromkeys(TUNINGS, 9))
        workload = Workload(lambda *load: loads.append(load), read, act)
        return start_up.start_up(name, tuning, workload), loads[-1]

    return start


def test_without_a_gpu_auto_is_the_cpu(monkeypatch, caplog):
    caplog.set_level("INFO", "pointsec_ros")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    assert "device: cpu" in caplog.text
    with pytest.raises(PointSecError, match="no NVIDIA GPU"):
        choose_device("cuda")
    with pytest.raises(PointSecError, match="must be auto, cpu"):
        choose_device("gpu")


def test_a_gpu_is_chosen_by_its_number(scripted):
    assert (choose_device("auto"), choose_device("cuda:1").index) == (torch.device("cuda:0"), 1)
    with pytest.raises(PointSecError, match="only 2"):
        choose_device("cuda:2")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a host with no GPU")
def test_a_gpu_that_is_listed_but_does_not_work_costs_no_sweep(two_gpus, sweeps, caplog):
    perceiver = Perceiver(device="auto")
    assert perceiver.model.device.type == "cpu"
    assert perceiver(sweeps[0]).labels
    assert "device: cpu (the GPU failed with" in caplog.text
    with pytest.raises(PointSecError, match="device cuda cannot be used: the GPU failed"):
        Perceiver(device="cuda")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (RuntimeError("an illegal memory access"), "failed with RuntimeError: an illegal"),
        (np.full(4, 1.2), "its codes differ from the CPU's by 20%"),
        (np.full(4, np.nan), "its codes differ"),
        (np.ones(3), "another number of codes"),
    ],
)
def test_a_gpu_that_fails_or_disagrees_is_not_used(fault, cause, scripted, caplog):
    result, loaded = scripted("auto", {PLAIN: fault})
    assert loaded == ("cpu", PLAIN)
    assert cause in result.rejection
    assert cause in caplog.text
    with pytest.raises(PointSecError, match=cause):
        scripted("cuda", {PLAIN: fault})


@pytest.mark.parametrize(
    ("times", "faults", "chosen"),
    [
        ((9, 5, 8, 4), {}, BOTH),
        ((9, 8.5, 8.8, 8.4), {}, PLAIN),
        ((9, 5, 8, 4), {HALF: np.zeros(4), BOTH: np.zeros(4)}, GRAPHS),
        ((9, 5, 7, 4), {GRAPHS: RuntimeError(), BOTH: RuntimeError()}, HALF),
    ],
)
def test_the_fastest_tuning_that_agrees_is_kept(times, faults, chosen, scripted):
    result, loaded = scripted("cuda:1", {"times": dict(zip(TUNINGS, times, strict=True)), **faults})
    assert (result.tuning, loaded) == (chosen, ("cuda:1", chosen))


def test_a_tuning_that_is_asked_for_is_the_only_one_tried(scripted):
    assert [trial.tuning for trial in scripted("cuda", {}, HALF)[0].trials] == [HALF]


def test_a_gpu_that_a_failed_trial_broke_is_given_up(scripted):
    script = {PLAIN: iter([9, RuntimeError("broken")]), GRAPHS: RuntimeError("capture")}
    assert scripted("auto", script)[1] == ("cpu", PLAIN)


@pytest.fixture
def readings(monkeypatch):
    monkeypatch.setattr(graphs, "SWEEP_SIZES", graphs.SWEEP_SIZES[:1])
    monkeypatch.setattr(graphs, "MOST_OBJECT_POINTS", 0)
    return lambda perceiver: perceiver.readings(warm_up_sweep())


def test_the_readings_pass_sound_devices(perceiver, device):
    sweep = warm_up_sweep()
    assert disagreement(perceiver.readings(sweep), Perceiver(device=device).readings(sweep)) is None


@pytest.mark.parametrize("half", [False, True])
def test_the_readings_allow_for_a_gpus_precision_with_a_margin(
    perceiver, readings, half, monkeypatch
):
    """The networks' Torch forms, which a GPU runs, against the CPU's kernels."""
    expected, twin = readings(perceiver), Perceiver(device="cpu", tuning=Tuning(half=half))
    twin.model.requires_grad_()
    monkeypatch.setattr(start_up, "TOLERANCE", start_up.TOLERANCE * (1 if half else 0.5))
    assert disagreement(expected, readings(twin)) is None


@pytest.mark.parametrize(
    "skipped",
    [
        "cell_layers",
        "blend_rings",
        "mark_columns",
        "link_level",
        "claim_points",
        "link_columns",
        "mean_chances",
        "file_view",
        "rate_lines",
        "gather_max",
    ],
)
def test_the_readings_show_a_kernel_that_does_nothing(skipped, perceiver, readings, monkeypatch):
    expected, launch = readings(perceiver), kernels.cpu.launch
    unwritten = {"gather_max": [4], "link_columns": [1, 2]}

    def faulty(name, count, *arguments):
        if name != skipped:
            launch(name, count, *arguments)
        elif name == "mark_columns":
            arguments[3].fill_(-1)
        for index in unwritten.get(name, []) if name == skipped else []:
            arguments[index].zero_()

    monkeypatch.setattr(kernels.cpu, "launch", faulty)
    assert disagreement(expected, readings(perceiver))


def test_nvrtc_names_the_line_that_it_cannot_compile(monkeypatch):
    monkeypatch.setattr(cuda, "source", lambda: "__global__ void broken() { missing(); }")
    with pytest.raises(RuntimeError, match="missing"):
        cuda.compiled("sm_87")
