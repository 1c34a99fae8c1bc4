"""A box around the vehicle's own body, for one so odd that the segmenter takes it for another's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.errors import PointSecError
from pointsec_ros.scene.mount import AUTO, Frame, numbers


@dataclass(frozen=True)
class Body:
    corners: Floats  # (2, 3) the lowest and the highest, from the origin along the cloud's own axes

    def blank(self, xyz: Tensor, frame: Frame | None) -> Tensor:
        """The upright points, with those in the box turned into missing returns."""
        own = xyz @ xyz.new_tensor(frame.rotation) if frame else xyz
        low, high = xyz.new_tensor(self.corners)
        return xyz.masked_fill(((own >= low) & (own <= high)).all(1, keepdim=True), torch.nan)


def own_body(text: str) -> Body | None:
    if text == AUTO:
        return None
    wanted = "or a box's lowest and highest corner x,y,z,x,y,z"
    corners = numbers("body", text, wanted, 6).reshape(2, 3)
    if not np.all(corners[0] < corners[1]):
        raise PointSecError(f"body must be auto, {wanted}, not '{text}'")
    return Body(corners)
