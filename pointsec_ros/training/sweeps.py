"""Labelled sweeps, from SemanticKITTI's and KITTI's own folders or from `.npz` files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.files import read_file
from pointsec_ros.errors import CloudError
from pointsec_ros.training.street.layout import CYCLIST, OTHER, PEDESTRIAN, VEHICLE
from pointsec_ros.training.street.solids import yaw_matrix

UNKNOWN = -1
_GROUND = -2

_SEMANTIC_KITTI = {
    _GROUND: [40, 44, 48, 49, 60, 72],
    VEHICLE: [10, 13, 16, 18, 20, 252, 256, 257, 258, 259],
    PEDESTRIAN: [30, 254],
    CYCLIST: [31, 32, 253, 255],
    UNKNOWN: [0, 1],
}
_SEMANTIC_IDS = {
    "pandaset": {
        _GROUND: [*range(6, 13)],
        VEHICLE: [*range(13, 18), *range(19, 24)],
        PEDESTRIAN: [30, 31],
        UNKNOWN: [1, 2, 3, 4],
    },
    "rellis3d": {_GROUND: [3, 23, 31, 33], PEDESTRIAN: [17], UNKNOWN: [0]},
}
_KITTI_TYPES = {
    "Car": VEHICLE,
    "Van": VEHICLE,
    "Truck": VEHICLE,
    "Pedestrian": PEDESTRIAN,
    "Cyclist": CYCLIST,
}
_TEST_SEQUENCES = ("06", "08")


@dataclass(frozen=True)
class Sweep:
    scene: str
    xyz: Floats
    labels: Ints  # each point's class, or UNKNOWN; the ground is OTHER
    is_ground: Bools | None  # where every point was labelled
    intensity: Floats | None = None  # 0 to 1, for the peer that uses it


def read_sweeps(root: Path, split: str) -> Iterator[Sweep]:
    for path in sorted(root.glob("sweeps/**/*.npz")):
        with np.load(path) as file:
            if file["split"] == split and ("semantic" in file or "boxes" in file):
                yield _from_npz(dict(file))
    for path in sorted(root.glob("sequences/*/labels/*.label")):
        sequence = path.parents[1].name
        if (sequence in _TEST_SEQUENCES) == (split == "test"):
            semantic = np.fromfile(path, "<u4") & 0xFFFF
            yield _from_semantic(f"semantickitti/{sequence}", *_velodyne(path), semantic)
    if split == "train":  # KITTI publishes no labels for its test split
        yield from map(_from_kitti_object, sorted(root.glob("training/label_2/*.txt")))


def _velodyne(label_path: Path) -> tuple[Floats, Floats]:
    path = label_path.parents[1] / "velodyne" / f"{label_path.stem}.bin"
    cloud = read_file(path)
    return cloud.coordinates(), cloud.column("intensity").ravel()


def _from_npz(arrays: dict[str, np.ndarray]) -> Sweep:
    scene, xyz = str(arrays["scene"]), np.ascontiguousarray(arrays["xyz"] * arrays["scale"], "f4")
    if "semantic" not in arrays:
        return Sweep(scene, xyz, _box_labels(xyz, arrays["boxes"], arrays["box_label"]), None)
    intensity = arrays.get("intensity", np.zeros(len(xyz))) / 255
    sweep = _from_semantic(scene, xyz, intensity, arrays["semantic"])
    if "boxes" in arrays:
        sweep.labels[_box_labels(xyz, arrays["boxes"], arrays["box_label"]) == CYCLIST] = CYCLIST
    return sweep


def _from_semantic(scene: str, xyz: Floats, intensity: Floats, semantic: Ints) -> Sweep:
    if len(semantic) != len(xyz):
        raise CloudError(f"a sweep of {scene} has {len(xyz)} points and {len(semantic)} labels")
    labels = np.full(len(xyz), OTHER)
    for label, ids in _SEMANTIC_IDS.get(scene.partition("/")[0], _SEMANTIC_KITTI).items():
        labels[np.isin(semantic, ids)] = label
    is_ground = labels == _GROUND
    return Sweep(scene, xyz, np.where(is_ground, OTHER, labels), is_ground, intensity)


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
    xyz = _velodyne(path)[0]
    scene = f"kitti_object/{path.stem}"
    return Sweep(scene, xyz, _box_labels(xyz, np.array(boxes), np.array(labels)), None)


def _box_labels(xyz: Floats, boxes: Floats, box_labels: Ints) -> Ints:
    """Outside the boxes nothing is known: they may cover a camera's view only."""
    labels = np.full(len(xyz), UNKNOWN)
    for box, label in zip(boxes, box_labels, strict=True):
        labels[(np.abs((xyz - box[:3]) @ yaw_matrix(box[6])) <= box[3:6] / 2 + 0.1).all(1)] = label
    return labels
