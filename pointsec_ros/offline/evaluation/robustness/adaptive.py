"""Table 3 and beyond: attacks that know the defence."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks import adaptive
from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.evaluation.intervals import share
from pointsec_ros.offline.evaluation.robustness import published
from pointsec_ros.offline.evaluation.robustness.study import UNDEFENDED, Attack, Study
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.offline.victims.catalogue import Victim

_AS_PUBLISHED = "BPDA, as in the paper"
_DRAWS = 10  # a sensor gives the attacker a new try with every sweep


def adaptive_tables(study: Study, victim: Victim | None, count: int, fewer: int) -> Iterator[Table]:
    """Against a victim behind the purifier, or else against the bundle's `classify`."""
    model, effort, known = study.model, study.effort, study.purifier()
    defended, defence = adaptive.Defended(model, victim), known
    if victim is None:

        def classify(points: Tensor) -> Tensor:
            said = torch.from_numpy(model.classify(points.cpu().numpy())).long()
            return functional.one_hot(said, len(model.classes)).to(points)

        victim = Victim(classify, "model.classify", len(model.classes), known.key)
        defence = UNDEFENDED

    def aware(name: str, run: Callable[..., Tensor], *settings: float) -> Attack:
        return Attack.of(name, partial(run, defended), *settings, against=known)

    attacks = [
        (study.attacks[0], count),
        (aware(_AS_PUBLISHED, adaptive.bpda, effort.bpda, 0), count),
        (aware("BPDA", adaptive.bpda, effort.bpda), fewer),
        (aware("EOT", adaptive.eot, *effort.eot), fewer),
        (aware("EOT, low distortion", adaptive.low_distortion, *effort.eot), fewer),
        (aware("SPSA", adaptive.spsa, *effort.spsa), fewer),
    ]
    table, survived = Table(f"{victim.name}: attacks that know the purifier (%)"), []
    for attack, size in attacks:
        draws = np.array(
            [study.verdicts(victim, attack, defence, fewer, draw) for draw in range(_DRAWS)]
        )
        points = study.attacked(victim, attack, size)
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


def baseline_bpda_tables(study: Study, victim: Victim, count: int) -> Iterator[Table]:
    table = Table(f"{victim.name}: the baselines under BPDA, {count} objects (%)")
    for defence in study.baselines:
        run = partial(adaptive.bpda_through, partial(study.defended, defence))
        attack = Attack.of("BPDA", run, study.effort.bpda, against=defence)
        right = study.verdicts(victim, attack, defence, count)
        table.rows.append(
            {
                "defence": defence.name,
                "accuracy": share(right),
                "paper": published.BPDA[defence.name],
            }
        )
    yield table
