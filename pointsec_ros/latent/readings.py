"""What the start-up check compares between devices, through a graph of each size.

No reading depends on the order of objects.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import graphs
from pointsec_ros.latent.perception import ToLatent
from pointsec_ros.latent.recognition import Recognition
from pointsec_ros.latent.survey import Survey, Surveyor
from pointsec_ros.scene.objects import Findings, Objects, bounding_balls, sample_batch

_RATING_UNITS = 1e-3, 1e-2, 1e3, 1, 0.1, 1e-3, 1e-2, 1, 1  # so that each field counts


def sweep_readings(survey: Surveyor, xyz: Tensor) -> dict[str, Tensor]:
    """Missing returns, which change nothing, make the sweep as large as each graph."""
    sizes = {max(size, len(xyz)) for size in graphs.SWEEP_SIZES}
    padded = (functional.pad(xyz, (0, 0, 0, size - len(xyz))) for size in sorted(sizes))
    return {
        f"{name} in {len(points)} points": values[: len(xyz)]
        for points in padded
        for name, values in _of_survey(survey(points)).items()
    }


def _of_survey(found: Survey) -> dict[str, Tensor]:
    owners, objects = found.clusters.point_object.long() + 1, found.objects

    def of_points(values: Tensor) -> Tensor:
        return functional.pad(values.float(), (1, 0))[owners]

    readings = {"ground points": found.ground.is_ground, "object points": owners > 0}
    readings["heights"] = found.ground.heights.nan_to_num(0)
    readings["object sizes"] = of_points(found.clusters.starts.diff()).log1p()
    readings["samples"] = of_points(
        bounding_balls(objects.points)[1].flatten() * objects.distinct
    ).log1p()
    rating = found.sighting.rating.nan_to_num(0)
    readings["scan lines"] = rating / rating.new_tensor(_RATING_UNITS)
    findings = found.sighting.findings
    readings["scatters"] = of_points(10 * findings.scatter + findings.off_lines)
    if found.clusters.chances is not None:
        readings["segmenter's chances"] = of_points(found.clusters.chances.amax(1))
    return readings


def network_readings(
    recognise: Callable[..., Recognition], to_latent: ToLatent, size: int, device: torch.device
) -> dict[str, Tensor]:
    readings = dict[str, Tensor]()
    for count in [room // 2 + 1 for room in graphs.object_sizes(size) or [graphs.FEWEST_OBJECTS]]:
        probes = _probe_objects(count, size, device)
        seen = recognise(probes, draw=_shared_noise)
        found = {
            "purified points": seen.points,
            "purifier's shifts": (seen.points - probes.points).norm(dim=2).mean(1),
            "codes": seen.codes,
            "latent points": to_latent(seen.points, seen.codes).residuals,
        }
        readings |= {f"{name} of {count} objects": values for name, values in found.items()}
    return readings


def _probe_objects(count: int, size: int, device: torch.device) -> Objects:
    """Rough boxes of several shapes, all of which the purifier takes on."""
    generator = torch.Generator().manual_seed(0)
    points = torch.rand(count, 2 * size, 3, generator=generator)
    points *= 0.3 + 2 * torch.rand(count, 1, 3, generator=generator)
    marks = torch.ones(count, dtype=torch.bool, device=device)
    findings = Findings(off_lines=marks, rough=~marks, scatter=0.1 * marks)
    return replace(sample_batch(points.to(device), size), findings=findings)


def _shared_noise(like: Tensor) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like.device)
