"""One sweep three ways: as the vehicle, an untrusted subscriber and the key holder see it."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.latent.mixture import nearest_component
from pointsec_ros.pipeline import Scene

_COLOURS = np.array(["#1f77d0", "#e02f2f", "#f09a12", "#6f9c6a"])
_GROUND, _BACKGROUND = "#d9d9d9", "#8c8c8c"


def draw_sweep(
    path: Path, classes: list[str], cloud: Cloud, scene: Scene, latent: Cloud, objects: Cloud
) -> None:
    figure = Figure((13.5, 5.3), layout="constrained")
    vehicle, public, holder = figure.subplots(1, 3)
    xyz, owned = cloud.coordinates(), scene.point_object >= 0
    reach = float(np.clip(np.nanpercentile(np.abs(xyz[:, :2]), 95) if len(xyz) else 0, 5, 30))
    indices = np.array([classes.index(label) for label in scene.labels], int)

    _top_view(vehicle, "On the vehicle: the sweep and its objects", reach)
    _dots(vehicle, xyz[scene.is_ground], _GROUND, 0.3)
    _dots(vehicle, xyz[~scene.is_ground & ~owned], _BACKGROUND, 0.3)
    _dots(vehicle, xyz[owned], _COLOURS[indices[scene.point_object[owned]]], 0.8)

    public.set(title="Without the key: classes, and noise", xticks=[], yticks=[], aspect="equal")
    public.set(xlim=(-12, 12), ylim=(-12, 12), xlabel="latent space")
    points = latent.coordinates()
    _dots(public, points[:, 1:], _COLOURS[nearest_component(points, len(classes))], 2)

    _top_view(holder, "With the key: the sweep, and purified objects", reach)
    _dots(holder, xyz, _GROUND, 0.3)
    _dots(holder, objects.coordinates(), _COLOURS[objects.column("label").ravel().astype(int)], 2)

    names = [f"{name} ({scene.labels.count(name)})" for name in classes]
    marks = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in _COLOURS]
    figure.legend(marks, names, loc="outside lower center", ncols=len(classes), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def _top_view(axes: Axes, title: str, reach: float) -> None:
    axes.set(
        title=title, xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="metres"
    )


def _dots(axes: Axes, points: np.ndarray, colour: str | np.ndarray, size: float) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=size, c=colour, linewidths=0)
