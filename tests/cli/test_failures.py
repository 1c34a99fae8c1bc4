"""Interrupts, full disks and input past the limits, in real processes."""

import os
import resource
import shutil
import signal
import struct
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import zstandard

from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.staging import staged


@pytest.fixture(scope="module")
def bag(tmp_path_factory, sweeps, write):
    records = (replace(Record.of(sweeps[0]), time_ns=n) for n in range(60))
    return write(tmp_path_factory.mktemp("long") / "drive.mcap", records)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_ctrl_c_amid_the_sweeps_leaves_nothing(command, bag, keys, tmp_path):
    arguments = [command, "protect", bag, tmp_path / "out", "--keys", keys / "vehicle"]
    number = signal.SIGINT
    heed = partial(signal.signal, number, signal.SIG_DFL)  # a shell's background job ignores Ctrl-C
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        wait_for(lambda: any(p.stat().st_size > 9999 for p in tmp_path.glob("*/*/*.mcap")))
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


@pytest.fixture(scope="module")
def protected(bag, keys, run):
    assert run("protect", bag, bag.with_name("safe"), "--keys", keys / "vehicle") == 0
    return bag.with_name("safe")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_clear_data_never_outlives_its_command(command, protected, keys, tmp_path, number):
    """Neither its unfinished output nor its copy of a compressed input."""
    packed, scratch, output = tmp_path / "a.mcap.zstd", tmp_path / "scratch", tmp_path / "out"
    packed.write_bytes(zstandard.compress((protected / "safe.mcap").read_bytes(), 1))
    scratch.mkdir()
    with subprocess.Popen(
        [command, "decrypt", packed, output / "clear", "--keys", keys / "reader"],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=partial(signal.signal, signal.SIGHUP, signal.SIG_DFL),
        start_new_session=True,
    ) as process:
        wait_for(lambda: any(output.glob("*/*/*.mcap")))
        assert any(scratch.iterdir())
        os.killpg(process.pid, number)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    wait_for(lambda: not [*scratch.iterdir(), *output.iterdir()])


def test_a_rerun_removes_what_a_power_cut_left_but_not_a_running_draft(tmp_path):
    with staged(tmp_path / "out") as draft:
        draft.write_text("running")
        left = shutil.copytree(draft.parent, f"{draft.parent}x")
        with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out"):
            raise KeyboardInterrupt
        assert not Path(left).exists()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["running"]


def test_too_little_memory_is_one_line(command, bag, keys, tmp_path):
    arguments = [command, "protect", bag, tmp_path / "out", "--keys", keys / "vehicle"]
    assert "out of memory: this process is limited to 1024 MiB" in capped(arguments, AS=1 << 30)
    assert not list(tmp_path.iterdir())


def capped(arguments, **limits):
    def cap():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    done = subprocess.run(
        arguments, preexec_fn=cap, capture_output=True, text=True, check=False, timeout=120
    )
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize("name", ["out", "out.db3"])
def test_a_full_disk_leaves_nothing(command, protected, keys, tmp_path, name):
    arguments = [command, "decrypt", protected, tmp_path / name, "--keys", keys / "reader"]
    assert f"{name} was not written" in capped(arguments, FSIZE=3 << 20)
    assert not list(tmp_path.iterdir())


def bomb():
    packer = zstandard.ZstdCompressor(1).compressobj()
    return b"".join([*(packer.compress(bytes(1 << 24)) for _ in range(256)), packer.flush()])


def mcap_with_chunk(claimed, data):
    chunk = struct.pack("<QQQII4sQ", 0, 0, claimed, 0, 4, b"zstd", len(data)) + data
    return b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, len(chunk)) + chunk


PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 {}\nWIDTH {}\nDATA binary_compressed\n"
PAST_A_LIMIT = {
    "points.pcd": lambda: PCD.format(1, 1 << 31).encode() + bytes(99),
    "values.pcd": lambda: PCD.format(1 << 30, 1).encode(),
    "points.ply": lambda: (
        b"ply\nformat ascii 1.0\nelement vertex 4000000000\nproperty float x\nend_header\n1\n"
    ),
    "claims.mcap": lambda: mcap_with_chunk(1 << 40, b"x"),
    "lies.mcap": lambda: mcap_with_chunk(99, bomb()),
    "file.db3.zstd": bomb,
}


@pytest.mark.parametrize("name", [*PAST_A_LIMIT, "sparse.bin", "sparse.npy"])
def test_a_refusal_takes_little_memory_and_time(command, name, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    path = tmp_path / name
    if name in PAST_A_LIMIT:
        path.write_bytes(PAST_A_LIMIT[name]())
    else:
        np.lib.format.open_memmap(path, "w+", np.float32, (1 << 25, 4))
    assert "over the limit" in capped([command, "classify", path], DATA=1 << 30, CPU=10)


def test_a_program_that_calls_a_command_keeps_its_own_interrupts(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pointsec_ros.cli.keys.keygen", lambda _: signal.raise_signal(signal.SIGINT)
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run("keygen", tmp_path / "keys")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
