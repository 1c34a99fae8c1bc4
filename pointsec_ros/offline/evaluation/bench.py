"""Each stage's time, and each peer's in the same run."""

import logging
import platform
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import torch

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.clouds.records import Record
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import upload
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import Tuning
from pointsec_ros.offline.evaluation import peers, plain_torch
from pointsec_ros.offline.evaluation.stages import perceive_by_stage, schedule_times
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell, Table, spread
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.protection import Protector
from pointsec_ros.scene.clusters import find_clusters
from pointsec_ros.scene.ground import find_ground
from pointsec_ros.scene.objects import sample_batch, sample_clusters
from pointsec_ros.seal.keys import throwaway_pair

Row = dict[str, Cell]
_PEER_SECONDS = 3.0  # a slow peer repeats only as often as fits in this
_PEER_POINTS = 400_000  # beyond this DBSCAN needs many gigabytes
_VOXEL = 0.1
_SCHEDULED = 16  # objects


def benchmark(
    inputs: Iterable[tuple[str, list[Cloud]]], device: str, repeats: int
) -> Iterator[Table]:
    keys = throwaway_pair()[0]
    perceiver = Perceiver(device=device)
    watch, named = Stopwatch(perceiver.model.device), dict(inputs)
    usual = named.get("64 beams") or next(iter(named.values()))
    yield _machine(perceiver.model.device)

    whole = Table("Protection, message in to messages out (ms)")
    stages = Table("Stages (ms, median / 99th percentile)")
    for name, clouds in named.items():
        protect, records = Protector(keys, perceiver), list(map(Record.of, clouds))
        objects = np.mean([len(perceiver(cloud.xyz).labels) for cloud in clouds])
        row: Row = {"input": name, "points": round(np.mean(list(map(len, clouds))))}
        row |= {"objects": round(objects), **spread(watch.times(protect, records, repeats))}
        whole.rows.append(row | {"memory (MB)": watch.peak_megabytes(partial(protect, records[0]))})
        stages.rows.append({"input": name, **_stages(watch, perceiver, clouds, repeats)})
    yield from (whole, stages)

    if peers.installed():
        small = {name: clouds for name, clouds in named.items() if len(clouds[0]) <= _PEER_POINTS}
        rows = [
            {"input": n, **_beside_peers(watch, Protector(keys, perceiver), c, repeats)}
            for n, c in small.items()
        ]
        yield Table("Beside the peers (ms, median; x: times as fast)", rows)
    else:
        logging.getLogger(__name__).warning("the peers are left out: install the [bench] extra")
    yield _beside_plain_torch(watch, Protector(keys, perceiver), usual[0], repeats)
    yield _schedules(watch, perceiver, usual[0], repeats)

    if perceiver.model.device.type == "cuda":
        tunings = Table("Tunings (ms)")
        for tuning in (Tuning(graphs, half) for graphs in (False, True) for half in (False, True)):
            protect = Protector(keys, Perceiver(device=device, tuning=tuning))
            times = watch.times(protect, list(map(Record.of, usual)), repeats)
            memory = watch.peak_megabytes(partial(protect, Record.of(usual[0])))
            tunings.rows.append({"tuning": str(tuning), **spread(times), "memory (MB)": memory})
        yield tunings


def _machine(device: torch.device) -> Table:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    row: Row = {"device": f"{device} ({name})", "threads": torch.get_num_threads()}
    return Table("Machine", [row | {"Torch": str(torch.__version__)}])


def _stages(watch: Stopwatch, perceiver: Perceiver, clouds: list[Cloud], repeats: int) -> Row:
    """Apart from the whole, because on a GPU each lap is a wait that the product does not make."""
    watch.times(partial(perceive_by_stage, perceiver, watch), clouds, repeats)
    laps = {name: times for name, times in watch.laps.items() if name not in ("idle", "whole")}
    return {n: "{:.1f} / {:.1f}".format(*np.percentile(t, [50, 99])) for n, t in laps.items()}


def _with_intensity(cloud: Cloud) -> Floats:
    xyz, lit = cloud.coordinates(), any(field.name == "intensity" for field in cloud.fields)
    intensity = cloud.column("intensity").ravel() if lit else np.zeros(len(xyz))
    intensity = intensity / max(1, np.nanmax(intensity))
    return np.column_stack([xyz, intensity])[usable_points(xyz)]


