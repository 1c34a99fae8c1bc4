"""Interrupts, full disks and input past the limits, in real processes."""

import resource
import signal
import struct
import subprocess
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import zstandard

from pointsec_ros.clouds.records import Record


@pytest.fixture(scope="module")
def bag(tmp_path_factory, sweeps, write):
    records = (replace(Record.of(sweeps[0]), time_ns=n) for n in range(60))
    return write(tmp_path_factory.mktemp("long") / "drive.mcap", records)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(command, bag, keys, tmp_path, number):
    arguments = [command, "protect", bag, tmp_path / "out", "--keys", keys / "vehicle"]
    heed = partial(signal.signal, number, signal.SIG_DFL)  # a shell's background job ignores Ctrl-C
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while process.poll() is None and not any(
            p.stat().st_size > 9999 for p in tmp_path.glob("*/*/*.mcap")
        ):
            time.sleep(0.02)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


@pytest.fixture(scope="module")
def protected(bag, keys, run):
    assert run("protect", bag, bag.with_name("safe"), "--keys", keys / "vehicle") == 0
    return bag.with_name("safe")


def capped(arguments, **limits):
    def cap():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    done = subprocess.run(arguments, preexec_fn=cap, capture_output=True, text=True, check=False)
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
