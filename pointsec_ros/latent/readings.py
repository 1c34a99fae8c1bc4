"""What the start-up check compares between devices. No reading depends on the order of objects."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.scan_lines import SensorView
from pointsec_ros.latent.perception import Perception
from pointsec_ros.latent.recognition import Recognition
from pointsec_ros.scene.objects import Findings, Objects, sample_batch


def sweep_readings(found: Perception) -> dict[str, Tensor]:
    """Of a sweep whose objects were not purified, since each device draws its own noise."""
    owners = found.clusters.point_object.long() + 1

    def of_points(values: Tensor) -> Tensor:
        return functional.pad(values.float(), (0, 0, 1, 0))[owners]

    readings = {"ground points": found.ground.is_ground, "object points": owners > 0}
    readings["heights"] = found.ground.heights.nan_to_num(0)
    readings["object sizes"] = of_points(found.clusters.starts.diff()[:, None]).log1p()
    if found.clusters.chances is not None:
        readings["segmenter's chances"] = of_points(found.clusters.chances).amax(1)
    return readings


def line_readings(xyz: Tensor) -> dict[str, Tensor]:
    offsets = SensorView(xyz).measure_all(xyz[::50], xyz.new_zeros(1)).offsets
    return {"scan line offsets": 1e3 * offsets.nan_to_num(0)}


def probe_objects(size: int, device: torch.device) -> Objects:
    """Rough boxes of several shapes, all of which the purifier takes on."""
    generator = torch.Generator().manual_seed(0)
    points = torch.rand(16, 2 * size, 3, generator=generator)
    points *= 0.3 + 2 * torch.rand(16, 1, 3, generator=generator)
    marks = torch.ones(16, dtype=torch.bool, device=device)
    findings = Findings(off_lines=marks, rough=~marks, scatter=0.1 * marks)
    return replace(sample_batch(points.to(device), size), findings=findings)


def shared_noise(like: Tensor) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like.device)


def network_readings(probes: Objects, seen: Recognition, residuals: Tensor) -> dict[str, Tensor]:
    shifts = (seen.points - probes.points).norm(dim=2).mean(1)
    return {
        "purified points": seen.points,
        "purifier's shifts": shifts,
        "codes": seen.codes,
        "latent points": residuals,
    }
