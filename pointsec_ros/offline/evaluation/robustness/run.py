"""The chosen tables for each victim, and the picture."""

from collections.abc import Collection, Iterator
from pathlib import Path

from matplotlib.figure import Figure

from pointsec_ros.offline.evaluation.robustness import adaptive, oblivious
from pointsec_ros.offline.evaluation.robustness.study import UNDEFENDED, Study
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.offline.victims.catalogue import Victim

_ABLATION_SHARE, _COSTLY_SHARE = 0.4, 0.12  # of the objects, for the tables that cost the most


def robustness_tables(
    study: Study, victims: list[Victim], wanted: Collection[str], count: int, *, own: bool
) -> Iterator[Table]:
    count = min(count, len(study.points))
    some, few = (max(1, round(count * part)) for part in (_ABLATION_SHARE, _COSTLY_SHARE))
    for victim in victims:
        parts = {
            "losses": oblivious.loss_tables(study, victim, count),
            "defences": oblivious.defence_tables(study, victim, count),
            "divergence": oblivious.divergence_tables(study, victim, count),
            "ablations": oblivious.ablation_tables(study, victim, some),
            "speed": oblivious.speed_tables(study, victim, count),
            "bpda": adaptive.bpda_tables(study, victim, few),
            "adaptive": adaptive.adaptive_tables(study, victim, some, few),
            "budgets": adaptive.budget_tables(study, victim, few),
        }
        yield from (table for name, tables in parts.items() if name in wanted for table in tables)
    if own:
        yield from adaptive.adaptive_tables(study, None, count, few)
    if own and "budgets" in wanted:
        yield from adaptive.budget_tables(study, None, few)


def draw_attacks(path: Path, study: Study, victim: Victim, shapes: int = 2) -> None:
    """Figure 3: a column for each attack, and for each shape a row before and after purifying."""
    figure = Figure((2 * len(study.attacks), 4 * shapes), layout="constrained")
    grid = figure.subplots(2 * shapes, len(study.attacks), subplot_kw={"projection": "3d"})
    for column, attack in zip(grid.T, study.attacks, strict=True):
        points = study.attacked(victim, attack, shapes)
        for first, (defence, colour) in enumerate(
            ((UNDEFENDED, "#d0452f"), (study.purifier(), "#1f77d0"))
        ):
            for axes, cloud in zip(column[first::2], study.defended(defence, points), strict=False):
                axes.scatter(*cloud.cpu().numpy().T, s=1.5, c=colour, linewidths=0)
                axes.set(xlim=(-0.6, 0.6), ylim=(-0.6, 0.6), zlim=(-0.6, 0.6), aspect="equal")
                axes.set_title(attack.name + ", purified" * first, fontsize=9)
                axes.set_axis_off()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
