"""python tests/nodes/soak.py INPUT SECONDS [HZ [SCHEDULE]]: loop sweeps through two nodes.

Prints what was lost, the latency and each node's memory with its child's, by thirds of the run.
"""

import gc
import itertools
import os
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from pointsec_ros import read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header, deserialise
from pointsec_ros.clouds.records import POINTS, Record
from pointsec_ros.nodes.dds.listener import Listener
from pointsec_ros.nodes.dds.session import ros_node, spinning
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.dds.waiting import wait_until
from pointsec_ros.nodes.tools.player import Player
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.seal import topics
from pointsec_ros.seal.keyring import make_pair

clouds: list[Cloud] = list(itertools.islice(read_clouds(sys.argv[1]), 100))
rate = float(sys.argv[3]) if sys.argv[3:] else 10
schedule = sys.argv[4] if sys.argv[4:] else "fast"
count, period = round(float(sys.argv[2]) * rate), round(1e9 / rate)
heard = {topic: np.full(count, np.nan) for topic in (topics.CLASSES, topics.RESTORED)}


def note(topic):
    def receive(kind, wire):
        heard[topic][Header.of(deserialise(kind, wire)).stamp_ns // period] = time.perf_counter()

    return receive


stay_on_host()
with ExitStack() as stack:
    keys, namespace = Path(stack.enter_context(TemporaryDirectory())), f"/soak_{os.getpid()}"
    make_pair(keys)
    os.environ["ROS_HOME"] = str(keys)
    nodes = [
        stack.enter_context(NodeProcess(name, namespace, parameters))
        for name, parameters in (
            ("protect_node", {"keys": keys / "vehicle", "schedule": schedule}),
            ("decrypt_node", {"keys": keys / "reader"}),
        )
    ]
    node = stack.enter_context(ros_node("soak", namespace=namespace))
    for topic in heard:
        Listener(node, topic.name[1:], [topic.type], note(topic), depth=100)
    player = Player(node, {POINTS: "points"})
    stack.enter_context(spinning(node))
    for started in nodes:
        started.wait_for()
    time.sleep(3)
    families = [[p := psutil.Process(n.process.pid), *p.children()] for n in nodes]
    gc.freeze()
    stamped = (
        replace(c, header=Header(n * period)) for n, c in zip(range(count), itertools.cycle(clouds))
    )
    sent, memory = np.zeros(count), np.zeros((count, len(nodes)))
    for number, when in enumerate(player.play(map(Record.of, stamped))):
        sent[number] = when
        memory[number] = [sum(p.memory_info().rss for p in family) / 1e6 for family in families]
    wait_until(lambda: np.isfinite(heard[topics.RESTORED][-1]), 30)
    time.sleep(1)

for third in np.array_split(np.arange(count), 3):
    line = f"{len(third)} sent at {(len(third) - 1) / np.ptp(sent[third]):.1f} Hz"
    for topic, times in heard.items():
        delays = (times - sent)[third] * 1e3
        median, worst = np.nanpercentile(delays, [50, 99])
        line += f"; {topic.name}: {np.isnan(delays).sum()} lost, {median:.0f} / {worst:.0f} ms"
    print(f"{line}; {memory[third[-1]].round()} MB")
print(*sorted({line.partition("]: ")[2] for node in nodes for line in node.log}), sep="\n")
