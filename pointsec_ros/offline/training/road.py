"""Train a road bundle: the segmenter, the other networks on what it proposes, then the scores."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from numpy.random import Generator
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
from pointsec_ros.offline.training.segmenter.adversary import PARTS, half_attacked
from pointsec_ros.offline.training.segmenter.calibration import calibrate
from pointsec_ros.offline.training.segmenter.lessons import lessons
from pointsec_ros.offline.training.segmenter.loss import segmenter_loss
from pointsec_ros.offline.training.train import train
from pointsec_ros.offline.training.workers import supplied, worker_count

_PACE, _TUNING_PACE, _TUNING_SHARE = 0.7, 0.35, 0.45
_SIMULATED_SWEEPS, _SIMULATED_VALIDATION = 1200, 100
_VIEWS = 6  # of each real sweep, while there are few
_ENOUGH_EXAMPLES = 100_000


def train_road(model: Model, data: RoadData, run: Run) -> None:
    _check_classes(data)
    if not run.segmenter_from:
        _train_segmenter(model, data, run)
    if not (run.encoder_from and run.denoiser_from):
        train(model, _proposals(model, data, run), run)
    if model.segmenter and (data.hold_out or not data.root):
        simulated = islice(_simulated(run.rng), _SIMULATED_VALIDATION)
        held = data.sweeps(held=True) if data.root else simulated
        calibrate(model, run.checkpoints / "uncalibrated", held)


def _check_classes(data: RoadData) -> None:
    """The simulator makes up for any of its own classes that the data lacks."""
    seen, sweeps = {example.label for example in data.objects().examples}, data.sweeps()
    needed = set() if data.classes == CLASSES else set(range(len(data.classes)))
    while (not seen or needed - seen) and (sweep := next(sweeps, None)):
        seen.update(np.unique(sweep.labels).tolist())
    if data.root and not seen:
        raise PointSecError(f"no labelled objects or sweeps in {data.root}: see docs/training.md")
    if unseen := needed - seen:
        raise PointSecError(f"nothing in {data.root} is of the class '{data.classes[min(unseen)]}'")


def _train_segmenter(model: Model, data: RoadData, run: Run) -> None:
    assert model.segmenter
    if data.classes != CLASSES and not next(data.sweeps(), None):
        model.drop_segmenter()  # ready-cut objects alone cannot teach one
        return
    segmenter, device, background = model.segmenter, model.device, len(data.classes) - 1
    source = partial(lessons, data, run.recipe.wedges // PARTS)
    parts = (part.to(device) for part in supplied(source, run.rng, worker_count(device)))
    batches = half_attacked(segmenter, parts, background)
    tuned = run.start_from and read_config(run.start_from).segmenter
    optimise(
        segmenter,
        lambda: segmenter_loss(segmenter, next(batches), background),
        lengthened(run.recipe.segmenter_steps, run.length * (_TUNING_SHARE if tuned else 1)),
        run.checkpoints / "segmenter.safetensors",
        _TUNING_PACE if tuned else _PACE,
        run.minutes,
    )


def _proposals(model: Model, data: RoadData, run: Run) -> DataSet:
    found, rng = data.objects(), run.rng
    for sweep in tqdm(data.sweeps(), "real proposals"):
        found.examples.extend(harvest(sweep, rng, model))
        for _ in range(_VIEWS - 1 if len(found.examples) < _ENOUGH_EXAMPLES else 0):
            found.examples.extend(harvest(seen_otherwise(sweep, rng), rng, model))
    if data.classes == CLASSES:
        count = lengthened(_SIMULATED_SWEEPS, run.length)
        simulated = islice(supplied(_simulated, rng, worker_count(model.device)), count)
        for sweep in tqdm(simulated, "simulated proposals", count):
            found.examples.extend([*harvest(sweep, rng, model), *cut_outs(sweep, rng)])
    return found


def _simulated(rng: Generator) -> Iterator[Sweep]:
    while True:
        yield random_sweep(rng)
