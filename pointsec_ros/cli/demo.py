"""`demo`: sweeps through the real nodes, a summary, and a picture."""

import itertools
import logging
import secrets
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointsec_ros.cli.common import sweep_topic
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import CLASSES, deserialise
from pointsec_ros.clouds.records import Topic
from pointsec_ros.clouds.sources import open_recording, read_clouds
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.tools.loopback import WATCHED, Trip, run_nodes
from pointsec_ros.offline.evaluation.picture import draw_sweep
from pointsec_ros.offline.simulator.drives import drive
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.protection import warm_up
from pointsec_ros.seal import topics
from pointsec_ros.seal.keyring import make_pair

_log = logging.getLogger(__name__)
_KEPT = 100  # sweeps held in memory, and played in a loop


def demo(options: Namespace) -> None:
    clouds = list(itertools.islice(_source(options), min(options.sweeps, _KEPT)))
    played = list(itertools.islice(itertools.cycle(clouds), options.sweeps))
    seed = secrets.randbelow(1 << 31)
    with TemporaryDirectory() as folder:
        keys = Path(folder)
        make_pair(keys)
        _log.info("loading the model; the first start compiles its kernels")
        # A twin of protect_node, with the same noise, tells what the vehicle itself saw.
        warm_up(twin := Perceiver(device=options.device, seed=seed))
        _log.info("starting protect_node, decrypt_node and classify_node on this host only")
        trips = run_nodes(played, keys, options.device, seed)

    errors, pictured = [], None
    for cloud, trip in zip(played, trips, strict=True):
        if topics.CLASSES not in trip.wires:
            continue
        scene = twin(cloud.coordinates())
        if len(trip.heard) == len(WATCHED):
            restored = Cloud.from_wire(trip.wires[topics.OBJECTS])
            own = np.concatenate([np.empty((0, 3)), *scene.objects])
            same_size = len(own) == len(restored)
            gaps = np.linalg.norm(own - restored.coordinates(), axis=1) if same_size else [np.inf]
            errors.append(np.max(gaps, initial=0))
            pictured = pictured or (
                cloud,
                scene,
                Cloud.from_wire(trip.wires[topics.LATENT]),
                restored,
            )
    if not pictured:
        raise PointSecError("no sweep came through the nodes")
    sound = _summarise(trips, max(errors))
    draw_sweep(options.picture, twin.model.classes, *pictured)
    print(f"picture    {options.picture}")
    if not sound:
        raise PointSecError("what came back differs from what was sent")


def _source(options: Namespace) -> Iterator[Cloud]:
    if not options.input:
        return drive(20)
    with open_recording(options.input) as recording:
        return read_clouds(options.input, sweep_topic(recording, options.topic))


def _summarise(trips: list[Trip], error: float) -> bool:
    whole = [trip for trip in trips if len(trip.heard) == len(WATCHED)]
    back = [trip for trip in trips if topics.RESTORED in trip.heard]
    exact = sum(trip.exact for trip in back)
    told, read = (
        [deserialise(CLASSES, trip.wires[topic]).labels for trip in whole]
        for topic in (topics.CLASSES, topics.LATENT_CLASSES)
    )
    agreed = sum(one == other for one, other in zip(told, read, strict=True))
    counts = Counter(itertools.chain.from_iterable(told))
    classes = ", ".join(f"{count / len(whole):.1f} {name}" for name, count in counts.most_common())
    span = back[-1].heard[topics.RESTORED] - back[0].heard[topics.RESTORED]
    rate = f"{(len(back) - 1) / span:.1f} Hz" if span else "one sweep"
    early, late = (trips[index].memory / 1e6 for index in (len(trips) // 10, -1))

    def latency(topic: Topic) -> str:
        median, worst = np.percentile([t.heard[topic] - t.sent for t in whole], [50, 99]) * 1e3
        return f"{median:.0f} ms (99th percentile {worst:.0f})"

    missing = f"{len(trips) - len(back)} lost, {len(back) - len(whole)} without classes"
    print(f"rate       {rate}; {len(trips)} sweeps sent, {missing}")
    print(f"latency    to public {latency(topics.CLASSES)}, to restored {latency(topics.RESTORED)}")
    print(f"classes    a sweep: {classes or 'none'}")
    print(f"keyless    classify_node agrees with the vehicle on {agreed} of {len(whole)} sweeps")
    print(f"restored   {exact} of {len(back)} byte for byte; objects within {error * 1e3:.2f} mm")
    print(
        f"memory     protect_node {early:.0f} MB after a tenth of the run, {late:.0f} MB at its end"
    )
    return exact == len(back) and agreed == len(whole) and error <= 0.01
