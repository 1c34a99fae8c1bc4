"""`evaluate` on the test split of a data set."""

from argparse import Namespace
from collections.abc import Iterator

import torch

from pointsec_ros.cli.common import perceiver
from pointsec_ros.errors import PointSecError
from pointsec_ros.model import load_model
from pointsec_ros.networks.bundle import SHIPPED, read_config, shipped_bundles
from pointsec_ros.offline.datasets.forms import is_road_set, road_classes, road_objects, shape_set
from pointsec_ros.offline.datasets.sweeps import read_sweeps
from pointsec_ros.offline.evaluation.accuracy import object_table
from pointsec_ros.offline.evaluation.neighbours import neighbour_tables
from pointsec_ros.offline.evaluation.paper.run import paper_tables
from pointsec_ros.offline.evaluation.road import sweep_tables
from pointsec_ros.offline.evaluation.robustness.effort import EFFORTS
from pointsec_ros.offline.evaluation.robustness.road import (
    attacked_sweep_tables,
)
from pointsec_ros.offline.evaluation.robustness.run import draw_attacks, robustness_tables
from pointsec_ros.offline.evaluation.robustness.study import Study
from pointsec_ros.offline.evaluation.rough_roads import RoughRoads
from pointsec_ros.offline.evaluation.tables import Table, report
from pointsec_ros.offline.evaluation.tracking import TrackingScores
from pointsec_ros.offline.victims.catalogue import load_victim

_OTHER_CLASSES = "the model was trained on other classes: 'pointsec train' one on this set"


def evaluate_data_set(options: Namespace) -> None:
    report((_road_tables if is_road_set(options.data) else _shape_tables)(options), options.json)


def _road_tables(options: Namespace) -> Iterator[Table]:
    if options.victim:
        raise PointSecError("--victim takes a set of shapes: attack road objects with --attack")
    perceive, objects = perceiver(options), road_objects(options.data, "test")
    if road_classes(options.data) != perceive.model.config.classes:
        raise PointSecError(_OTHER_CLASSES)
    scorers = TrackingScores(perceive.model.classes), RoughRoads(perceive)
    tables = list(sweep_tables(perceive, read_sweeps(options.data, "test"), *scorers))
    if objects.examples:
        tables.append(object_table("Test objects, after purification (%)", perceive.model, objects))
        tables += neighbour_tables(perceive, objects)
    if not tables:
        raise PointSecError(f"no labelled test sweeps or objects in {options.data}")
    yield from tables
    if options.attack:
        torch.manual_seed(0)
        sweeps = read_sweeps(options.data, "test")
        yield from attacked_sweep_tables(perceive, sweeps, EFFORTS[options.effort])


def _shape_tables(options: Namespace) -> Iterator[Table]:
    training, testing = (shape_set(options.data, split) for split in ("train", "test"))
    shipped = (SHIPPED / name for name in shipped_bundles())
    fitting = (folder for folder in shipped if read_config(folder).classes == testing.classes)
    name = options.model or next(fitting, SHIPPED / "modelnet40")
    model = load_model(name, options.device, options.schedule, options.seed)
    own = options.attack or not options.victim
    if own and (testing.classes, testing.parts) != (model.config.classes, model.config.parts):
        raise PointSecError(_OTHER_CLASSES)
    if not options.victim and not options.attack:
        yield from paper_tables(model, training, testing, options.picture)
        return
    victims = [load_victim(path, testing.classes, model.device) for path in options.victim]
    study = Study(model, training, testing, EFFORTS[options.effort], options.work, options.seed)
    yield from robustness_tables(
        study, victims, options.tables, options.objects, own=options.attack
    )
    if options.picture and victims:
        draw_attacks(options.picture, study, victims[0])
