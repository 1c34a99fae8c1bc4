"""python tests/recordings/timings.py [SHARE]: the table of recordings in docs/results.md.

Each command is a process of its own, so the times include its start. SHARE, such as
0.1, shortens the inputs.
"""

import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointsec_ros.clouds.records import ROS1, Record, Topic
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.offline.simulator.drives import drive
from pointsec_ros.offline.simulator.scanner import SENSORS
from pointsec_ros.seal.keyring import make_pair

SHARE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
SWEEPS, FEW, MANY = (round(SHARE * count) for count in (600, 30_000, 300_000))
START = 1_700_000_000 * 10**9


def noise(sizes, encoding="cdr"):
    topic, rng = (
        Topic("/a", "acme/Blob", "uint8[] data", encoding=encoding),
        np.random.default_rng(0),
    )
    return (Record(topic, START + n * 5 * 10**6, rng.bytes(size)) for n, size in enumerate(sizes))


def sweeps(beams, count):
    clouds = list(drive(min(count, 5), SENSORS[beams]))
    for n in range(count):
        cloud = clouds[n % len(clouds)]
        yield Record.of(replace(cloud, header=replace(cloud.header, stamp_ns=START + n * 10**8)))


INPUTS = {
    "One 64-beam sweep": ("a.mcap", lambda: sweeps(64, 1)),
    f"{SWEEPS} 64-beam sweeps": ("a.mcap", lambda: sweeps(64, SWEEPS)),
    f"{SWEEPS} 16-beam sweeps": ("a.mcap", lambda: sweeps(16, SWEEPS)),
    "One 2 MB message, then 600 of 9 bytes": ("a.mcap", lambda: noise([2 * 10**6] + [9] * 600)),
    f"{FEW:,} messages of 324 bytes": ("a.mcap", lambda: noise([324] * FEW)),
    f"{MANY:,} messages of 324 bytes": ("a.mcap", lambda: noise([324] * MANY)),
    "The same in a ROS 1 bag": ("a.bag", lambda: noise([324] * MANY, ROS1)),
}


def seconds(*arguments):
    def clocks():
        return np.array(
            [time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
        )

    before, command = clocks(), [sys.executable, "-m", "pointsec_ros.cli", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return "{:.2f} s ({:.2f})".format(*clocks() - before)


def row(label, name, records, folder):
    make_pair(folder)
    clear, sealed, reader = folder / name, folder / "sealed.mcap", ("--keys", folder / "reader")
    with open_output(clear) as write:
        for record in records():
            write(record)
    window = "--to", folder / "reader/reader.pub", "--end", 10
    times = (
        seconds("protect", clear, sealed, "--keys", folder / "vehicle"),
        seconds("verify", sealed, "--vehicle", folder / "vehicle/vehicle.pub"),
        seconds("decrypt", sealed, folder / f"back{clear.suffix}", *reader),
        seconds("share", sealed, folder / "window", *reader, *window),
    )
    before, after = clear.stat().st_size, sealed.stat().st_size
    return label, f"{before / 1e6:.1f} MB", f"{after / before:.0%}", *times


if __name__ == "__main__":
    print("Wall time, with CPU time in brackets.\n")
    print("| Input | Size | Protected | `protect` | `verify` | `decrypt` | `share`, 10 s |")
    print("|---" * 7 + "|")
    for label, described in INPUTS.items():
        with TemporaryDirectory() as folder:
            print("|", " | ".join(row(label, *described, Path(folder))), "|")
