"""python tests/interfaces.py INPUT [SWEEPS]: time each command, node and Python call.

It prints the tables of docs/results.md. The long bag repeats the input for 200 sweeps, or SWEEPS.
"""

import itertools
import os
import queue
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from pointsec_ros import Perceiver, Tracker, load_model, read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.nodes.dds.listener import Listener
from pointsec_ros.nodes.dds.session import RELIABLE, message_class, ros_node, spinning
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.keyring import make_pair
from pointsec_ros.seal.keys import VehicleKeys

LONG = int(sys.argv[2]) if len(sys.argv) > 2 else 200
COMMANDS = [
    "--help",
    "protect {0}.mcap {0}.sealed --keys vehicle",
    "verify {0}.sealed --vehicle vehicle/vehicle.pub",
    "share {0}.sealed {0}.shared --keys reader --to reader/reader.pub",
    "decrypt {0}.sealed {0}.clear --keys reader",
    "decrypt {0}.sealed {0}.objects --keys reader --purified",
    "classify {0}.sealed",
    "classify {0}.sealed --totals",
    "classify {0}.mcap",
    "classify {0}.mcap --totals",
    "purify {0}.mcap {0}.purified",
    "evaluate {0}.mcap",
]
median = Stopwatch(torch.device("cpu")).median


def python_rows(clouds, protect):
    perceive, xyz = protect.perceiver, clouds[0].xyz
    odd = {
        "all points equal": np.ones_like(xyz),
        "on a line": np.outer(np.linspace(1, 20, len(xyz), dtype="f4"), np.float32([1, 0, 0])),
        "one far outlier": np.vstack([xyz, np.float32([1e30, 0, 0])]),
    }
    calls = {
        "protect": (protect, list(map(Record.of, clouds))),
        "Perceiver": (perceive, [cloud.xyz for cloud in clouds]),
        "Perceiver.purify": (perceive.purify, clouds),
        "Tracker.update": (partial(Tracker().update, stamp_ns=0), list(map(perceive, clouds))),
    }
    calls |= {
        f"protect, {n}": (protect, [Record.of(Cloud.from_xyz(Header(), p))]) for n, p in odd.items()
    }
    shapes, model = np.random.default_rng(0).normal(size=(32, 1024, 3)), load_model("modelnet40")
    calls |= {f"classify {n} shape(s)": (model.classify, [shapes[:n]]) for n in (1, 32)}
    for name, (work, inputs) in calls.items():
        yield {"call": name, "ms": median(work, inputs, 20)}


def command_rows(clouds):
    for count in (1, LONG):
        with open_output(Path(f"{count}.mcap")) as write:
            for number, cloud in zip(range(count), itertools.cycle(clouds)):
                write(Record.of(replace(cloud, header=Header(number * 10**8))))
    run = partial(subprocess.run, check=True, capture_output=True)
    for command in COMMANDS:
        short, long = (
            median(run, [[sys.executable, "-m", "pointsec_ros.cli", *command.format(n).split()]], 1)
            for n in (1, LONG)
        )
        each = (long - short) / (LONG - 1)
        yield {
            "command": command.format("IN"),
            "one sweep (s)": short / 1e3,
            "each more (ms)": round(max(each, 0), 1),
        }


def node_rows(clouds, protect):
    """The node has one thread fewer than the cores, so the pipeline is timed so too."""
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) - 1))
    records, namespace = list(map(Record.of, clouds)), f"/timing_{os.getpid()}"
    nodes = {
        "protect_node": ({"keys": "vehicle"}, topics.PROTECTED, partial(median, protect, records)),
        "purify_node": ({}, topics.PURIFIED, partial(median, protect.perceiver.purify, clouds)),
        "decrypt_node": ({"keys": "reader"}, None, None),
        "classify_node": ({}, None, None),
    }
    for name, (parameters, topic, alone) in nodes.items():
        began = time.perf_counter()
        with NodeProcess(name, namespace, parameters) as process:
            process.wait_for()
            row = {"node": name, "ready (s)": time.perf_counter() - began}
            if topic:
                row["there and back (ms)"] = round_trip(namespace, topic, records)
                row["pipeline (ms)"] = alone(50)
            began = time.perf_counter()
        yield row | {"SIGTERM (s)": time.perf_counter() - began}


def round_trip(namespace, topic, records):
    with ros_node("timing", namespace=namespace) as node:
        publisher = node.create_publisher(message_class(POINT_CLOUD), "points", RELIABLE)
        heard = queue.Queue()
        Listener(node, topic.name[1:], [topic.type], lambda _, wire: heard.put(wire))

        def send(wire):
            publisher.publish(wire)
            heard.get(timeout=10)

        with spinning(node):
            time.sleep(2)
            return median(send, [bytes(record.wire) for record in records], 50)


stay_on_host()
sweeps = list(itertools.islice(read_clouds(sys.argv[1]), 20))
with TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["ROS_HOME"] = folder
    make_pair(Path())
    protector = Protector(VehicleKeys.load("vehicle"), Perceiver())
    print(Table("Python", list(python_rows(sweeps, protector))), flush=True)
    print(Table("Commands", list(command_rows(sweeps))), flush=True)
    print(Table("Nodes", list(node_rows(sweeps, protector))))
