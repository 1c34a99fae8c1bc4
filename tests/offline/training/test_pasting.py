import numpy as np
import pytest

from pointsec_ros.offline.datasets.examples import Example
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator import road_users
from pointsec_ros.offline.simulator.layout import OTHER, PEDESTRIAN, Street, place
from pointsec_ros.offline.simulator.scanner import SENSORS, scan
from pointsec_ros.offline.training.segmenter.pasting import Built, Scanned, paste
from pointsec_ros.offline.training.segmenter.wedges import Rays


@pytest.mark.parametrize("real", [False, True])
def test_a_pasted_person_stands_on_the_ground_and_only_shortens_rays(real):
    rng = np.random.default_rng(0)
    solids = road_users.pedestrian(rng)
    seen = scan(Street(np.inf, [place(solids, PEDESTRIAN, (-6, 0, 0), 0)]), SENSORS[64], rng)
    scanned = Scanned(Example(seen.xyz[~seen.is_ground], PEDESTRIAN, clearance=0))
    rays = Rays.of(Sweep("", seen.xyz, seen.labels, None), OTHER)
    wedge = rays.wedge(0.0, rng, thin=False)
    before = wedge.ranges.copy()
    paste(wedge, [scanned if real else Built(solids, PEDESTRIAN)] * 8, rng, OTHER)
    assert ((wedge.ranges < before) == (wedge.labels == PEDESTRIAN)).all()
    assert (wedge.ranges <= before).all()
    people = [wedge.heights[wedge.instances == i] for i in range(wedge.instances.max() + 1)]
    assert len(people) >= 5
    assert all(-0.2 < heights.min() < heights.max() < 2.2 for heights in people if len(heights))
    assert max(heights.max(initial=0) for heights in people) > 1.2
