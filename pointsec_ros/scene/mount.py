"""From a cloud's own frame to the pipeline's: z up, and the sensor at the origin."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import upload
from pointsec_ros.errors import FrameError, PointSecError
from pointsec_ros.scene.planes import product
from pointsec_ros.scene.static_transforms import BODY, StaticTransforms
from pointsec_ros.scene.upright import LEVEL, Z, judge, shows_ground

AUTO, MIDDLE = "auto", "middle"
_XYZ = "three numbers x,y,z"
SAMPLE = 1024  # points that are looked at
_AXES = {
    f"{sign}{name}": np.eye(3)[axis] * int(f"{sign}1")
    for axis, name in enumerate("xyz")
    for sign in ("", "-")
}
_OFF_CENTRE, _FAR = 25.0, 2000.0  # metres
_WIDEST, _WIDEST_CENTIMETRES = 100.0, 2000.0  # half of a sweep lies this close to its middle
_WIDEST_OBJECT, _LONG_VIEW, _NARROW = 6.0, 70.0, 0.3  # metres, metres and radians
_UNTURNED = np.eye(3)
_COARSEST = 0.02  # metres between neighbouring float32 values


@dataclass(frozen=True)
class Frame:
    rotation: Floats  # rows: the upright axes, in the cloud's frame
    origin: Floats

    def enter(self, xyz: Floats) -> Floats:
        """Missing returns stay missing."""
        return self.entered(torch.from_numpy(xyz)).numpy()

    def entered(self, xyz: Tensor) -> Tensor:
        return kernels.turn_points(xyz, upload(np.vstack([self.rotation, self.origin]), xyz.device))

    def leave(self, xyz: Floats) -> Floats:
        """In double precision, if the origin is elsewhere."""
        turned = product(xyz, self.rotation.astype(xyz.dtype))
        return turned + self.origin if self.origin.any() else turned


class Mount:
    """`up` and `origin` as the user gave them. What is left at `auto` is checked on every cloud."""

    def __init__(self, up: str = AUTO, origin: str = AUTO) -> None:
        self._up, self._origin, self._middle = _AXES.get(up), None, origin == MIDDLE
        if self._up is None and up != AUTO:
            self._up = numbers("up", up, f"{', '.join(_AXES)} or {_XYZ}")
        if origin not in (AUTO, MIDDLE):
            self._origin = numbers("origin", origin, f"{MIDDLE} or {_XYZ}")
        if self._up is not None and not self._up.any():
            raise PointSecError("up must be a direction, not 0,0,0")
        self.transforms = StaticTransforms()
        self._doubts: dict[str, str] = {}

    def frame(self, sample: Floats, frame_id: str = "") -> Frame | None:
        """From some usable points, in their own precision. None if they need no change."""
        if not len(sample):
            return None
        columns = np.ascontiguousarray(sample.T)  # NumPy is slow along rows of three
        middle = _median(columns)
        if sample.dtype.itemsize < 8 and (step := np.spacing(np.abs(middle).max())) > _COARSEST:
            raise FrameError(
                f"the cloud is in map coordinates, which float32 rounds to {step:.2g} m: publish "
                "it in the sensor's frame, or as float64 and set origin to middle"
            )
        centred = (columns - middle[:, None]).clip(-1e4, 1e4).astype(np.float32, copy=False).T
        origin = middle.astype(float) if self._middle else self._origin
        spread = float(_median(_extents(centred)))
        self._check_unit(spread)
        if origin is None:
            _check_centred(sample, centred, middle.astype(float), spread)
            origin = np.zeros(3)
        up = self._find_up(centred, origin - middle, frame_id) if self._up is None else self._up
        rotation = _upright(up)
        return Frame(rotation, origin) if origin.any() or rotation[2, 2] < 1 else None

    def _check_unit(self, spread: float) -> None:
        """A cloud whose origin was given may be a map, and as wide as it seems."""
        fault = ""
        if spread > _WIDEST:
            unit, factor = ("milli", 1000) if spread > _WIDEST_CENTIMETRES else ("centi", 100)
            other = "centi" if unit == "milli" else "milli"
            fault = (
                f"the cloud is far wider than a sweep, and seems to be in {unit}metres (or "
                f"{other}metres): divide x, y and z by {factor} to give metres"
            )
            if self._origin is None and not self._middle:
                raise FrameError(f"{fault}, or set origin to middle if it is a map")
        self._doubt("unit", fault)

    def _find_up(self, centred: Floats, sensor: Floats, frame_id: str) -> Floats:
        """TF or the frame's name says which way to expect, and the cloud is checked against it."""
        named = _AXES["-y"] if "optical" in frame_id else Z
        expected, source = self.transforms.up(frame_id) or (named, frame_id)
        expected = Z if expected[2] > LEVEL else expected
        turn = _upright(expected)
        if expected is not Z:
            centred = product(centred, turn.T.astype(np.float32))
        verdict, declared = (
            judge(centred, tuple((turn @ sensor).tolist())),
            bool(BODY.search(source)),
        )
        doubt = ""
        if verdict.rival is not None:
            cause, value = _name(verdict.rival @ turn)
            if cause == "upright":
                cause = f"upright, though TF or the name {frame_id} says otherwise"
            advice = f"set up to {value}, or to {_name(expected)[1]} if it is mounted as expected"
            if verdict.certain:
                raise FrameError(f"the cloud seems to be {cause}: {advice}")
            if verdict.indoors:
                doubt = (
                    "a floor and a ceiling look alike, so the cloud is taken as it is: set up to "
                    f"{value} if the sensor is inverted, or to {_name(expected)[1]} if it is not"
                )
            else:
                doubt = f"the cloud may be {cause}, which would hide its objects: {advice}"
        self._doubt("up", "" if declared else doubt)
        return expected if BODY.search(frame_id) else verdict.up @ turn

    def _doubt(self, subject: str, text: str) -> None:
        """Warns when a doubt arises, and not for each further sweep."""
        if text and self._doubts.get(subject) != text[:20]:
            logging.getLogger(__name__).warning("%s", text)
        self._doubts[subject] = text[:20]  # its kind, without the figures


