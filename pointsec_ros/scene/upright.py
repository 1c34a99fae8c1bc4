"""Whether z is up in a cloud. It is trusted unless the cloud plainly shows otherwise."""

from dataclasses import dataclass

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.scene.planes import Point, Surface, find_surfaces

Z = np.array([0.0, 0, 1])
LEVEL = np.cos(np.radians(6))  # a tilt that does no harm
_STEEPEST = np.cos(np.radians(35))  # tilt that is undone unasked
_LOWEST_MOUNT, _HIGHEST_MOUNT = 0.25, 5.0  # metres
_MAIN_SHARE, _MAIN_SPREAD = 0.1, 2.0  # of a surface that the whole scene could stand on
_LOOKS_UP = np.sin(np.radians(42))  # a sensor made to look so high may well miss the floor
_ABOVE_HORIZON = np.sin(np.radians(15))
_MANY = 500  # points, among which the ground should show
_BEYOND_A_ROOM = 15.0  # metres: a ceiling that reaches so far has a floor in sight beneath it


@dataclass(frozen=True)
class Verdict:
    up: Floats  # z, or the normal of tilted ground
    rival: Floats | None = None  # another way that could be up
    certain: bool = False  # that the rival is
    indoors: bool = False  # the rival is a ceiling, and there is a floor too


def judge(points: Floats, sensor: Point) -> Verdict:
    """Of points around the origin, and where the sensor is among them."""
    ordered = points.take(points[:, 2].argsort(), 0)
    ends = [max(len(points) // part, 3) for part in (30, 8, 2)]
    groups = [*(ordered[:end] for end in ends), *(ordered[-end:] for end in ends)]
    surfaces = _seen_from(sensor, find_surfaces(points, groups, 20, _STEEPEST))
    floor = _floor(surfaces)
    plain = floor and floor.z > LEVEL and floor.share > 2 * _MAIN_SHARE
    if not (floor and plain and floor.height(sensor) < _HIGHEST_MOUNT):
        near = points[np.argsort(np.square(points - sensor) @ np.ones(3))[: len(points) // 2 + 1]]
        surfaces += _seen_from(sensor, find_surfaces(points, [points, near], 160))
        surfaces += _seen_from(sensor, find_surfaces(points, [*groups, near], 160, _STEEPEST))
        surfaces.sort(key=lambda surface: -surface.share)
        floor = _floor(surfaces)
    tilted = floor and floor.z < LEVEL and floor.share > _MAIN_SHARE
    up = floor.normal if floor and tilted else Z
    rivals = [s for s in surfaces if s.z < _STEEPEST and _rivals(s, floor, sensor)]
    if not rivals:
        groundless = not floor and len(points) > _MANY and points[:, :2].std(0).min() > _MAIN_SPREAD
        return Verdict(up, -Z if groundless else None)
    if certain := next((s for s in rivals if _is_certain(s, floor, points, sensor)), None):
        return Verdict(up, certain.normal, certain=True)
    rival = rivals[0].normal
    return Verdict(up, rival, indoors=bool(floor and rival[2] < -_STEEPEST))


def shows_ground(points: Floats) -> bool:
    return any(map(_carries_all, find_surfaces(points, [points], 320)))


def _carries_all(surface: Surface) -> bool:
    wide = surface.share > _MAIN_SHARE and surface.spread > _MAIN_SPREAD
    return wide and surface.behind <= 0.2 * surface.before + 0.01


def _seen_from(sensor: Point, surfaces: list[Surface]) -> list[Surface]:
    """A frame such as base_link stands on its ground, and an odom frame may lie beneath it."""

    def faces(surface: Surface) -> bool:
        height = surface.height(sensor)
        if height > _LOWEST_MOUNT:
            return True
        loaded = surface.before > 0.05 and _carries_all(surface)
        if height > -_LOWEST_MOUNT and abs(surface.z) > LEVEL:
            return loaded or (surface.z > 0 and surface.behind < 2 * surface.share)
        return surface.z > LEVEL and surface.behind < 0.01 < surface.before

    return list(filter(faces, surfaces))


def _floor(surfaces: list[Surface]) -> Surface | None:
    """Much may lie beneath it: crests, banks and mirrored returns. A level one is preferred."""
    floors = [s for s in surfaces if s.z > _STEEPEST]
    level = (s for s in floors if s.z > LEVEL and s.share > floors[0].share / 2)
    return next(level, floors[0] if floors else None)


def _rivals(other: Surface, floor: Surface | None, sensor: Point) -> bool:
    """Whether the scene could stand on a ceiling or a wall."""
    if other.z < -_STEEPEST:
        if other.before < 0.01 < other.behind:  # the underside of ground that lies above its frame
            return False
        if not floor:
            return True
        cleaner = other.behind / other.share < floor.behind / floor.share
        if cleaner and other.share > floor.share / 3:
            return True
        if other.share > 0.9 * floor.share and other.behind < other.share:
            return True
        return other.share > _MAIN_SHARE / 3 and other.behind < 0.01 and other.spread > _MAIN_SPREAD
    if not floor:
        wide = other.share > _MAIN_SHARE / 2 and other.spread > _MAIN_SPREAD
        return wide and other.behind < 2 * other.share
    far = floor.height(sensor) > max(_HIGHEST_MOUNT / 2, other.height(sensor))
    return bool(far and other.share > floor.share and _carries_all(other))


def _is_certain(rival: Surface, floor: Surface | None, points: Floats, sensor: Point) -> bool:
    if not (_carries_all(rival) and _LOWEST_MOUNT < rival.height(sensor) < _HIGHEST_MOUNT):
        return False
    around = points - sensor
    on = around[rival.holds(points)]
    lowest, highest = np.quantile(
        around[:, 2] / (np.linalg.norm(around, axis=1) + 1e-9), (0.02, 0.98)
    )
    if rival.z < -_STEEPEST:
        reach = np.quantile(np.hypot(on[:, 0], on[:, 1]), 0.97)
        return bool(not floor and reach > _BEYOND_A_ROOM and highest < _LOOKS_UP)
    # A wall would end at the ground, and a sensor that is upright sees something level with it.
    deepest = floor.height(sensor) if floor else _HIGHEST_MOUNT
    return bool(np.quantile(on[:, 2], 0.02) < -deepest - 1 or lowest > _ABOVE_HORIZON)
