"""A closer look at a few sweeps: an attack on each, and its top views."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from pointsec_ros.clouds.boxes import BACKGROUND, class_colours
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.evaluation.drive.round_trip import Witness
from pointsec_ros.offline.evaluation.picture import draw_latent, draw_top_view, reach_of
from pointsec_ros.offline.evaluation.robustness.road import (
    attack_sweep,
    members_of,
    mostly,
    point_classes,
)
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration

_CASES = ("attacked, not purified", "attacked and purified", "not attacked, purified anew")


class Samples:
    def __init__(self, witness: Witness) -> None:
        self._witness, self._counts = witness, Counter[tuple[str, str]]()

    def look(self, cloud: Cloud, published: topics.Publication, message: Restoration) -> Figure:
        witness, classes = self._witness, self._witness.model.classes
        xyz = witness.unpack(cloud)[0]
        members = members_of(witness.cut_out(xyz)[1])
        plain, purified = (point_classes(witness, xyz, purify=purify) for purify in (False, True))
        firsts = np.array([rows[0] for rows in members], int)
        moved = attack_sweep(witness, xyz, plain[firsts], np.ones(len(members), bool))
        results = [
            point_classes(witness, points, purify=purify)
            for points, purify in ((moved, False), (xyz, True), (moved, True))
        ]
        fooled, again, defended = results
        for rows in members:
            group = BACKGROUND if classes[purified[rows[0]]] == BACKGROUND else "road users"
            self._counts[group, "objects"] += 1
            for case, before, after in zip(
                _CASES, (plain, purified, purified), (fooled, defended, again), strict=True
            ):
                self._counts[group, case] += not mostly(after[rows], before[rows[0]])

        figure, colours = Figure((16, 3.9), layout="constrained"), class_colours(classes)
        original, attacked, cleaned, public, restored = figure.subplots(1, 5)
        points, seen = xyz.cpu().numpy(), witness.seen
        reach, objects = reach_of(points), seen.points.flatten(0, 1).cpu().numpy()
        for axes, title, place, said in (
            (original, "Original", points, plain),
            (attacked, "Attacked, not purified", moved.cpu().numpy(), fooled),
        ):
            draw_top_view(
                axes, title, reach, place, place[said != UNKNOWN], colours[said[said != UNKNOWN]]
            )
        labels = seen.classes.repeat_interleave(seen.points.shape[1]).cpu().numpy()
        draw_top_view(
            cleaned, "Attacked and purified", reach, moved.cpu().numpy(), objects, colours[labels]
        )
        draw_latent(public, "Public", Cloud.from_wire(published[topics.LATENT]), colours)
        back = message.objects(witness.model.device)
        sweep = Cloud.from_wire(message.original().wire)
        upright = [
            witness.frame.enter(c.coordinates(np.float64)) if witness.frame else c.coordinates()
            for c in (sweep, back)
        ]
        draw_top_view(
            restored,
            "Restored",
            reach,
            upright[0],
            upright[1],
            colours[back.column("label").ravel().astype(int)],
        )
        return figure

    def table(self) -> Table:
        table = Table(
            "Classes changed by shifting each point up to 10 cm, in the pictured sweeps (%)"
        )
        for group in ("road users", BACKGROUND):
            total = self._counts[group, "objects"]
            shares: dict[str, Cell] = {
                case: percent(self._counts[group, case], total) for case in _CASES
            }
            table.rows.append({"group": group, "objects": total, **shares})
        return table
