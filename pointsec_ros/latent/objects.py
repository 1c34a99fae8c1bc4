"""Purified objects to masked latent symbols and back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.devices import download
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.mask import mask, unmask
from pointsec_ros.networks.bundle import Config
from pointsec_ros.scene.objects import bounding_balls

_FLOW = "flow."
_SEALED = ("codes", "centres", "radii", "classes", "distinct")


@dataclass(frozen=True)
class LatentObjects:
    """One sweep's objects as perception hands them to sealing. Poses are in the cloud's frame."""

    residuals: Floats  # (B, N, 3)
    codes: Floats  # (B, code)
    centres: Floats  # (B, 1, 3), in double precision where the cloud has an origin
    radii: Floats  # (B, 1, 1)
    classes: Ints  # (B,)
    distinct: Ints  # (B,) how many of the first points differ
    components: Ints  # (B, N) each point's component of the public mixture

    @classmethod
    def none(cls, config: Config) -> "LatentObjects":
        def floats(*shape: int) -> Floats:
            return np.empty((0, *shape), np.float32)

        ints, size = np.empty(0, np.int32), config.points
        poses = floats(1, 3), floats(1, 1)
        return cls(floats(size, 3), floats(config.code), *poses, ints, ints, ints.reshape(0, size))


def to_latent(flow: PointFlow, points: Tensor, codes: Tensor) -> dict[str, Tensor]:
    """The residual of each point, and what else it takes to invert them."""
    centres, radii = bounding_balls(points)
    residuals = flow((points - centres) / radii, codes)[0]
    return {"residuals": residuals, "codes": codes, "centres": centres, "radii": radii}


def flow_arrays(flow: PointFlow) -> dict[str, NDArray[np.generic]]:
    """A message carries the flow's few weights, so that it opens without its bundle."""
    return {_FLOW + name: value.cpu().numpy() for name, value in flow.state_dict().items()}


def hide(latent: LatentObjects, key: bytes) -> dict[str, NDArray[np.generic]]:
    """The arrays that are sealed."""
    symbols, ranges = mask(latent.residuals, key)
    kept = {name: getattr(latent, name) for name in _SEALED}
    return {"symbols": symbols, "ranges": ranges, **kept}


@torch.inference_mode()
def reveal(arrays: Mapping[str, np.ndarray], key: bytes, device: torch.device) -> Floats:
    """(B, N, 3): the objects of `hide`, back in their places."""
    residuals = unmask(arrays["symbols"], arrays["ranges"], key)
    flow = PointFlow(arrays["codes"].shape[1])
    flow.load_state_dict({name: torch.tensor(arrays[_FLOW + name]) for name in flow.state_dict()})
    inputs = (torch.tensor(array, device=device) for array in (residuals, arrays["codes"]))
    points: Floats = flow.to(device).inverse(*inputs).cpu().numpy() * arrays["radii"]
    return points + arrays["centres"]


def warm_up(device: torch.device) -> None:
    flow, key = PointFlow(2).requires_grad_(False), bytes(32)
    latent = download(to_latent(flow, torch.rand(100, 128, 3), torch.rand(100, 2)))
    symbols, ranges = mask(latent.pop("residuals"), key)
    reveal({"symbols": symbols, "ranges": ranges, **latent, **flow_arrays(flow)}, key, device)
