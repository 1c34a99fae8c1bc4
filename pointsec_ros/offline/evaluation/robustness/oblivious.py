"""Tables 1, 2, 4 and 5 and Figure 4: attacks that know the classifier and not the defence."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.spatial.distance import jensenshannon
from torch import Tensor

from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.evaluation.intervals import difference, share
from pointsec_ros.offline.evaluation.robustness import published
from pointsec_ros.offline.evaluation.robustness.study import CLEAN, UNDEFENDED, Attack, Study
from pointsec_ros.offline.evaluation.stages import schedule_times
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.offline.victims.catalogue import Victim
from pointsec_ros.purify.plane_fits import PAPER, PlaneFitSchedule
from pointsec_ros.purify.probe import ProbeSchedule
from pointsec_ros.purify.schedule import Schedule

_GRID, _TIMED = 28, 32
_ABLATED = (CLEAN, "PGD", "AOF")


def loss_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    """Clean accuracy is over the whole split."""
    classes, purifier = victim.classes, study.purifier()
    strength = Table(f"{victim.name}: the attacks, undefended (Chamfer distances times 10^4)")
    losses = Table(
        f"{victim.name}: behind the purifier (%), and points lost from undefended clean accuracy"
    )
    theirs = published.VICTIMS.get(victim.name, {}) if classes == 40 else {}
    for attack in study.attacks:
        size = len(study.points) if attack.name == CLEAN else min(count, len(study.points))
        points, clean = study.attacked(victim, attack, size), study.points[:size]
        strength.rows.append(
            {
                "attack": attack.name,
                "objects": size,
                "accuracy": share(study.verdicts(victim, attack, UNDEFENDED, size)),
                "paper": published.DEFENCES.get(classes, {})
                .get(UNDEFENDED.name, {})
                .get(attack.name),
                "Chamfer, to clean": 1e4 * float(squared_gaps(points, clean).mean()),
                "from clean": 1e4 * float(squared_gaps(clean, points).mean()),
                "paper's": published.CHAMFER.get(attack.name) if classes == 40 else None,
            }
        )
        right, figure = study.verdicts(victim, attack, purifier, size), theirs.get(attack.name)
        losses.rows.append(
            {
                "attack": attack.name,
                "objects": size,
                "accuracy": share(right),
                "paper": figure
                or published.DEFENCES.get(classes, {}).get(purifier.name, {}).get(attack.name),
                "lost": difference(
                    study.verdicts(victim, study.attacks[0], UNDEFENDED, size), right
                ),
                "paper's": figure and round(published.UNDEFENDED[victim.name] - figure, 1),
            }
        )
    yield from (strength, losses)


def defence_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    table = Table(
        f"{victim.name}: defences by attacks, {count} objects (%; the paper's CurveNet in brackets)"
    )
    for defence in (
        UNDEFENDED,
        *study.baselines,
        study.purifier("Fixed depth", _fixed(1, max(DEPTHS))),
        study.purifier(),
    ):
        theirs = published.DEFENCES.get(victim.classes, {}).get(defence.name, {})
        row: dict[str, Cell] = {"defence": defence.name}
        for attack in study.attacks:
            beside = f" ({theirs[attack.name]})" if attack.name in theirs else ""
            row[attack.name] = share(study.verdicts(victim, attack, defence, count)) + beside
        table.rows.append(row)
    yield table


def divergence_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    table = Table(
        f"{victim.name}: Jensen-Shannon divergence times 10^4, {count} objects (and the paper's)"
    )
    clean = _occupied(study.points[:count])
    for defence in (UNDEFENDED, study.baselines[-1], study.purifier()):
        row: dict[str, Cell] = {"defence": defence.name}
        for attack in study.attacks[1:6]:
            found = _occupied(study.defended(defence, study.attacked(victim, attack, count)))
            theirs = published.DIVERGENCE.get(defence.name, {}).get(attack.name)
            row[attack.name] = f"{1e4 * jensenshannon(clean, found, 2) ** 2:.1f}" + (
                f" ({theirs})" if theirs else ""
            )
        table.rows.append(row)
    yield table


def _occupied(clouds: Tensor) -> np.ndarray:
    points = clouds.flatten(0, 1).clamp(-1, 1).cpu().numpy()
    return np.histogramdd(points, _GRID, [(-1, 1)] * 3)[0].ravel()


def ablation_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    default, attacks = study.model.schedule, _ablated(study)
    schedules = {"default": default}
    for choice in study.model.config.denoiser.depth_schedules:
        schedules[f"probe, then always {choice.depths}"] = ProbeSchedule((choice,))
    schedules |= {f"2 rounds at depth {d}": _fixed(2, d) for d in (1, *DEPTHS)}
    schedules |= {f"{n} round(s) by plane fits": PlaneFitSchedule(n, 1, DEPTHS) for n in (1, 2, 4)}
    table = Table(f"{victim.name}: depth, adaptivity and rounds, {count} objects (%)")
    for name, schedule in (schedules | {"paper schedule": PAPER}).items():
        defence = study.purifier(schedule=schedule)
        verdicts = {
            attack.name: share(study.verdicts(victim, attack, defence, count)) for attack in attacks
        }
        table.rows.append({"schedule": name, **verdicts})
    yield table
    table = Table(f"{victim.name}: the depths chosen (% of {count} objects)")
    for name, schedule in {"default": default, "paper": PAPER}.items():
        chosen = {
            attack.name: study.depths(study.attacked(victim, attack, count), schedule)
            for attack in study.attacks
        }
        for depth in torch.cat([*chosen.values()]).unique().tolist():
            shares = {key: percent(int((d == depth).sum()), len(d)) for key, d in chosen.items()}
            table.rows.append({"schedule": name, "depth": depth, **shares})
    yield table


def speed_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    """The default takes longer over what looks attacked."""
    watch, count = Stopwatch(study.model.device), min(count, _TIMED)
    table = Table(f"{victim.name}: purifying {count} objects (ms)")
    for attack in _ablated(study):
        points = study.attacked(victim, attack, count).cpu().numpy()
        table.rows.append({"attack": attack.name, **schedule_times(watch, study.model, points, 5)})
    yield table


def _ablated(study: Study) -> list[Attack]:
    return [attack for attack in study.attacks if attack.name in _ABLATED]


def _fixed(rounds: int, depth: int) -> Schedule:
    return PlaneFitSchedule(rounds, 1, (depth,) * len(DEPTHS))
