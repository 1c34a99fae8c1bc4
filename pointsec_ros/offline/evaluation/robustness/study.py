"""Attacks and verdicts on a test split, kept in a folder so that a long run can resume."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pointsec_ros.arrays import Bools
from pointsec_ros.clouds.staging import remembered
from pointsec_ros.model import Model
from pointsec_ros.offline.attacks import counting, shifting
from pointsec_ros.offline.attacks.adaptive import estimates
from pointsec_ros.offline.attacks.target import Classifier, Target
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.evaluation.robustness import baselines
from pointsec_ros.offline.evaluation.robustness.effort import Effort
from pointsec_ros.offline.evaluation.robustness.helpers import AutoEncoder, Occupancy, Upsampler
from pointsec_ros.offline.victims.catalogue import Victim
from pointsec_ros.purify.schedule import Schedule
from pointsec_ros.scene.objects import in_unit_ball

CLEAN = "Clean"
_AT_ONCE = {"cpu": 10, "cuda": 100}
_PGD_CONFIDENCE = 3.0  # at zero, PGD stops at half of the paper's Chamfer distance


@dataclass(frozen=True)
class Attack:
    name: str
    run: Callable[[Target], Tensor]
    settings: object = None  # with the name, all that its results depend on

    @classmethod
    def of(
        cls,
        name: str,
        run: Callable[..., Tensor],
        *settings: float,
        against: "Defence | None" = None,
    ) -> "Attack":
        return cls(name, lambda target: run(target, *settings), (settings, against and against.key))


@dataclass(frozen=True)
class Defence:
    name: str
    run: Callable[[Tensor], list[Tensor]]
    settings: str = ""

    @property
    def key(self) -> str:
        return self.name + self.settings


UNDEFENDED = Defence("No defence", list)


class Study:
    """Objects come in one seeded order, so a smaller sample is the start of a larger one."""

    def __init__(
        self,
        model: Model,
        training: DataSet,
        testing: DataSet,
        effort: Effort,
        folder: Path,
        seed: int | None,
    ) -> None:
        self.model, self.effort, self._training, self._seed = model, effort, training, seed
        order = np.random.default_rng(0).permutation(len(testing.examples))
        xyz = np.array([np.resize(testing.examples[i].xyz, (POINTS, 3)) for i in order], np.float32)
        self.points = in_unit_ball(torch.from_numpy(xyz).to(model.device))
        self.labels = torch.from_numpy(testing.labels[order]).to(model.device)
        self._folder = folder / _digest(xyz.tobytes(), testing.labels.tobytes(), effort.helpers)

    @cached_property
    def attacks(self) -> list[Attack]:
        effort = self.effort
        return [
            Attack(CLEAN, lambda target: target.points),
            Attack.of("3D-Adv", shifting.adv3d, *effort.adv3d),
            Attack.of("kNN", shifting.knn, *effort.knn),
            Attack.of("PGD", shifting.pgd, effort.pgd, shifting.STRIDE, _PGD_CONFIDENCE),
            Attack(
                "AdvPC",
                lambda t: shifting.with_echo(t, self._auto_encoder, effort.advpc),
                effort.advpc,
            ),
            Attack.of("AOF", shifting.aof, effort.aof),
            Attack.of("Drop-200", counting.drop, 200, effort.drop),
            Attack.of("Add-512", counting.add, 512, *effort.add),
        ]

    @cached_property
    def baselines(self) -> list[Defence]:
        steps = self.effort.if_defense
        return [
            Defence("SRS", baselines.srs),
            Defence("SOR", baselines.sor),
            Defence("DUP-Net", lambda points: baselines.dup_net(self._upsampler, points)),
            Defence(
                "IF-Defense",
                lambda points: baselines.if_defense(self._occupancy, *steps, points),
                str(steps),
            ),
        ]

    def purifier(self, name: str = "PointSec", schedule: Schedule | None = None) -> Defence:
        model = self.model.on(schedule) if schedule else self.model

        def run(points: Tensor) -> list[Tensor]:
            return list(torch.from_numpy(model.purify(points.cpu().numpy())).to(points))

        return Defence(
            name, run, f"{model.digest} {model.config.denoiser} {model.schedule} {self._seed}"
        )

    def attacked(self, victim: Victim, attack: Attack, count: int) -> Tensor:
        def compute(rows: slice) -> Tensor:
            return attack.run(Target(victim, self.points[rows], self.labels[rows])).detach()

        if attack.name == CLEAN:
            return self.points[:count]
        return self._in_chunks(
            compute, count, f"{victim.name}, {attack.name}", victim.digest, attack.settings
        )

    def defended(self, defence: Defence, points: Tensor) -> list[Tensor]:
        with torch.no_grad():
            return [cloud for some in points.split(self._chunk) for cloud in defence.run(some)]

    def depths(self, points: Tensor, schedule: Schedule) -> Tensor:
        model = self.model.on(schedule)
        return torch.cat([estimates(model, some)[1] for some in points.split(self._chunk)])

    def verdicts(
        self, victim: Victim, attack: Attack, defence: Defence, count: int, draw: int = 0
    ) -> Bools:
        """Whether the victim names each of the first `count` objects rightly."""
        points = self.attacked(victim, attack, -(-count // self._chunk) * self._chunk)

        def compute(rows: slice) -> Tensor:
            return _classes(victim, self.defended(defence, points[rows])) == self.labels[rows]

        title = f"{victim.name}, {attack.name}, {defence.name}"
        return (
            self._in_chunks(
                compute, count, title, victim.digest, attack.settings, defence.key, draw
            )
            .cpu()
            .numpy()
        )

    @property
    def _chunk(self) -> int:
        return _AT_ONCE[self.model.device.type]

    def _in_chunks(
        self, compute: Callable[[slice], Tensor], count: int, title: str, *facts: object
    ) -> Tensor:
        def arrays(first: int) -> dict[str, np.ndarray]:
            torch.manual_seed(first)
            return {"values": compute(slice(first, first + self._chunk)).cpu().numpy()}

        folder = self._folder / _digest(title, self._chunk, *facts)
        starts = tqdm(
            range(0, min(count, len(self.points)), self._chunk), title, leave=False, delay=2
        )
        chunks = [
            remembered(folder / f"{first}.npz", partial(arrays, first))["values"]
            for first in starts
        ]
        return torch.from_numpy(np.concatenate(chunks)[:count]).to(self.model.device)

    @cached_property
    def _auto_encoder(self) -> AutoEncoder:
        return AutoEncoder.trained(
            self._training, self._folder, self.effort.helpers, self.model.device
        )

    @cached_property
    def _upsampler(self) -> Upsampler:
        return Upsampler.trained(
            self._training, self._folder, self.effort.helpers, self.model.device
        )

    @cached_property
    def _occupancy(self) -> Occupancy:
        return Occupancy.trained(
            self._training, self._folder, self.effort.helpers, self.model.device
        )


@torch.no_grad()
def _classes(classify: Classifier, clouds: list[Tensor]) -> Tensor:
    alike = len({len(cloud) for cloud in clouds}) == 1
    batches = [torch.stack(clouds)] if alike else [cloud[None] for cloud in clouds]
    return torch.cat([classify(batch).argmax(1) for batch in batches])


def _digest(*facts: object) -> str:
    parts = (fact if isinstance(fact, bytes) else repr(fact).encode() for fact in facts)
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
