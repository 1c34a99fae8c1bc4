"""Each stage's time, and each peer's in the same run."""

import gc
import logging
import platform
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.clouds.records import Record
from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import TUNINGS, Tuning
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.evaluation import peers, plain_torch
from pointsec_ros.offline.evaluation.stages import perceive_by_stage, schedule_times
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell, Table
from pointsec_ros.pipeline import Perceiver, Scene
from pointsec_ros.protection import Protector
from pointsec_ros.scene.objects import sample_batch
from pointsec_ros.seal.keys import VehicleKeys, throwaway_pair

Row = dict[str, Cell]
_PEER_SECONDS = 3.0  # a slow peer repeats only as often as fits in this
_PEER_POINTS = 400_000  # beyond this DBSCAN needs many gigabytes
_VOXEL = 0.1
_SCENE_PEERS = {"Patchwork++ and DBSCAN": 0, f"the same on {_VOXEL} m voxels": _VOXEL}
_SCHEDULED = 16  # objects


def benchmark(
    inputs: Iterable[tuple[str, list[Cloud]]], device: str, repeats: int
) -> Iterator[Table]:
    keys, perceiver = throwaway_pair()[0], Perceiver(device=device)
    watch, named = Stopwatch(perceiver.model.device), dict(inputs)
    usual = named.get("64 beams") or next(iter(named.values()))
    yield _machine(perceiver)
    if not peers.installed():
        logging.getLogger(__name__).warning("not every peer is shown: install the [bench] extra")

    whole = Table("Protection, message in to messages out (ms)")
    stages = Table("Stages (ms, median / 99th percentile)")
    beside = Table("Beside the peers (ms, median; x: times as fast as the faster peer)")
    for name, clouds in named.items():
        row = _protection(watch, Protector(keys, perceiver), clouds, repeats)
        if len(clouds[0]) <= _PEER_POINTS and (
            compared := _beside_peers(watch, perceiver, clouds, repeats)
        ):
            beside.rows.append({"input": name, **compared})
            if fastest := min(
                (compared[peer] for peer in _SCENE_PEERS if peer in compared), default=0
            ):
                row |= {"fastest peer's ground and clusters": fastest, "x": fastest / row["median"]}
        whole.rows.append({"input": name, **row})
        laps = _stages(watch, Protector(keys, perceiver), clouds, repeats)
        stages.rows.append({"input": name, **laps})
    yield from (table for table in (whole, stages, beside) if table.rows)
    yield _beside_plain_torch(watch, Protector(keys, perceiver), usual[0], repeats)
    yield _schedules(watch, perceiver, usual[0], repeats)
    if perceiver.model.device.type == "cuda":
        del perceiver  # its graphs would count towards the others' memory
        yield Table(
            "Tunings (ms)", [_tuned(watch, keys, device, t, usual, repeats) for t in TUNINGS]
        )


def _machine(perceiver: Perceiver) -> Table:
    device = perceiver.model.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    row: Row = {"device": f"{device} ({name})", "threads": torch.get_num_threads()}
    row |= {"tuning": str(perceiver.start_up.tuning), "Torch": str(torch.__version__)}
    return Table("Machine", [row])


def _protection(
    watch: Stopwatch, protect: Protector, clouds: list[Cloud], repeats: int
) -> dict[str, float]:
    records, scenes = list(map(Record.of, clouds)), list(map(protect.perceiver, clouds))
    median, slow = np.percentile(watch.times(protect, records, repeats), [50, 99])
    public = sum(len(wire) for record in records for wire in protect(record).values())
    memory = watch.peak_megabytes(partial(protect, records[0]))
    attacked = [Record.of(_thrown(*pair)) for pair in zip(clouds, scenes, strict=True)]
    return {
        "points": round(np.mean(list(map(len, clouds)))),
        "objects": round(np.mean([len(scene.labels) for scene in scenes])),
        "median": float(median),
        "99th percentile": float(slow),
        "every object attacked": watch.median(protect, attacked, repeats),
        "public bytes (% of input)": 100 * public / sum(len(record.wire) for record in records),
        "memory (MB)": memory,
    }


def _thrown(cloud: Cloud, scene: Scene) -> Cloud:
    """With each point of each object thrown in a random direction, as far as an attack goes."""
    rows = np.flatnonzero(scene.point_object >= 0)
    shifts = np.random.default_rng(0).normal(size=(len(rows), 3))
    shifts *= ROAD_BUDGET / np.linalg.norm(shifts, axis=1, keepdims=True)
    return cloud.with_moved(rows, cloud.coordinates(np.float64)[rows] + shifts)


