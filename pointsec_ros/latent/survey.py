"""What a sweep holds before its objects are classified, and how a GPU finds that in one go."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pointsec_ros.compute.graphs import GraphedSweep
from pointsec_ros.purify.scan_lines import Sighting
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.objects import Objects


@dataclass(frozen=True)
class Survey:
    ground: Ground
    clusters: Clusters
    objects: Objects
    sighting: Sighting  # from the origin

    def trimmed(self, points: int, objects: int) -> "Survey":
        """Without a graph's spare rows."""
        ground, clusters = self.ground, self.clusters
        heights, nodes, repeats = ground.heights, ground.nodes, ground.repeats
        chances = None if clusters.chances is None else clusters.chances[:objects]
        lists = clusters.members[:points], clusters.starts[: objects + 1]
        return Survey(
            replace(
                ground, heights=heights[:points], nodes=nodes[:points], repeats=repeats[:points]
            ),
            Clusters(clusters.point_object[:points], *lists, chances),
            self.objects[:objects],
            replace(self.sighting, findings=self.sighting.findings[:objects]),
        )


Surveyor = Callable[[Tensor], Survey]


def graphed(surveyor: Surveyor, device: torch.device) -> Surveyor:
    """A sweep that no graph has room for is surveyed step by step, as is one for a gradient."""
    graphs = GraphedSweep(surveyor, device)

    def survey(xyz: Tensor) -> Survey:
        found = graphs(xyz) if torch.is_inference_mode_enabled() else None
        return found[0].trimmed(len(xyz), found[1]["objects"]) if found else surveyor(xyz)

    return survey
