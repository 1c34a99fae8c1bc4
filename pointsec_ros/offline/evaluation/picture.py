"""One sweep three ways: as the vehicle, an untrusted subscriber and the key holder see it."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.boxes import class_colours
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.latent.mixture import component_means, nearest_component
from pointsec_ros.pipeline import Scene

_GREY = "#d0d0d0"


def draw_sweep(
    path: Path, classes: list[str], cloud: Cloud, scene: Scene, latent: Cloud, objects: Cloud
) -> None:
    figure = Figure((13.5, 5.3), layout="constrained")
    vehicle, public, holder = figure.subplots(1, 3)
    xyz, owned = cloud.coordinates(), scene.point_object >= 0
    reach, colours = reach_of(xyz), class_colours(classes)
    indices = np.array([classes.index(label) for label in scene.labels], int)
    found = colours[indices[scene.point_object[owned]]]
    draw_top_view(
        vehicle, "On the vehicle: the sweep and its objects", reach, xyz, xyz[owned], found
    )
    draw_latent(public, "Without the key: classes, and noise", latent, colours)
    labels = objects.column("label").ravel().astype(int)
    title = "With the key: the sweep, and purified objects"
    draw_top_view(holder, title, reach, xyz, objects.coordinates(), colours[labels])

    names = [f"{name} ({scene.labels.count(name)})" for name in classes]
    add_class_legend(figure, names, colours)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def add_class_legend(
    figure: Figure, names: list[str], colours: Floats, place: Any = "outside lower center"
) -> None:
    marks = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
    figure.legend(marks, names, loc=place, ncols=len(names), frameon=False)


def reach_of(xyz: Floats) -> float:
    offsets = np.abs(xyz[usable_points(xyz), :2])
    return float(np.clip(np.percentile(offsets, 95) if len(offsets) else 0, 5, 30))


def draw_top_view(
    axes: Axes, title: str, reach: float, sweep: Floats, objects: Floats, colours: Floats
) -> None:
    axes.set(
        title=title, xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="metres"
    )
    _dots(axes, sweep, _GREY, 0.6)
    for colour in np.unique(colours, axis=0):
        _dots(axes, objects[(colours == colour).all(1)], tuple(colour), 1.2)


def draw_latent(axes: Axes, title: str, latent: Cloud, colours: Floats) -> None:
    axes.set(title=title, xticks=[], yticks=[], aspect="equal", xlabel="latent space")
    points, reach = latent.coordinates(), np.abs(component_means(len(colours))).max() + 7
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    for component, colour in enumerate(colours):
        _dots(
            axes,
            points[nearest_component(points, len(colours)) == component, 1:],
            tuple(colour),
            2.5,
        )


def _dots(axes: Axes, points: Floats, colour: str | tuple[float, ...], size: float) -> None:
    axes.plot(points[:, 0], points[:, 1], "o", color=colour, markersize=size, markeredgewidth=0)
