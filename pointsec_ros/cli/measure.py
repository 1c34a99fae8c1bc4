"""`evaluate`, `audit` and `bench`."""

import itertools
from argparse import Namespace
from collections.abc import Iterator

from pointsec_ros.bundle import read_config, shipped_bundles
from pointsec_ros.cli.common import perceiver
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.sources import read_clouds
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.evaluation import scenes
from pointsec_ros.evaluation.accuracy import object_table
from pointsec_ros.evaluation.audit import run as leaks
from pointsec_ros.evaluation.bench import benchmark
from pointsec_ros.evaluation.paper.run import paper_tables
from pointsec_ros.evaluation.road import sweep_tables
from pointsec_ros.evaluation.tables import Table, report
from pointsec_ros.model import load_model
from pointsec_ros.training.datasets import is_road_set, road_objects, shape_set
from pointsec_ros.training.sweeps import read_sweeps

_BENCH_SWEEPS, _AUDIT_SWEEPS = 40, 200


def evaluate(options: Namespace) -> None:
    report((_road_tables if is_road_set(options.data) else _shape_tables)(options), options.json)


def _road_tables(options: Namespace) -> Iterator[Table]:
    perceive, objects = perceiver(options), road_objects(options.data, "test")
    tables = list(sweep_tables(perceive, read_sweeps(options.data, "test")))
    if objects.examples:
        tables.append(object_table("Test objects, after purification (%)", perceive.model, objects))
    if not tables:
        raise PointSecError(f"no labelled test sweeps or objects in {options.data}")
    return iter(tables)


def _shape_tables(options: Namespace) -> Iterator[Table]:
    training, testing = (shape_set(options.data, split) for split in ("train", "test"))
    fitting = (name for name in shipped_bundles() if read_config(name).classes == testing.classes)
    name = options.model or next(fitting, "modelnet40")
    model = load_model(name, options.device, options.schedule, options.seed)
    return paper_tables(model, training, testing, options.picture)


def audit(options: Namespace) -> None:
    perceive = perceiver(options)
    if not perceive.model.config.metric:
        raise PointSecError("the audit attacks sweeps, so it needs a bundle for road objects")
    clouds = _first(options, _AUDIT_SWEEPS) if options.input else scenes.many_streets(60)
    report([table := leaks.audit(perceive, clouds)], options.json)
    if any(row["verdict"] == leaks.LEAKS for row in table.rows):
        raise PointSecError("an attack beat chance against the default")


def bench(options: Namespace) -> None:
    inputs = scenes.benchmark_inputs()
    if options.input:
        inputs = iter([(options.input.name, _first(options, _BENCH_SWEEPS))])
    report(benchmark(inputs, options.device, options.repeats), options.json)


def _first(options: Namespace, count: int) -> list[Cloud]:
    clouds = (cloud for cloud in read_clouds(options.input, options.topic) if len(cloud.xyz))
    if not (some := list(itertools.islice(clouds, count))):
        raise CloudError(f"{options.input} is empty: it holds no points")
    return some
