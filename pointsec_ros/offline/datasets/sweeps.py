"""Labelled sweeps, from SemanticKITTI's and KITTI's own folders or from `.npz` files."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import cloud_files, is_cloud_file, natural_order, read_file
from pointsec_ros.clouds.records import Record, Recording
from pointsec_ros.errors import CloudError
from pointsec_ros.offline.datasets.labelling import (
    BY_SOURCE,
    SEMANTIC_KITTI,
    UNKNOWN,
    Labelling,
    own_labelling,
)
from pointsec_ros.offline.simulator.layout import CLASSES, CYCLIST, OTHER, PEDESTRIAN, VEHICLE
from pointsec_ros.offline.simulator.solids import yaw_matrix

_KITTI_TYPES = {
    "Car": VEHICLE,
    "Van": VEHICLE,
    "Truck": VEHICLE,
    "Pedestrian": PEDESTRIAN,
    "Cyclist": CYCLIST,
}


_LABELLED_RANGE = 45.0  # metres, within which boxes miss nothing
_BOX_GROWTH, _BOX_FLOOR, _BOX_DOUBT = 0.08, 0.12, 0.3  # metres


@dataclass(frozen=True)
class Sweep:
    scene: str
    xyz: Floats
    labels: Ints  # each point's class, or UNKNOWN; the ground is background
    is_ground: Bools | None  # where every point was labelled
    intensity: Floats | None = None  # 0 to 1, for the peer that uses it
    instances: Ints | None = None  # each point's individual or -1, where they are told apart
    complete: Bools | None = None  # where no road user went unlabelled, if not everywhere
    sensor: str = ""
    classes: tuple[str, ...] = CLASSES
    number: int = -1  # of its frame in the scene
    tracks: Sequence[str] = ()  # of its boxes; without them, `instances` hold from sweep to sweep


def read_sweeps(root: Path, split: str) -> Iterator[Sweep]:
    own = own_labelling(root)
    for path in sorted(root.glob("sweeps/**/*.npz")):
        with np.load(path) as file:
            if file["split"] == split and ("semantic" in file or "boxes" in file):
                yield replace(_from_npz(dict(file), own), number=_number(path))
    labelling = own or SEMANTIC_KITTI
    for path in sorted(root.glob("sequences/*/labels/*.label")):
        sequence = path.parents[1].name
        if (sequence in labelling.test) == (split == "test"):
            scene = sequence if own else f"semantickitti/{sequence}"
            yield _from_label_file(scene, _velodyne(path), path, labelling)
    if split == "train" and not own:  # KITTI publishes no labels for its test split
        yield from map(_from_kitti_object, sorted(root.glob("training/label_2/*.txt")))


class DriveLabels:
    """A drive's labels: .label files in `folder` or beside its own, or those in its .npz sweeps."""

    def __init__(self, path: Path, folder: Path | None, recording: Recording, topic: str) -> None:
        self._recording, self._topic = recording, topic
        self._clouds = path if path.is_dir() else path.parent
        beside = path.parent / "labels"
        folder = folder or (beside if path.name == "velodyne" and beside.is_dir() else None)
        self._files = sorted(folder.glob("*.label"), key=natural_order) if folder else []
        if folder and len(self._files) != (count := recording.count([topic])):
            raise CloudError(f"{folder} holds {len(self._files)} .label files for {count} sweeps")
        entries = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
        self._places = {file.name: place for place, file in enumerate(cloud_files(entries), 1)}
        self._in_sweeps = any(name.lower().endswith(".npz") for name in self._places)
        roots = folder.absolute().parents[2:3] if folder else ()
        self._labelling = next(map(own_labelling, roots), None) or SEMANTIC_KITTI

    def __iter__(self) -> Iterator[Sweep]:
        """Of every cloud that can be read."""
        if not self._files and not self._in_sweeps:
            return
        losses: list[str] = []
        for number, record in enumerate(self._recording.stored([self._topic], losses.append), 1):
            if losses and not record.file:
                raise CloudError(f"the labels cannot be paired with the sweeps: {losses[0]}")
            try:
                record.cloud().checked()
            except CloudError:
                continue
            if sweep := self.of(record, number):
                yield sweep

    def of(self, record: Record, number: int) -> Sweep | None:
        """`number` counts a bag's messages from 1. A file has its place, whatever was left out."""
        name = record.file.name if record.file else ""
        if self._files:
            file = self._files[self._places.get(name, number) - 1]
            return _from_label_file("drive", record.cloud(), file, self._labelling)
        if name.lower().endswith(".npz"):
            with np.load(path := self._clouds / name) as arrays:
                if "scene" in arrays and ("semantic" in arrays or "boxes" in arrays):
                    return replace(_from_npz(dict(arrays), None), number=_number(path))
        return None


def _number(path: Path) -> int:
    return int(digits[0]) if (digits := re.search(r"\d+$", path.stem)) else -1


