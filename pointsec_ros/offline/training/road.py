"""Train a road bundle: the segmenter, the other networks on what it proposes, then the scores."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from pointsec_ros.errors import PointSecError
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import read_config
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.datasets.forms import RoadData
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator.layout import CLASSES
from pointsec_ros.offline.simulator.terrain import random_sweep
from pointsec_ros.offline.training.harvest import cut_outs, harvest, seen_otherwise
from pointsec_ros.offline.training.loop import lengthened, optimise
from pointsec_ros.offline.training.run import Run
from pointsec_ros.offline.training.segmenter.adversary import attacked
from pointsec_ros.offline.training.segmenter.calibration import calibrate
from pointsec_ros.offline.training.segmenter.lessons import Lessons, Stock
from pointsec_ros.offline.training.segmenter.loss import segmenter_loss
from pointsec_ros.offline.training.train import train

_WEDGES = 12  # in a batch
_MOST_SWEEPS = 600  # that the segmenter keeps in memory
_PACE, _TUNING_PACE, _TUNING_SHARE = 0.7, 0.35, 0.45
_SIMULATED_SWEEPS, _SIMULATED_VALIDATION = 1200, 100
_VIEWS = 6  # of each real sweep, while there are few
_ENOUGH_EXAMPLES = 100_000


def train_road(model: Model, data: RoadData, run: Run) -> None:
    if not run.segmenter_from:
        _train_segmenter(model, data, run)
    train(model, _proposals(model, data, run), run)
    held = data.sweeps(held=True) if data.root else _simulated(run.rng, _SIMULATED_VALIDATION)
    calibrate(model, run.checkpoints / "uncalibrated", held)


def _train_segmenter(model: Model, data: RoadData, run: Run) -> None:
    assert model.segmenter
    segmenter, classes, rng = model.segmenter, data.classes, run.rng
    sweeps, donors = _at_most(tqdm(data.sweeps(), "real sweeps"), rng), data.objects().examples
    labels = {e.label for e in donors}.union(*(np.unique(s.labels).tolist() for s in sweeps))
    if data.root and not labels:
        raise PointSecError(f"no labelled objects or sweeps in {data.root}: see docs/training.md")
    if classes != CLASSES and (unseen := set(range(len(classes))) - labels):
        raise PointSecError(f"nothing in {data.root} is of the class '{classes[min(unseen)]}'")
    if not sweeps and classes != CLASSES:
        model.drop_segmenter()  # ready-cut objects alone cannot teach one
        return
    wanted = {len(classes) - 1} if donors else labels
    for sweep in sweeps[:: len(sweeps) // 100 + 1]:
        donors += [example for example in harvest(sweep, rng) if example.label in wanted]
    lessons = Lessons(sweeps, donors, len(classes), rng, simulate=classes == CLASSES)
    del sweeps
    tuned = run.start_from and read_config(run.start_from).segmenter
    background = len(classes) - 1
    harmed = Stock(lambda: attacked(segmenter, lessons.draw(), background, rng), 2, 20, rng)

    def loss() -> Tensor:
        wedges = [harmed.draw(), *(lessons.draw() for _ in range(_WEDGES - 1))]
        return segmenter_loss(segmenter, wedges, background)

    optimise(
        segmenter,
        loss,
        lengthened(run.recipe.segmenter_steps, run.length * (_TUNING_SHARE if tuned else 1)),
        run.checkpoints / "segmenter.safetensors",
        _TUNING_PACE if tuned else _PACE,
    )


def _proposals(model: Model, data: RoadData, run: Run) -> DataSet:
    found, rng = data.objects(), run.rng
    for sweep in tqdm(data.sweeps(), "real proposals"):
        found.examples.extend(harvest(sweep, rng, model))
        for _ in range(_VIEWS - 1 if len(found.examples) < _ENOUGH_EXAMPLES else 0):
            found.examples.extend(harvest(seen_otherwise(sweep, rng), rng, model))
    if data.classes == CLASSES:
        count = lengthened(_SIMULATED_SWEEPS, run.length)
        for sweep in tqdm(_simulated(rng, count), "simulated proposals", count):
            found.examples.extend([*harvest(sweep, rng, model), *cut_outs(sweep, rng)])
    return found


def _simulated(rng: Generator, count: int) -> Iterator[Sweep]:
    return (random_sweep(rng) for _ in range(count))


def _at_most(sweeps: Iterable[Sweep], rng: Generator) -> list[Sweep]:
    """A reservoir sample."""
    kept = list(islice(rest := iter(sweeps), _MOST_SWEEPS))
    for seen, sweep in enumerate(rest, _MOST_SWEEPS + 1):
        if (slot := rng.integers(seen)) < _MOST_SWEEPS:
            kept[slot] = sweep
    return kept
