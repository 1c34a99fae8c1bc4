"""`evaluate` and `bench`."""

import itertools
from argparse import Namespace
from collections.abc import Iterator

from pointsec_ros.cli.common import perceiver
from pointsec_ros.clouds.sources import read_clouds
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.evaluation.accuracy import object_table
from pointsec_ros.evaluation.bench import benchmark
from pointsec_ros.evaluation.road import sweep_tables
from pointsec_ros.evaluation.scenes import benchmark_inputs
from pointsec_ros.evaluation.tables import Table, report
from pointsec_ros.training.datasets import road_objects
from pointsec_ros.training.sweeps import read_sweeps

_BENCH_SWEEPS = 40


def evaluate(options: Namespace) -> None:
    report(_road_tables(options), options.json)


def _road_tables(options: Namespace) -> Iterator[Table]:
    perceive, objects = perceiver(options), road_objects(options.data, "test")
    tables = list(sweep_tables(perceive, read_sweeps(options.data, "test")))
    if objects.examples:
        tables.append(object_table("Test objects, after purification (%)", perceive.model, objects))
    if not tables:
        raise PointSecError(
            f"no labelled test sweeps or objects in {options.data}: see docs/training.md"
        )
    return iter(tables)


def bench(options: Namespace) -> None:
    inputs = benchmark_inputs()
    if options.input:
        clouds = (cloud for cloud in read_clouds(options.input, options.topic) if len(cloud.xyz))
        if not (some := list(itertools.islice(clouds, _BENCH_SWEEPS))):
            raise CloudError(f"{options.input} is empty: it holds no points")
        inputs = iter([(options.input.name, some)])
    report(benchmark(inputs, options.device, options.repeats), options.json)
