"""Purified objects to masked latent symbols and back."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.devices import download
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.mask import mask, unmask
from pointsec_ros.scene.objects import bounding_balls

_FLOW = "flow."


def to_latent(flow: PointFlow, points: Tensor, codes: Tensor) -> dict[str, Tensor]:
    """The residual of each point, and what else it takes to invert them."""
    centres, radii = bounding_balls(points)
    residuals = flow((points - centres) / radii, codes)[0]
    return {"residuals": residuals, "codes": codes, "centres": centres, "radii": radii}


def flow_arrays(flow: PointFlow) -> dict[str, NDArray[np.generic]]:
    """A message carries the flow's few weights, so that it opens without its bundle."""
    return {_FLOW + name: value.cpu().numpy() for name, value in flow.state_dict().items()}


def hide(latent: Mapping[str, Floats], key: bytes) -> dict[str, NDArray[np.generic]]:
    symbols, ranges = mask(latent["residuals"], key)
    kept = {name: latent[name] for name in ("codes", "centres", "radii")}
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
    reveal(hide(latent, key) | flow_arrays(flow), key, device)
