"""A closer look at a few sweeps: what the attack and the purifier did to each."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.boxes import BACKGROUND, class_colours
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.offline.evaluation.drive.page import Finding, Picture, Section
from pointsec_ros.offline.evaluation.drive.round_trip import Trip
from pointsec_ros.offline.evaluation.drive.versions import (
    ATTACKED,
    CLEAN,
    DEFENDED,
    PURIFIED,
    Attack,
    counterparts,
)
from pointsec_ros.offline.evaluation.picture import (
    add_class_legend,
    draw_latent,
    draw_top_view,
    reach_of,
)
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver, Perception, Scene
from pointsec_ros.seal import topics

_ROAD_USERS = "road users"
_MOVED, _RANGE_NOISE = 0.001, 0.02  # metres
_MARK = "#000000"


class Samples:
    def __init__(self, perceiver: Perceiver, attack: Attack) -> None:
        self._perceiver, self._attack = perceiver, attack
        self._classes = perceiver.model.classes
        self._colours, self._counts = class_colours(self._classes), Counter[tuple[str, str]]()
        self._shifts: list[Floats] = []  # of each point of an object, in each clean sweep
        self.pictures: list[Picture] = []

    def look(self, number: int, versions: Mapping[str, Cloud], trip: Trip) -> None:
        clean, attacked, scene = versions[CLEAN], versions[ATTACKED], trip.scene
        xyz = {case: _upright(cloud, scene) for case, cloud in versions.items()}
        figure, reach = Figure((14, 21), layout="constrained"), reach_of(xyz[CLEAN])
        recorded, purified, fooled, defended, public, restored = figure.subplots(3, 2).flat
        self._draw(recorded, "As recorded", reach, xyz[CLEAN], scene)
        self._draw_shifts(purified, reach, xyz[CLEAN], xyz[PURIFIED], scene.point_object >= 0)

        rows, flagged = counterparts(xyz[CLEAN], xyz[ATTACKED]), self._perceiver(attacked)
        users = np.array([label != BACKGROUND for label in scene.labels], bool)
        self._tally("objects", np.ones_like(users), users)
        self._tally("flagged when clean", scene.tampered, users)
        self._tally("flagged when attacked", _most(scene, _per_point(flagged)[rows]), users)
        for axes, case, before, after in (
            (fooled, ATTACKED, self._unpurified(clean), self._unpurified(attacked)),
            (defended, DEFENDED, scene, flagged),
        ):
            changed = ~_most(scene, self._classes_of(before) == self._classes_of(after)[rows])
            self._tally(case, changed, users)
            places = trip.found.places[changed & (np.abs(trip.found.places[:, :2]) < reach).all(1)]
            title = f"{case.capitalize()}: {len(places)} in view changed class"
            self._draw(axes, title, reach, xyz[case], after)
            _ring(axes, places)

        latent = Cloud.from_wire(trip.published[topics.LATENT])
        draw_latent(public, "Without the key: classes, and noise", latent, self._colours)
        objects = trip.message.objects(self._perceiver.model.device)
        sweep = _upright(trip.message.original().cloud(), scene)
        colours = self._colours[objects.column("label").ravel().astype(int)]
        title = "With the key: the sweep, and purified objects"
        draw_top_view(restored, title, reach, sweep, _upright(objects, scene), colours)
        add_class_legend(figure, self._classes, self._colours, "outside upper center")
        words = f"From above. A ring marks each object that changed class under {self._attack}."
        self.pictures.append(Picture.of(f"Sweep {number}", words, figure))

    @torch.inference_mode()
    def _unpurified(self, cloud: Cloud) -> Scene:
        xyz, frame = self._perceiver.unpack(cloud)
        return Perception(frame, *self._perceiver.recognise(xyz, purify=False)).scene(self._classes)

    def _classes_of(self, scene: Scene) -> Ints:
        """Of each point."""
        indices = [self._classes.index(label) for label in (*scene.labels, BACKGROUND)]
        return np.array(indices)[scene.point_object]

    def _tally(self, what: str, objects: Bools, users: Bools) -> None:
        self._counts[_ROAD_USERS, what] += int(np.count_nonzero(objects & users))
        self._counts[BACKGROUND, what] += int(np.count_nonzero(objects & ~users))

    def _draw(self, axes: Axes, title: str, reach: float, xyz: Floats, scene: Scene) -> None:
        owned = scene.point_object >= 0
        colours = self._colours[self._classes_of(scene)[owned]]
        draw_top_view(axes, title, reach, xyz, xyz[owned], colours)

    def _draw_shifts(
        self, axes: Axes, reach: float, clean: Floats, purified: Floats, owned: Bools
    ) -> None:
        shifts = np.linalg.norm(purified[owned] - clean[owned], axis=1)
        self._shifts.append(shifts)
        order = shifts.argsort()[np.count_nonzero(shifts < _MOVED) :]
        title = f"Clean and purified: {len(order):,} points moved"
        draw_top_view(axes, title, reach, clean, clean[:0], self._colours[:0])
        x, y, _ = clean[owned][order].T
        dots = axes.scatter(x, y, 3, 100 * shifts[order], cmap="plasma_r", vmin=0, vmax=10, lw=0)
        scale = axes.inset_axes((0.04, 0.95, 0.3, 0.02))
        axes.figure.colorbar(dots, scale, orientation="horizontal", label="cm", extend="max")

    def finding(self) -> Finding:
        question = "How far does the purifier move clean points?"
        shifts = np.concatenate([np.empty(0), *self._shifts])
        if not len(shifts):
            return Finding(question, None, "Not known.", "The pictured sweeps have no objects.")
        moved, mean = np.count_nonzero(shifts >= _MOVED), shifts.mean()
        detail = (
            f"In the pictured sweeps it moved {moved:,} of the objects' {len(shifts):,} points, "
            f"none by more than {100 * shifts.max():.0f} cm. Other points never move."
        )
        small = True if mean <= _RANGE_NOISE else None
        return Finding(question, small, f"{1000 * mean:.2f} mm on average.", detail)

    def section(self) -> Section:
        table = Table("Objects under attack, in the pictured sweeps (%)")
        columns = {
            "class changed, not purified": ATTACKED,
            "class changed, purified": DEFENDED,
            "flagged when attacked": "flagged when attacked",
            "flagged when clean": "flagged when clean",
        }
        for group in (_ROAD_USERS, BACKGROUND):
            total = self._counts[group, "objects"]
            shares: dict[str, Cell] = {
                name: percent(self._counts[group, what], total) for name, what in columns.items()
            }
            table.rows.append({"group": group, "objects": total, **shares})
        return Section(
            table,
            f"How many objects got another class under {self._attack}, and how many were "
            "flagged as tampered with. Each sweep is judged alone, without tracking.",
        )


def _upright(cloud: Cloud, scene: Scene) -> Floats:
    return scene.frame.enter(cloud.coordinates(np.float64)) if scene.frame else cloud.coordinates()


def _per_point(scene: Scene) -> Bools:
    return np.append(scene.tampered, False)[scene.point_object]


def _most(scene: Scene, holds: Bools) -> Bools:
    """For each object, whether it holds for most of its points."""
    votes = np.bincount(scene.point_object + 1, np.where(holds, 1, -1), len(scene.labels) + 1)
    return votes[1:] > 0


def _ring(axes: Axes, places: Floats) -> None:
    axes.scatter(
        places[:, 0], places[:, 1], s=700, facecolors="none", edgecolors=_MARK, linewidths=1.2
    )
