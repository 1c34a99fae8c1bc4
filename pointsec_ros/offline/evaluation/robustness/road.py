"""Road users attacked within 10 cm a point: as cut-out objects, and inside whole sweeps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.model import Model
from pointsec_ros.offline.attacks.road import STEPS, attack_objects
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.accuracy import recognitions
from pointsec_ros.offline.evaluation.intervals import class_mean
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.offline.training.batches import ragged
from pointsec_ros.offline.training.harvest import majority_label
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.objects import sample_clusters

ATTACKS = {
    "clean": None,
    "attacked through the classifier": False,
    "and through the purifier": True,
}
_DRAWS, _AT_ONCE = 5, 256


def attacked_object_table(model: Model, data: DataSet, steps: int = STEPS) -> Table:
    right = {}
    for name, adaptive in tqdm(ATTACKS.items(), "attacks on objects"):
        seen = data if adaptive is None else _attacked(model, data, adaptive, steps)
        for purify in (False, True):
            draws = [
                np.concatenate(
                    [
                        found.classes.cpu().numpy()
                        for _, found in recognitions(model, seen, purify=purify)
                    ]
                )
                for _ in range(_DRAWS if purify else 1)
            ]
            right[name, purify] = (np.array(draws) == data.labels).mean(0)
    return _table("Test objects under attack (%)", data.classes, data.labels, right)


def _attacked(model: Model, data: DataSet, adaptive: bool, steps: int) -> DataSet:
    examples = []
    for first in range(0, len(data.examples), _AT_ONCE):
        some = data.examples[first : first + _AT_ONCE]
        xyz, starts = ragged(some, model.device)
        labels = torch.tensor([example.label for example in some], device=model.device)
        context = xyz.new_full((len(some), 3), torch.nan)
        moved = attack_objects(model, xyz, starts, context, labels, adaptive=adaptive, steps=steps)
        pieces = np.split(moved.cpu().numpy(), starts[1:-1].cpu().numpy())
        examples += [
            replace(example, xyz=piece) for example, piece in zip(some, pieces, strict=True)
        ]
    return replace(data, examples=examples)


def attacked_sweep_tables(
    perceive: Perceiver, sweeps: Iterable[Sweep], steps: int = STEPS
) -> Iterator[Table]:
    """A road user, a cluster of the clean sweep, is found if most of its points get its class."""
    right, labels = defaultdict[tuple[str, bool], list[float]](list), []
    for sweep in tqdm(sweeps, "attacks in sweeps"):
        xyz = torch.from_numpy(sweep.xyz).to(perceive.model.device)
        members = members_of(perceive.cut_out(xyz)[1])
        true = np.array([majority_label(sweep.labels[rows]) for rows in members], int)
        users = (true != UNKNOWN) & (true != len(perceive.model.classes) - 1)
        labels += true[users].tolist()
        for name, adaptive in ATTACKS.items():
            moved = (
                xyz
                if adaptive is None
                else attack_sweep(perceive, xyz, true, users, adaptive=adaptive, steps=steps)
            )
            for purify in (False, True):
                draws = [
                    point_classes(perceive, moved, purify=purify)
                    for _ in range(_DRAWS if purify else 1)
                ]
                right[name, purify] += [
                    float(np.mean([mostly(said[members[i]], true[i]) for said in draws]))
                    for i in np.flatnonzero(users)
                ]
    if labels:
        found = {key: np.array(values) for key, values in right.items()}
        yield _table(
            "Road users under attack in whole sweeps (%)",
            perceive.model.classes,
            np.array(labels),
            found,
        )


def members_of(clusters: Clusters) -> list[Ints]:
    return np.split(clusters.members.cpu().numpy(), clusters.starts.cpu().numpy())[1:-1]


def mostly(said: Ints, label: int) -> bool:
    return bool(np.mean(said == label) > 0.5)


def attack_sweep(
    perceive: Perceiver,
    xyz: Tensor,
    labels: Ints,
    chosen: Bools,
    *,
    adaptive: bool = False,
    steps: int = STEPS,
) -> Tensor:
    """The sweep with its `chosen` objects pushed away from their `labels`."""
    if not chosen.any():
        return xyz
    ground, clusters = perceive.cut_out(xyz)
    picked, counts = torch.from_numpy(chosen).to(xyz.device), clusters.starts.diff()
    rows = clusters.members[: clusters.starts[-1]][picked.repeat_interleave(counts)]
    starts = torch.nn.functional.pad(counts[picked].cumsum(0, dtype=torch.int32), (1, 0))
    context = sample_clusters(xyz, ground, clusters, perceive.model.config.points).context[picked]
    wanted, moved = torch.from_numpy(labels[chosen]).long().to(xyz.device), xyz.clone()
    moved[rows] = attack_objects(
        perceive.model, xyz[rows], starts, context, wanted, adaptive=adaptive, steps=steps
    )
    return moved


@torch.inference_mode()
def point_classes(perceive: Perceiver, xyz: Tensor, *, purify: bool) -> Ints:
    """The whole pipeline, clustering included. A point of no object is UNKNOWN."""
    _, clusters, seen = perceive.recognise(xyz, purify=purify)
    return np.append(seen.classes.cpu().numpy(), UNKNOWN)[clusters.point_object.cpu().numpy()]


def _table(
    title: str, classes: Iterable[str], labels: Ints, right: dict[tuple[str, bool], Floats]
) -> Table:
    table = Table(title)
    for (attack, purify), values in right.items():
        row: dict[str, Cell] = {"points": attack, "purified": "yes" if purify else "no"}
        for label, name in enumerate(classes):
            if (own := labels == label).any():
                row[f"{name} ({own.sum()})"] = percent(values[own].mean())
        table.rows.append(row | {"class mean": class_mean(values, labels)})
    return table
