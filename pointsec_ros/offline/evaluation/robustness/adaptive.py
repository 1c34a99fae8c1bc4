"""Table 3 and beyond: attacks that know the defence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.model import unpurified
from pointsec_ros.offline.attacks import adaptive
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET
from pointsec_ros.offline.evaluation.intervals import share
from pointsec_ros.offline.evaluation.robustness import published
from pointsec_ros.offline.evaluation.robustness.study import UNDEFENDED, Attack, Defence, Study
from pointsec_ros.offline.evaluation.tables import Cell, Table
from pointsec_ros.offline.victims.catalogue import Victim
from pointsec_ros.purify.plane_fits import PAPER
from pointsec_ros.purify.schedule import Schedule
from pointsec_ros.scene.objects import sample_batch

BUDGETS = (0.02, 0.05, 0.08, 0.12, SHAPE_BUDGET)
_AS_PUBLISHED, _PAPER_SCHEDULE = "BPDA, as in the paper", "Paper schedule"
_CONFIDENCE = 0  # the paper's PGD rests while the class is wrong
_DRAWS = 10  # a sensor gives the attacker a new try with every sweep


@dataclass(frozen=True)
class Opponent:
    """A classifier behind a defence: how it is judged, and what an attacker knows of it."""

    name: str
    victim: Victim
    defence: Defence
    bpda: Attack


def behind_purifier(
    study: Study, victim: Victim | None, name: str = "PointSec", schedule: Schedule | None = None
) -> Opponent:
    """Without a victim it is the bundle's `classify`, which purifies by itself."""
    model, known = study.model.on(schedule or study.model.schedule), study.purifier(name, schedule)
    run = partial(adaptive.bpda, adaptive.Defended(model, victim))
    bpda = Attack.of(_AS_PUBLISHED, run, study.effort.bpda, _CONFIDENCE, against=known)
    if victim:
        return Opponent(name, victim, known, bpda)

    def classify(points: Tensor) -> Tensor:
        said = torch.from_numpy(model.classify(points.cpu().numpy())).long()
        return functional.one_hot(said, len(model.classes)).to(points)

    own = Victim(classify, "model.classify", len(model.classes), known.key)
    return Opponent(name, own, UNDEFENDED, bpda)


def opponents(study: Study, victim: Victim | None) -> list[Opponent]:
    """One classifier behind each defence: the victim, or else the bundle's encoder."""
    model = study.model

    def encode(points: Tensor) -> Tensor:
        return model.forward(sample_batch(points, model.config.points), unpurified)[1].class_scores

    def behind(defence: Defence) -> Opponent:
        run = partial(adaptive.bpda_through, defence.run)
        bpda = Attack.of(_AS_PUBLISHED, run, study.effort.bpda, _CONFIDENCE, against=defence)
        return Opponent(defence.name, bare, defence, bpda)

    bare = victim or Victim(encode, "the bundle's encoder", len(model.classes), model.digest)
    return [
        *map(behind, (UNDEFENDED, *study.baselines)),
        behind_purifier(study, victim, _PAPER_SCHEDULE, PAPER),
        behind_purifier(study, victim),
    ]


def bpda_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    quick = (each for each in opponents(study, victim) if each.name != _PAPER_SCHEDULE)
    rows = [bpda_row(study, opponent, count, (SHAPE_BUDGET,)) for opponent in quick]
    yield Table(f"{victim.name}: each defence under the paper's BPDA, {count} objects (%)", rows)


def budget_tables(study: Study, victim: Victim | None, count: int) -> Iterator[Table]:
    every = opponents(study, victim)
    rows = [bpda_row(study, opponent, count, BUDGETS) for opponent in every]
    yield Table(f"{every[0].victim.name}: BPDA at each budget, {count} objects (%)", rows)


def bpda_row(
    study: Study, opponent: Opponent, count: int, budgets: tuple[float, ...]
) -> dict[str, Cell]:
    clean, attacked = (
        study.verdicts(opponent.victim, attack, opponent.defence, count)
        for attack in (study.attacks[0], replace(opponent.bpda, budgets=budgets))
    )
    curve = zip(map(str, budgets), map(share, attacked.reshape(-1, len(budgets)).T), strict=True)
    paper = published.BPDA.get(opponent.name)
    return {"defence": opponent.name, "clean": share(clean), **dict(curve), "paper": paper}


def adaptive_tables(study: Study, victim: Victim | None, count: int, fewer: int) -> Iterator[Table]:
    """Against a victim behind the purifier, or else against the bundle's `classify`."""
    model, effort, opponent = study.model, study.effort, behind_purifier(study, victim)
    defended, victim, defence = adaptive.Defended(model, victim), opponent.victim, opponent.defence

    def aware(name: str, run: Callable[..., Tensor], *settings: float) -> Attack:
        return Attack.of(name, partial(run, defended), *settings, against=study.purifier())

    attacks = [
        (study.attacks[0], count),
        (opponent.bpda, count),
        (aware("BPDA", adaptive.bpda, effort.bpda), fewer),
        (aware("EOT", adaptive.eot, *effort.eot), fewer),
        (aware("EOT, low distortion", adaptive.low_distortion, *effort.eot), fewer),
        (aware("SPSA", adaptive.spsa, *effort.spsa), fewer),
    ]
    table, survived = Table(f"{victim.name}: attacks that know the purifier (%)"), []
    for attack, size in attacks:
        points = study.attacked(victim, attack, size)
        draws = np.array(
            [study.verdicts(victim, attack, defence, fewer, draw) for draw in range(_DRAWS)]
        )
        survived.append(draws)
        table.rows.append(
            {
                "attack": attack.name,
                "objects": len(points),
                "accuracy": share(study.verdicts(victim, attack, defence, size)),
                "paper": published.BPDA["PointSec"] if attack.name == _AS_PUBLISHED else None,
                f"right in all {_DRAWS} draws, of {draws.shape[1]}": share(draws.min(0)),
                "Chamfer, times 10^4": 1e4
                * float(squared_gaps(points, study.points[:size]).mean()),
                "mean depth": float(study.depths(points, model.schedule).float().mean()),
            }
        )
    worst = np.array(survived).min(0)
    figures = "worst for each object", worst.shape[1], share(worst[0]), None, share(worst.min(0))
    table.rows.append(dict(zip(table.rows[0], figures, strict=False)))
    yield table
