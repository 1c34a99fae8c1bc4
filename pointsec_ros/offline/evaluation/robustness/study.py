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
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, Target
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.shapes import POINTS
from pointsec_ros.offline.evaluation.robustness import baselines
from pointsec_ros.offline.evaluation.robustness.effort import Effort
from pointsec_ros.offline.evaluation.robustness.helpers import AutoEncoder, Occupancy, Upsampler
from pointsec_ros.offline.victims.catalogue import Victim
from pointsec_ros.purify.schedule import Schedule
from pointsec_ros.scene.objects import in_unit_ball

CLEAN = "Clean"
_AT_ONCE_ON_A_CPU, _GPU_BYTES_A_SHAPE = 10, 1 << 28
_PGD_CONFIDENCE = 3.0  # at zero, PGD stops at half of the paper's Chamfer distance


@dataclass(frozen=True)
class Attack:
    name: str
    run: Callable[[Target], Tensor]
    settings: object = None  # with the name and budgets, all that its results depend on
    budgets: tuple[float, ...] = (SHAPE_BUDGET,)  # each object is attacked at each, in one batch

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
    run: Callable[[Tensor], Tensor]
    settings: str = ""

    @property
    def key(self) -> str:
        return self.name + self.settings


UNDEFENDED = Defence("No defence", torch.clone)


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

        def run(points: Tensor) -> Tensor:
            return torch.from_numpy(model.purify(points.cpu().numpy())).to(points)

        return Defence(
            name, run, f"{model.digest} {model.config.denoiser} {model.schedule} {self._seed}"
        )

    def attacked(self, victim: Victim, attack: Attack, count: int) -> Tensor:
        """The first `count` objects, each once for each budget."""
        if attack.name == CLEAN:
            return self.points[:count]
        points, labels = self._repeated(attack, count)
        budgets = points.new_tensor(attack.budgets).repeat(count)[: len(points), None, None]

        def compute(rows: slice) -> Tensor:
            return attack.run(Target(victim, points[rows], labels[rows], budgets[rows])).detach()

        facts = victim.digest, attack.settings, attack.budgets
        return self._in_chunks(compute, len(points), f"{victim.name}, {attack.name}", *facts)

    @torch.no_grad()
    def defended(self, defence: Defence, points: Tensor) -> Tensor:
        return torch.cat([defence.run(some) for some in points.split(self._chunk)])

    def depths(self, points: Tensor, schedule: Schedule) -> Tensor:
        model = self.model.on(schedule)
        return torch.cat([estimates(model, some)[1] for some in points.split(self._chunk)])

    def verdicts(
        self, victim: Victim, attack: Attack, defence: Defence, count: int, draw: int = 0
    ) -> Bools:
        """Whether the victim names each of `attacked` rightly."""
        points, labels = self.attacked(victim, attack, count), self._repeated(attack, count)[1]

        @torch.no_grad()
        def compute(rows: slice) -> Tensor:
            defended = defence.run(points[rows])
            # Some victims' memory grows with the square of the points, and DUP-Net adds many.
            batches = defended.chunk(max(1, defended.shape[1] // POINTS) ** 2)
            return torch.cat([victim(some).argmax(1) for some in batches]) == labels[rows]

        title = f"{victim.name}, {attack.name}, {defence.name}"
        facts = victim.digest, attack.settings, attack.budgets, defence.key, draw
        return self._in_chunks(compute, len(points), title, *facts).cpu().numpy()

    def _repeated(self, attack: Attack, count: int) -> tuple[Tensor, Tensor]:
        times = len(attack.budgets)
        points, labels = self.points[:count], self.labels[:count]
        return points.repeat_interleave(times, 0), labels.repeat_interleave(times)

    @property
    def _chunk(self) -> int:
        if self.points.is_cpu:
            return _AT_ONCE_ON_A_CPU
        return int(torch.cuda.mem_get_info(self.model.device)[1]) // _GPU_BYTES_A_SHAPE

    def _in_chunks(
        self, compute: Callable[[slice], Tensor], count: int, title: str, *facts: object
    ) -> Tensor:
        """Each file is named by its first row, and the next one begins where it ends."""

        def arrays(first: int) -> dict[str, np.ndarray]:
            torch.manual_seed(first)
            return {"values": compute(slice(first, min(first + self._chunk, count))).cpu().numpy()}

        folder, chunks, done = self._folder / _digest(title, *facts), [], 0
        with tqdm(desc=title, total=count, leave=False, delay=2) as progress:
            while done < count:
                chunks.append(remembered(folder / f"{done}.npz", partial(arrays, done))["values"])
                done += len(chunks[-1])
                progress.update(len(chunks[-1]))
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


def _digest(*facts: object) -> str:
    parts = (fact if isinstance(fact, bytes) else repr(fact).encode() for fact in facts)
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
