"""Road users under attack in whole sweeps, with the defence and without it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pointsec_ros.arrays import Bools, Ints
from pointsec_ros.latent.recognition import background_of
from pointsec_ros.offline.attacks.kinds import DESCRIPTIONS
from pointsec_ros.offline.attacks.road import Search, Victims
from pointsec_ros.offline.attacks.sweeps import attack, road_users
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.intervals import class_mean, share
from pointsec_ros.offline.evaluation.robustness.effort import Effort
from pointsec_ros.offline.evaluation.robustness.geometry import geometry_table
from pointsec_ros.offline.evaluation.tables import Cell, Table
from pointsec_ros.pipeline import Perceiver

_SHIFTS = ("jitter", "shift", "adaptive", "lines", "rays", "smooth", "blind", "sparse")
_ON_USERS = (*_SHIFTS, "spoof", "remove", "rain")
_AIMED = (
    "adaptive",
    "lines",
    "rays",
    "smooth",
    "sparse",
    "spoof",
)  # at the pipeline that they meet
_CURVE_KINDS, _CURVE_BUDGETS = ("adaptive", "lines", "smooth"), (0.02, 0.05, ROAD_BUDGET, 0.2, 0.3)
_LEAST_POINTS, _NO_OBJECT = 20, -1


class Verdicts(NamedTuple):
    """For each point, of the object that it is in; or else, for each road user, of most points."""

    undefended: np.ndarray
    defended: np.ndarray
    flagged: Bools


@dataclass(frozen=True)
class _Street:
    """A sweep, and those of its road users that the product gets right when it is clean."""

    victims: Victims
    members: list[Ints]
    labels: Ints


def attacked_sweep_tables(
    perceiver: Perceiver, sweeps: Iterable[Sweep], effort: Effort
) -> Iterator[Table]:
    streets = _streets(perceiver, sweeps, effort.road_sweeps)
    if not streets:
        return
    yield geometry_table(perceiver, (street.victims for street in streets))
    search, labels = Search(*effort.road), np.concatenate([street.labels for street in streets])
    results = {
        kind: _survivors(perceiver, streets, kind, ROAD_BUDGET, search)
        for kind in tqdm(_ON_USERS, "attacks in sweeps", disable=None)
    }
    rows = {DESCRIPTIONS[kind]: results[kind] for kind in _ON_USERS}
    rows["the worst of all shifts, for each road user"] = _worst([results[k] for k in _SHIFTS])
    title = f"{len(labels)} road users that are right when clean, in {len(streets)} sweeps"
    yield Table(
        f"{title}: still right under attack, with shifts of {ROAD_BUDGET} m (class mean, %)",
        [{"attack": name, **_cells(verdicts, labels)} for name, verdicts in rows.items()],
    )
    worst, classes = _worst([results[kind] for kind in _SHIFTS]), perceiver.model.classes
    yield Table(
        "The worst of all shifts, by class (%)",
        [
            {"class": classes[label], "road users": int(own.sum())}
            | _cells(Verdicts(*(values[own] for values in worst)), labels[own])
            for label in np.unique(labels)
            for own in [labels == label]
        ],
    )
    yield _curve(perceiver, streets[:: effort.road_curve_stride], search)
    yield _ghosts(perceiver, streets, search)


def _streets(perceiver: Perceiver, sweeps: Iterable[Sweep], most: int) -> list[_Street]:
    """Each drive gives a sweep in turn, so that a long one does not crowd out the rest."""
    drives = defaultdict[str, list[_Street]](list)
    for sweep in sweeps:
        victims = road_users(perceiver, torch.from_numpy(sweep.xyz).to(perceiver.model.device))
        members = np.split(victims.rows.cpu().numpy(), victims.starts.cpu().numpy())[1:-1]
        right = [
            (rows, label)
            for rows, label in zip(members, victims.labels.tolist(), strict=True)
            if len(rows) >= _LEAST_POINTS and np.mean(sweep.labels[rows] == label) > 0.5
        ]
        if right:
            members, labels = map(list, zip(*right, strict=True))
            drives[sweep.scene].append(_Street(victims, members, np.array(labels)))
    # Within a drive, in steps of the golden ratio: any first few are spread over all of it.
    turns = [
        (turn, street)
        for streets in drives.values()
        for turn, index in enumerate(np.argsort(np.arange(len(streets)) * 0.618 % 1))
        for street in [streets[index]]
    ]
    return [street for _, street in sorted(turns, key=lambda pair: pair[0])[:most]]


@torch.inference_mode()
def point_verdicts(perceiver: Perceiver, xyz: Tensor) -> Verdicts:
    """Through the whole pipeline, segmentation included."""
    ground, clusters = perceiver.cut_out(xyz)
    objects, owners = perceiver.sample(xyz, ground, clusters), clusters.point_object.cpu().numpy()
    plain = perceiver.classify(objects, clusters, purify=False)
    seen = perceiver.classify(perceiver.inspect(xyz, ground, objects), clusters)
    return Verdicts(
        np.append(plain.classes.cpu().numpy(), _NO_OBJECT)[owners],
        np.append(seen.classes.cpu().numpy(), _NO_OBJECT)[owners],
        np.append(seen.tampered.cpu().numpy(), False)[owners],
    )


def _survivors(
    perceiver: Perceiver,
    streets: Sequence[_Street],
    kind: str,
    budget: float,
    search: Search,
    *,
    compare: bool = True,
) -> Verdicts:
    """For each road user: right without the defence, right with it, and right or flagged.

    To `compare` them, the pipeline without the defence meets an attack that is aimed at it.
    """
    found = []
    for street in streets:
        attacked = attack(perceiver, street.victims, kind, budget, search)
        said, left = point_verdicts(perceiver, attacked), attacked.isfinite().all(1).cpu().numpy()
        if compare and kind in _AIMED:
            theirs = attack(perceiver, street.victims, kind, budget, search, defended=False)
            said = said._replace(undefended=point_verdicts(perceiver, theirs).undefended)
        for members, label in zip(street.members, street.labels, strict=True):
            rows = members[left[members]]
            right = said.defended[rows] == label
            votes = said.undefended[rows] == label, right, right | said.flagged[rows]
            found.append([2 * vote.sum() > len(rows) for vote in votes])
    return Verdicts(*np.array(found).T)


def _worst(results: Sequence[Verdicts]) -> Verdicts:
    return Verdicts(*np.min(results, axis=0))


def _cells(verdicts: Verdicts, labels: Ints) -> dict[str, Cell]:
    names = "undefended", "defended", "right or flagged"
    return {
        name: class_mean(right.astype(float), labels)
        for name, right in zip(names, verdicts, strict=True)
    }


def _curve(perceiver: Perceiver, streets: Sequence[_Street], search: Search) -> Table:
    labels = np.concatenate([street.labels for street in streets])
    table = Table(f"The worst of three adaptive attacks by budget, {len(labels)} road users (%)")
    for budget in tqdm(_CURVE_BUDGETS, "budgets", disable=None):
        results = [
            _survivors(perceiver, streets, kind, budget, search, compare=False)
            for kind in _CURVE_KINDS
        ]
        cells = _cells(_worst(results), labels)
        del cells["undefended"]  # these attacks are not aimed at it
        table.rows.append({"budget (cm)": round(100 * budget), **cells})
    return table


def _ghosts(perceiver: Perceiver, streets: Sequence[_Street], search: Search) -> Table:
    found = []
    for street in streets:
        attacked = attack(perceiver, street.victims, "ghost", ROAD_BUDGET, search)
        if len(rows := (attacked != street.victims.xyz).any(1).nonzero()[:, 0].cpu().numpy()):
            said, nothing = (
                point_verdicts(perceiver, attacked),
                (_NO_OBJECT, background_of(perceiver.model.classes)),
            )
            plain, seen = (~np.isin(classes[rows], nothing) for classes in said[:2])
            found.append([v.mean() > 0.5 for v in (plain, seen, seen & ~said.flagged[rows])])
    names = "undefended", "defended", "and not flagged"
    shares = dict(zip(names, map(share, np.array(found).T), strict=False))
    return Table("Ghosts that are reported as road users (%)", [{"ghosts": len(found), **shares}])