def _stages(watch: Stopwatch, protect: Protector, clouds: list[Cloud], repeats: int) -> Row:
    """One after the other. The product seals the original meanwhile, and has graphs on a GPU."""

    def by_stage(pair: tuple[Cloud, Record]) -> None:
        protect.seal(pair[1], perceive_by_stage(protect.perceiver, watch, pair[0])[1])
        watch.lap("track and seal")

    watch.times(by_stage, [(cloud, Record.of(cloud)) for cloud in clouds], repeats)
    laps = {name: times for name, times in watch.laps.items() if name not in ("idle", "whole")}
    return {n: "{:.1f} / {:.1f}".format(*np.percentile(t, [50, 99])) for n, t in laps.items()}


def _tuned(
    watch: Stopwatch,
    keys: VehicleKeys,
    device: str,
    tuning: Tuning,
    clouds: list[Cloud],
    repeats: int,
) -> Row:
    gc.collect()
    try:
        protect = Protector(keys, Perceiver(device=device, tuning=tuning))
    except PointSecError as error:
        return {"tuning": str(tuning), "fault": str(error)}
    return {"tuning": str(tuning), **_protection(watch, protect, clouds, repeats)}


def _with_intensity(cloud: Cloud) -> Floats:
    xyz, lit = cloud.coordinates(), any(field.name == "intensity" for field in cloud.fields)
    intensity = cloud.column("intensity").ravel() if lit else np.zeros(len(xyz))
    intensity = intensity / max(1, np.nanmax(intensity))
    return np.column_stack([xyz, intensity])[usable_points(xyz)]


@torch.inference_mode()
def _beside_peers(
    watch: Stopwatch, perceiver: Perceiver, clouds: list[Cloud], repeats: int
) -> dict[str, float]:
    """Those that are installed."""
    sweeps, grounds, scenes = list(map(_with_intensity, clouds)), {}, {}
    upright = [perceiver.unpack(cloud)[0] for cloud in clouds]
    patchwork = peers.Patchwork() if find_spec("pypatchworkpp") else None

    def peer_time(work: Callable[[Floats], object]) -> float:
        fitting = int(_PEER_SECONDS * 1e3 / watch.median(work, sweeps, 1))
        return watch.median(work, sweeps, min(repeats, max(len(sweeps), fitting)))

    def peer_scene(ground: peers.Patchwork, voxel: float, sweep: Floats) -> None:
        peers.dbscan(sweep[~ground(sweep), :3], voxel)

    def beside(
        name: str, ours: Callable[[Tensor], object], theirs: dict[str, float]
    ) -> dict[str, float]:
        own = watch.median(ours, upright, repeats)
        return {name: own, **theirs, f"{name} x": min(theirs.values()) / own} if theirs else {}

    if patchwork:
        grounds["Patchwork++"] = peer_time(patchwork)
    if find_spec("open3d"):
        grounds["plane fit"] = peer_time(lambda sweep: peers.plane_fit(sweep[:, :3]))
    if patchwork and find_spec("open3d"):
        for name, voxel in _SCENE_PEERS.items():
            scenes[name] = peer_time(partial(peer_scene, patchwork, voxel))
    return beside("ground", perceiver.find_ground, grounds) | beside(
        "with objects", perceiver.cut_out, scenes
    )


@torch.inference_mode()
def _beside_plain_torch(watch: Stopwatch, protect: Protector, cloud: Cloud, repeats: int) -> Table:
    model, few = protect.perceiver.model, min(repeats, 10)
    table = Table("Beside plain Torch (ms, median)")

    def compare(work: str, ours: float, plain: float) -> None:
        table.rows.append({"work": work, "PointSec": ours, "plain Torch": plain, "x": plain / ours})

    def papers_way(cloud: Cloud) -> None:
        xyz = protect.perceiver.unpack(cloud)[0]
        objects = protect.perceiver.sample(xyz, *protect.perceiver.cut_out(xyz))
        plain_torch.papers_way(model, objects)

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
    """Of the sweep's largest objects, distorted, and without their scan lines."""
    fast, objects = perceiver.model, sorted(perceiver(cloud).objects, key=len)[-_SCHEDULED:]
    table = Table(f"Purifying {len(objects)} objects (ms, median)")
    if objects:
        points = np.array([np.resize(xyz, (fast.config.points, 3)) for xyz in objects])
        points += np.random.default_rng(0).normal(0, ROAD_BUDGET / 2, points.shape)
        table.rows.append(schedule_times(watch, fast, points, min(repeats, 10)))
    return table
