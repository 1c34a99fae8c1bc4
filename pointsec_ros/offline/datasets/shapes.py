"""ModelNet, ShapeNet part and ScanObjectNN, in the forms that their makers publish."""

import json
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.datasets.examples import DataSet, Example, fold

POINTS = 1024
_SCAN_CLASSES = (
    "bag bin box cabinet chair desk display door shelf table bed pillow sink sofa toilet"
)
_PARTS = {
    "airplane": 4, "bag": 2, "cap": 2, "car": 4, "chair": 4, "earphone": 3, "guitar": 3, "knife": 2,
    "lamp": 4, "laptop": 2, "motorbike": 6, "mug": 2, "pistol": 3, "rocket": 3, "skateboard": 3,
    "table": 3,
}  # fmt: skip


def read_published(root: Path, split: str) -> DataSet:
    rng = np.random.default_rng(0)
    if (root / "synsetoffset2category.txt").exists():
        return _shapenet_part(root, split, rng)
    if meshes := sorted(root.glob(f"*/{split}/*.off")):
        return _modelnet(meshes, rng)
    if scans := sorted(root.glob(f"{'training' if split == 'train' else split}_objectdataset*.h5")):
        return _scanobjectnn(scans[0], rng)
    raise PointSecError(f"no data set that PointSec knows in {root}: see docs/training.md")


def _example(
    index: int, xyz: Floats, label: int, rng: Generator, parts: Ints | None = None
) -> Example:
    kept = rng.permutation(len(xyz))[:POINTS]
    return Example(
        xyz[kept].astype(np.float32),
        label,
        fold(index),
        parts=None if parts is None else parts[kept],
    )


def _modelnet(meshes: list[Path], rng: Generator) -> DataSet:
    classes = sorted({path.parents[1].name for path in meshes})
    examples = [
        _example(index, sample_mesh(path, rng), classes.index(path.parents[1].name), rng)
        for index, path in enumerate(tqdm(meshes, "meshes", disable=None))
    ]
    return DataSet(tuple(classes), examples)


def sample_mesh(path: Path, rng: Generator) -> Floats:
    """Points spread evenly at random over an OFF file's triangles."""
    try:
        # Some of ModelNet's files run the counts on from the word OFF.
        numbers = np.array(path.read_text().removeprefix("OFF").split(), float)
        vertices, faces = numbers[:2].astype(int)
        corners = numbers[3 : 3 + 3 * vertices].reshape(-1, 3)
        triangles = corners[numbers[3 + 3 * vertices :].reshape(faces, 4)[:, 1:].astype(int)]
    except (ValueError, IndexError) as error:
        raise PointSecError(f"{path} is not an OFF mesh of triangles") from error
    sides = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    picked = triangles[rng.choice(faces, POINTS, p=areas / areas.sum())]
    points: Floats = (rng.dirichlet((1, 1, 1), POINTS)[..., None] * picked).sum(1)
    return points


def _shapenet_part(root: Path, split: str, rng: Generator) -> DataSet:
    lines = (root / "synsetoffset2category.txt").read_text().strip().splitlines()
    names = {synset: name.lower() for name, synset in map(str.split, lines)}
    classes = tuple(_PARTS)
    owners = tuple(label for label, count in enumerate(_PARTS.values()) for _ in range(count))
    listed = json.loads((root / f"train_test_split/shuffled_{split}_file_list.json").read_text())
    examples = []
    for index, entry in enumerate(tqdm(listed, "shapes", disable=None)):
        _, synset, name = entry.split("/")
        label = classes.index(names[synset])
        xyz = np.loadtxt(root / synset / "points" / f"{name}.pts")
        parts = np.loadtxt(root / synset / "points_label" / f"{name}.seg", int)
        examples.append(_example(index, xyz, label, rng, parts - 1 + owners.index(label)))
    return DataSet(classes, examples, owners)


def _scanobjectnn(path: Path, rng: Generator) -> DataSet:
    import h5py

    with h5py.File(path) as file:
        upright = file["data"][:][..., [0, 2, 1]]  # its y is up
        scans = zip(upright, file["label"][:].ravel(), strict=True)
    examples = [_example(index, xyz, int(label), rng) for index, (xyz, label) in enumerate(scans)]
    return DataSet(tuple(_SCAN_CLASSES.split()), examples)
