"""Purified objects to masked latent symbols and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.mask import mask, unmask
from pointsec_ros.networks.bundle import Config
from pointsec_ros.scene.mount import Frame
from pointsec_ros.scene.objects import bounding_balls

_FLOW = "flow."
_SEALED = ("codes", "centres", "radii", "classes", "distinct", "scores", "tampered")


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
    scores: Floats  # (B,)
    tampered: Bools  # (B,)
    # The rest is not sealed.
    places: Floats  # (B, 3) each object's centre, upright and relative to the sensor
    frame: Frame | None = None  # how the cloud was stood upright

    @classmethod
    def none(cls, config: Config) -> "LatentObjects":
        def floats(*shape: int) -> Floats:
            return np.empty((0, *shape), np.float32)

        ints, size = np.empty(0, np.int32), config.points
        shapes = floats(size, 3), floats(config.code), floats(1, 3), floats(1, 1)
        return cls(
            *shapes, ints, ints, ints.reshape(0, size), floats(), np.empty(0, bool), floats(3)
        )


class LatentPoints(NamedTuple):
    residuals: Tensor  # (B, N, 3)
    centres: Tensor  # (B, 1, 3) and
    radii: Tensor  # (B, 1, 1) of the balls that the objects were fitted into


def to_latent(flow: PointFlow, points: Tensor, codes: Tensor) -> LatentPoints:
    centres, radii = bounding_balls(points)
    return LatentPoints(flow((points - centres) / radii, codes)[0], centres, radii)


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
    codes = torch.rand(100, 2)
    latent = to_latent(flow, torch.rand(100, 128, 3), codes)
    symbols, ranges = mask(latent.residuals.numpy(), key)
    arrays = {"symbols": symbols, "ranges": ranges, "codes": codes.numpy(), **flow_arrays(flow)}
    reveal(arrays | {"centres": latent.centres.numpy(), "radii": latent.radii.numpy()}, key, device)