def _velodyne(label_path: Path) -> Cloud:
    """The cloud file of the same name, in any format."""
    folder = label_path.parents[1] / "velodyne"
    found = [
        path for path in folder.glob(f"{glob.escape(label_path.stem)}.*") if is_cloud_file(path)
    ]
    return read_file(found[0] if found else folder / f"{label_path.stem}.bin")


def _from_label_file(scene: str, cloud: Cloud, path: Path, labelling: Labelling) -> Sweep:
    words = np.fromfile(path, "<u4")
    semantic = words & 0xFFFF
    lit = any(f.name == "intensity" for f in cloud.fields)
    if len(semantic) != len(cloud):
        raise CloudError(f"{path} has {len(semantic)} labels for {len(cloud)} points")
    intensity = cloud.column("intensity").ravel() if lit else None
    instances = _instances(semantic, words >> 16)
    sweep = Sweep(scene, cloud.coordinates(), *labelling.apply(semantic), intensity, instances)
    return replace(sweep, classes=labelling.classes, number=_number(path))


def _instances(semantic: Ints, numbers: Ints) -> Ints | None:
    """An individual is a pair of id and number, and the number 0 is none."""
    pairs = np.where(numbers > 0, semantic.astype(np.int64) << 16 | numbers, -1)
    return pairs if numbers.any() else None


def _from_npz(arrays: dict[str, np.ndarray], own: Labelling | None) -> Sweep:
    scene, xyz = str(arrays["scene"]), np.ascontiguousarray(arrays["xyz"] * arrays["scale"], "f4")
    sensor, boxed = str(arrays.get("sensor", "")), None
    if "boxes" in arrays:
        boxed = _from_boxes(scene, xyz, arrays["boxes"], arrays["box_label"])
        boxed = replace(boxed, sensor=sensor, tracks=[*map(str, arrays.get("box_track", ()))])
        if "semantic" not in arrays:
            return boxed
    if len(arrays["semantic"]) != len(xyz):
        raise CloudError(
            f"a sweep of {scene} has {len(xyz)} points and {len(arrays['semantic'])} labels"
        )
    labelling = own or BY_SOURCE.get(scene.partition("/")[0], SEMANTIC_KITTI)
    labels, is_ground = labelling.apply(arrays["semantic"])
    instances = _instances(arrays["semantic"], arrays.get("instance", np.zeros(len(xyz), int)))
    if boxed and not own:
        labels[boxed.labels == CYCLIST], instances = CYCLIST, boxed.instances
    intensity = arrays.get("intensity", np.zeros(len(xyz))) / 255
    return Sweep(
        scene, xyz, labels, is_ground, intensity, instances, None, sensor, labelling.classes
    )


def _from_kitti_object(path: Path) -> Sweep:
    lines = (path.parents[1] / "calib" / path.name).read_text().splitlines()
    calibration = {name: values.split() for name, _, values in (s.partition(":") for s in lines)}
    to_camera = np.array(calibration["R0_rect"], float).reshape(3, 3)
    to_camera = to_camera @ np.array(calibration["Tr_velo_to_cam"], float).reshape(3, 4)
    boxes, labels = [], []
    for kind, *values in map(str.split, path.read_text().strip().splitlines()):
        height, width, length, x, y, z, turn = map(float, values[7:14])
        middle = np.linalg.solve(to_camera[:, :3], (x, y - height / 2, z) - to_camera[:, 3])
        boxes.append([*middle, length, width, height, -turn - np.pi / 2])
        labels.append(_KITTI_TYPES.get(kind, UNKNOWN))
    xyz = _velodyne(path).coordinates()
    scene = f"kitti_object/{path.stem}"
    return _from_boxes(scene, xyz, np.array(boxes), np.array(labels))


def _from_boxes(scene: str, xyz: Floats, boxes: Floats, box_labels: Ints) -> Sweep:
    """Outside the boxes is background, but only where they are complete and none is close."""
    source, clearance = scene.partition("/")[0], np.full(len(xyz), np.inf, np.float32)
    instances = np.full(len(xyz), -1)
    for index, box in enumerate(boxes):
        rows = np.flatnonzero(np.abs(xyz[:, 0] - box[0]) < box[3:5].max() / 2 + 3)
        local = (xyz[rows] - box[:3]) @ yaw_matrix(box[6])
        outside = (np.abs(local) - box[3:6] / 2).max(1)
        clearance[rows] = np.minimum(clearance[rows], outside)
        inside = (outside <= _BOX_GROWTH) & (local[:, 2] > _BOX_FLOOR - box[5] / 2)
        instances[rows[inside]] = index
    complete = np.full(len(xyz), source != "sustech")
    if source.startswith("kitti_"):  # the camera's view
        complete = np.abs(xyz[:, 1]) < 0.8 * xyz[:, 0]
    elif source == "argoverse1":  # near the road
        complete = clearance < 2
    near = np.hypot(xyz[:, 0], xyz[:, 1]) < _LABELLED_RANGE
    labels = np.where(complete & near & (clearance > _BOX_DOUBT), OTHER, UNKNOWN)
    labels[instances >= 0] = box_labels[instances[instances >= 0]]
    return Sweep(scene, xyz, labels, None, None, instances, complete)
