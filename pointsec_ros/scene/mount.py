"""From a cloud's own frame to the pipeline's: z up, and the sensor at the origin."""

import re
from dataclasses import dataclass

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.errors import FrameError, PointSecError
from pointsec_ros.scene.planes import LEAST_SHARE, LEVEL, ground_like, product, triples

AUTO, MIDDLE = "auto", "middle"
SAMPLE = 1024  # points that are looked at
_AXES = {
    f"{sign}{name}": np.eye(3)[axis] * int(f"{sign}1")
    for axis, name in enumerate("xyz")
    for sign in ("", "-")
}
_UP_BY_NAME = {"optical": _AXES["-y"], "base_(link|footprint)$": _AXES["z"]}  # REP 103 and 105
_STEEPEST = np.cos(np.radians(35))  # tilt that is undone unasked
_OFF_CENTRE, _FAR = 25.0, 2000.0  # metres
_COARSEST = 0.02  # metres between neighbouring float32 values


@dataclass(frozen=True)
class Frame:
    rotation: Floats  # rows: the upright axes, in the cloud's frame
    origin: Floats

    def enter(self, xyz: Floats) -> Floats:
        """Missing returns stay missing."""
        with np.errstate(invalid="ignore", over="ignore"):
            moved = product(xyz - self.origin, self.rotation.T).astype(np.float32)
        return np.where(xyz.any(1, keepdims=True), moved, np.float32(np.nan))

    def leave(self, xyz: Floats) -> Floats:
        """In double precision, if the origin is elsewhere."""
        turned = product(xyz, self.rotation.astype(xyz.dtype))
        return turned + self.origin if self.origin.any() else turned


class Mount:
    """`up` and `origin` as the user gave them. What is left at `auto` is checked on every cloud."""

    def __init__(self, up: str = AUTO, origin: str = AUTO) -> None:
        self._up, self._origin, self._middle = _AXES.get(up), None, origin == MIDDLE
        if self._up is None and up != AUTO:
            self._up = _vector("up", up, ", ".join(_AXES))
        if origin not in (AUTO, MIDDLE):
            self._origin = _vector("origin", origin, MIDDLE)
        if self._up is not None and not self._up.any():
            raise PointSecError("up must be a direction, not 0,0,0")

    def frame(self, sample: Floats, frame_id: str = "") -> Frame | None:
        """From some usable points, in their own precision. None if they need no change."""
        if not len(sample):
            return None
        middle = np.sort(sample, 0)[len(sample) // 2]
        if sample.dtype.itemsize < 8 and (step := np.spacing(np.abs(middle).max())) > _COARSEST:
            raise FrameError(
                f"the cloud is in map coordinates, which float32 rounds to {step:.2g} m: publish "
                "it in the sensor's frame, or as float64 and set origin to middle"
            )
        centred = (sample - middle).clip(-1e4, 1e4).astype(np.float32)
        named = (axis for ending, axis in _UP_BY_NAME.items() if re.search(ending, frame_id))
        up = self._up if self._up is not None else next(named, None)
        up = _find_up(centred, -middle) if up is None else up
        origin = middle.astype(float) if self._middle else self._origin
        if origin is None:
            _check_centred(sample, centred, float(np.abs(middle).max()))
            origin = np.zeros(3)
        rotation = _upright(up / np.linalg.norm(up))
        return Frame(rotation, origin) if origin.any() or rotation[2, 2] < 1 else None


def _vector(name: str, text: str, others: str) -> Floats:
    try:
        vector = np.array(text.strip("[]()").split(","), float)
    except ValueError:
        vector = np.empty(0)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise PointSecError(f"{name} must be auto, {others} or three numbers x,y,z, not '{text}'")
    return vector


def _check_centred(sample: Floats, centred: Floats, distance: float) -> None:
    """A lone object may lie anywhere in range, but a sensor always sees some ground close by."""
    near = np.mean(np.abs(sample).max(1) < _OFF_CENTRE)
    if distance > _FAR or (
        near < 0.2 and ground_like(centred, np.zeros(3), triples(centred, 512))[1].any()
    ):
        raise FrameError(
            f"the cloud lies {distance:.0f} m from its frame's origin, as in a map or odom frame: "
            "set origin to middle, or to the sensor's x,y,z"
        )


def _find_up(points: Floats, sensor: Floats) -> Floats:
    """The ground is a wide plane with nearly everything on one side. Without one, z is trusted."""
    halves = np.array_split(points[np.argpartition(points[:, 2], len(points) // 2)], 2)
    normals, shares = ground_like(
        points, sensor, np.hstack([triples(h, 16) for h in halves if len(h)])
    )
    if np.any((shares > 2 * LEAST_SHARE) & (normals[:, 2] > LEVEL)):
        return _AXES["z"]
    normals, shares = ground_like(points, sensor, triples(points, 768))
    if not shares.any() or np.any((shares > shares.max() / 2) & (normals[:, 2] > LEVEL)):
        return _AXES["z"]
    mild = shares * (normals[:, 2] > _STEEPEST)
    chosen = mild if mild.max() > shares.max() / 2 else shares
    up = normals[chosen > 0.9 * chosen.max()]
    up = up[up @ normals[chosen.argmax()] > LEVEL].mean(0).astype(float)
    if chosen is mild:
        return up
    names = [name for name, axis in _AXES.items() if axis @ up > LEVEL]
    found = names[0] if names else ",".join(f"{value:.2f}" for value in up)
    cause = {"-z": "upside down", "-y": "in a camera's optical frame"}.get(found, "steeply tilted")
    raise FrameError(f"the cloud seems to be {cause}: set up to {found}, or to z if it is upright")


def _upright(up: Floats) -> Floats:
    """The least turn that takes `up` to z; or half a turn about x, for an upside-down mount."""
    half = np.diag([1.0, -1, -1]) if up[2] < -0.5 else np.eye(3)
    x, y, z = half @ up
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return (np.eye(3) + cross + cross @ cross / (1 + z)) @ half