def numbers(name: str, text: str, others: str, count: int = 3) -> Floats:
    """A parameter's comma-separated value. `others` says, in words, what it may be."""
    try:
        vector = np.array(text.strip("[]()").split(","), float)
    except ValueError:
        vector = np.empty(0)
    if vector.shape != (count,) or not np.isfinite(vector).all():
        raise PointSecError(f"{name} must be auto, {others}, not '{text}'")
    return vector


def _median(values: Floats) -> Floats:
    """Along the last axis, and one of the values, so that none overflows."""
    return np.sort(values)[..., values.shape[-1] // 2]


def _extents(points: Floats) -> Floats:
    return np.abs(points.T, order="C").max(0)


def _check_centred(sample: Floats, centred: Floats, middle: Floats, spread: float) -> None:
    """A lone object may lie anywhere in range, but a whole sweep is densest near its sensor."""
    distance = np.abs(middle).max()
    away = distance > 3 * spread and np.mean(_extents(sample) < _OFF_CENTRE) < 0.2
    if away and distance < _LONG_VIEW:  # unless it looks far ahead through a narrow field
        aside = np.abs(centred[:, :2].astype(float) @ (middle[1], -middle[0])) / distance
        away = np.mean(aside > _NARROW * distance) > 0.1
    if distance > _FAR or (away and (spread > _WIDEST_OBJECT or shows_ground(centred))):
        raise FrameError(
            f"the cloud lies {distance:.0f} m from its frame's origin, as in a map or odom frame: "
            "set origin to middle, or to the sensor's x,y,z"
        )


def _name(up: Floats) -> tuple[str, str]:
    """How a cloud lies in which this way is up, and the value of `up` that says so."""
    names = [name for name, axis in _AXES.items() if axis @ up > LEVEL]
    value = names[0] if names else ",".join(f"{part:.2f}" for part in up)
    causes = {"z": "upright", "-y": "in a camera's optical frame"}
    return "upside down" if up[2] < -0.8 else causes.get(value, "steeply tilted"), value


def _upright(up: Floats) -> Floats:
    """The least turn that takes `up` to z; or half a turn about x, for an upside-down mount."""
    if up[2] > 0 == up[0] == up[1]:
        return _UNTURNED.copy()
    up = up / np.linalg.norm(up)
    half = np.diag([1.0, -1, -1]) if up[2] < -0.5 else np.eye(3)
    x, y, z = half @ up
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return (np.eye(3) + cross + cross @ cross / (1 + z)) @ half