@torch.inference_mode()
def _beside_peers(watch: Stopwatch, protect: Protector, clouds: list[Cloud], repeats: int) -> Row:
    device, sweeps = protect.perceiver.model.device, list(map(_with_intensity, clouds))
    patchwork = peers.Patchwork()

    def scene(cloud: Cloud) -> None:
        xyz = upload(cloud.xyz, device)
        find_clusters(xyz, find_ground(xyz))

    def peer_scene(voxel: float, sweep: Floats) -> None:
        peers.dbscan(sweep[~patchwork(sweep), :3], voxel)

    def peer_time(work: Callable[[Floats], object]) -> float:
        fitting = int(_PEER_SECONDS * 1e3 / watch.median(work, sweeps, 1))
        return watch.median(work, sweeps, min(repeats, max(len(sweeps), fitting)))

    ground = watch.median(lambda cloud: find_ground(upload(cloud.xyz, device)), clouds, repeats)
    both = watch.median(scene, clouds, repeats)
    whole = watch.median(protect, list(map(Record.of, clouds)), repeats)
    peer_ground = peer_time(patchwork)
    plane = peer_time(lambda sweep: peers.plane_fit(sweep[:, :3]))
    full, thinned = (peer_time(partial(peer_scene, voxel)) for voxel in (0, _VOXEL))
    return {
        "ground": ground,
        "Patchwork++": peer_ground,
        "plane fit": plane,
        "ground x": min(peer_ground, plane) / ground,
        "with clusters": both,
        "Patchwork++ and DBSCAN": full,
        f"the same on {_VOXEL} m voxels": thinned,
        "with clusters x": min(full, thinned) / both,
        "whole protection x": min(full, thinned) / whole,
    }


@torch.inference_mode()
def _beside_plain_torch(watch: Stopwatch, protect: Protector, cloud: Cloud, repeats: int) -> Table:
    model, few = protect.perceiver.model, min(repeats, 10)
    table = Table("Beside plain Torch (ms, median)")

    def compare(work: str, ours: float, plain: float) -> None:
        table.rows.append({"work": work, "PointSec": ours, "plain Torch": plain, "x": plain / ours})

    def papers_way(cloud: Cloud) -> None:
        xyz = protect.perceiver.unpack(cloud)[0]
        clusters = find_clusters(xyz, ground := find_ground(xyz))
        plain_torch.papers_way(model, sample_clusters(xyz, ground, clusters, model.config.points))

    ours = watch.median(protect, [Record.of(cloud)], repeats)
    compare("a sweep, against the papers' way", ours, watch.median(papers_way, [cloud], 1))
    for count, size in ((128, 128), (32, 1024)):
        points = torch.randn(count, size, 3, device=model.device)
        both = (points.flatten(0, 1), Packing.whole(points)) * 2
        searches = (kernels.neighbours, plain_torch.neighbours)
        times = (watch.median(partial(search, *both), [16], few) for search in searches)
        compare(f"16 neighbours, {count} x {size} points", *times)
    for count, size in ((128, 512), (32, 2048)):
        points = torch.randn(count, size, 3, device=model.device)
        samplers = (sample_batch, plain_torch.farthest_points)
        times = (watch.median(partial(sample, points), [size // 4], few) for sample in samplers)
        compare(f"{size // 4} farthest points, {count} x {size} points", *times)
    return table


def _schedules(watch: Stopwatch, perceiver: Perceiver, cloud: Cloud, repeats: int) -> Table:
    """Of the sweep's largest objects."""
    fast, objects = perceiver.model, sorted(perceiver(cloud).objects, key=len)[-_SCHEDULED:]
    table = Table(f"Purifying {len(objects)} objects (ms, median)")
    if objects:
        points = np.array([np.resize(xyz, (fast.config.points, 3)) for xyz in objects])
        points += np.random.default_rng(0).normal(0, 0.02, points.shape)  # so that all differ
        table.rows.append(schedule_times(watch, fast, points, min(repeats, 10)))
    return table
