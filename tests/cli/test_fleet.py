import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import psutil
import pytest
import torch

from pointsec_ros import read_clouds
from pointsec_ros.cli.fleet import run_fleet
from pointsec_ros.clouds.records import Record, Topic

GOOD = ("a.mcap", "monday/a.mcap", "monday/b")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, sweeps, write):
    folder = tmp_path_factory.mktemp("fleet")
    for name, cloud in zip(GOOD, sweeps, strict=True):
        write(folder / name, [Record.of(cloud)])
    (folder / "bad.db3").write_text("not a bag")
    return folder


def protect(command, fleet, output, keys):
    return [command, "protect", fleet, output, "--keys", keys / "vehicle", "--seed", "0"]


def objects(run, keys, bag):
    output = bag.with_suffix(".ply")
    assert (
        run(
            "decrypt",
            bag,
            output,
            "--keys",
            keys / "reader",
            "--purified",
        )
        == 0
    )
    return next(read_clouds(output)).xyz


@pytest.fixture(scope="module")
def on_cores(command, fleet, keys, tmp_path_factory):
    """A run in which the first worker to begin an output is killed."""
    output = tmp_path_factory.mktemp("out")
    with subprocess.Popen(
        protect(command, fleet, output, keys), stderr=subprocess.PIPE, text=True
    ) as process:
        deadline = time.monotonic() + 120
        while not any(output.rglob(".unfinished*")):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        next(
            child
            for child in psutil.Process(process.pid).children()
            if "spawn_main" in str(child.cmdline())
        ).kill()
        return output, process.communicate(timeout=300)[1], process.returncode


def test_a_bad_bag_and_a_killed_worker_stop_no_others(on_cores, run, keys, sweeps, tmp_path):
    output, log, status = on_cores
    assert status == 1
    assert "bad.db3 failed: cannot read the bag" in log
    assert "1 of 4 recordings failed" in log
    assert not list(output.rglob(".unfinished*"))
    assert run("decrypt", output, tmp_path, "--keys", keys / "reader") == 0
    assert [cloud.to_wire() for cloud in read_clouds(tmp_path)] == [
        cloud.to_wire() for cloud in sweeps
    ]


def test_a_rerun_skips_finished_work(on_cores, command, fleet, keys):
    before = {path: path.stat().st_mtime_ns for path in on_cores[0].rglob("*.mcap")}
    again = subprocess.run(
        protect(command, fleet, on_cores[0], keys), capture_output=True, text=True, check=False
    )
    assert "3 of 4 recordings are done already" in again.stderr
    assert {path: path.stat().st_mtime_ns for path in on_cores[0].rglob("*.mcap")} == before


def test_nothing_in_a_folder_of_bags_is_skipped(write, run, keys, tmp_path, caplog):
    fleet, safe, vehicle = tmp_path / "fleet", tmp_path / "safe", ("--keys", keys / "vehicle")
    notes = [Record(Topic("/notes", "std_msgs/msg/String"), time, b"note") for time in range(3)]
    damaged = write(fleet / "monday/a.mcap", notes)
    damaged.write_bytes(damaged.read_bytes().replace(b"note\5", b"nose\5"))
    write(fleet / "b.mcap", notes)
    (fleet / "monday/calibration.yaml").write_text("f: 1")
    for _ in range(2):  # a rerun does not forget the damage
        caplog.clear()
        assert run("protect", fleet, safe, *vehicle) == 1
        assert ["a.mcap failed" in line for line in caplog.messages].count(True) == 1
    damaged.unlink()
    assert run("protect", fleet, safe, *vehicle) == 0
    rest = safe / "other_files.protected"
    assert run("decrypt", rest, tmp_path / "out", "--keys", keys / "reader") == 0
    assert (tmp_path / "out/monday/calibration.yaml").read_text() == "f: 1"
    (fleet / "late.txt").touch()
    assert run("protect", fleet, safe, *vehicle) == 1
    assert "changed since an earlier run" in caplog.text


def test_each_gpu_gets_one_worker(monkeypatch, tmp_path):
    """With a stand-in for the count of GPUs, as the job itself uses none."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "job.py").write_text(
        "import os\ndef note(options, source, output):\n"
        "    output.write_text(f\"{os.environ['CUDA_VISIBLE_DEVICES']} {os.getpid()}\")"
    )
    outputs = {tmp_path / f"{n}.mcap": tmp_path / f"{n}.txt" for n in range(5)}
    run_fleet("job:note", Namespace(device="auto"), outputs, None)
    workers = {output.read_text() for output in outputs.values()}
    assert sorted(worker.split()[0] for worker in workers) == ["5", "7"]


def test_two_ray_nodes_give_the_same_results(on_cores, command, fleet, keys, run, tmp_path):
    pytest.importorskip("ray")
    alone = ["unshare", "--net", "--map-root-user"]  # Ray listens on every interface it finds
    if subprocess.run([*alone, "ip", "link", "set", "lo", "up"], check=False).returncode:
        pytest.skip("needs a network namespace of its own")
    commands = [
        protect(command, fleet, tmp_path, keys),
        [command, "evaluate", fleet / "monday/b", "--out", tmp_path],
    ]
    done = subprocess.run(
        [
            *alone,
            sys.executable,
            Path(__file__).with_name("ray_cluster.py"),
            json.dumps(commands, default=str),
        ],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "1 of 4 recordings failed" in done.stderr
    assert done.stdout.splitlines()[-1] == "2 nodes, statuses [1, 0]"
    assert json.loads((tmp_path / "b.json").read_text())["Rate"][0]["sweeps"] == 1
    for name in GOOD:
        ours, theirs = (
            objects(run, keys, folder / f"{name}.protected") for folder in (on_cores[0], tmp_path)
        )
        assert abs(ours - theirs).max() < 0.002
