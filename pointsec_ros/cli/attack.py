"""`attack`: a copy of a recording with its road users attacked, for stacks that are not Python."""

from argparse import Namespace
from collections.abc import Callable
from itertools import count

from pointsec_ros.cli.convert import rewrite_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.attacks.sweeps import attack_sweep
from pointsec_ros.pipeline import Perceiver


def attack(options: Namespace) -> None:
    def attacker(perceiver: Perceiver) -> Callable[[Cloud], Cloud]:
        if not perceiver.model.config.metric:
            raise PointSecError("attack needs a bundle for road objects")
        seeds = count(options.seed or 0)
        return lambda cloud: attack_sweep(
            perceiver, cloud, options.kind, options.budget, next(seeds)
        )

    rewrite_clouds(options, attacker)
