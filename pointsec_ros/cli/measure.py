"""`audit` and `bench`."""

import itertools
from argparse import Namespace

from pointsec_ros.cli.common import perceiver
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.sources import read_clouds
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.offline.evaluation.audit import run as leaks
from pointsec_ros.offline.evaluation.audit.capture import AUDITED_SWEEPS, capture
from pointsec_ros.offline.evaluation.bench import benchmark
from pointsec_ros.offline.evaluation.tables import report
from pointsec_ros.offline.simulator import drives

_BENCH_SWEEPS = 40


def audit(options: Namespace) -> None:
    perceive = perceiver(options)
    if not perceive.model.config.metric:
        raise PointSecError("the audit attacks sweeps, so it needs a bundle for road objects")
    clouds = _first(options, AUDITED_SWEEPS) if options.input else drives.many_streets(60)
    report([table := leaks.audit(capture(perceive, clouds))], options.json)
    if any(row["verdict"] == leaks.LEAKS for row in table.rows):
        raise PointSecError("an attack beat chance against the default")


def bench(options: Namespace) -> None:
    inputs = drives.benchmark_inputs()
    if options.input:
        inputs = iter([(options.input.name, _first(options, _BENCH_SWEEPS))])
    report(benchmark(inputs, options.device, options.repeats), options.json)


def _first(options: Namespace, count: int) -> list[Cloud]:
    clouds = (cloud for cloud in read_clouds(options.input, options.topic) if len(cloud.xyz))
    if not (some := list(itertools.islice(clouds, count))):
        raise CloudError(f"{options.input} is empty: it holds no points")
    return some
