"""What purification does to the points of road objects: clean ones, and ones that were thrown."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.offline.attacks.road import Search, Victims
from pointsec_ros.offline.attacks.sweeps import attack
from pointsec_ros.offline.attacks.target import ROAD_BUDGET
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver


def geometry_table(perceiver: Perceiver, sweeps: Iterable[Victims]) -> Table:
    """Nearness is to the nearest clean point, and each road user counts alike."""

    def purified(xyz: Tensor) -> Floats:
        return perceiver.purify(Cloud.from_xyz(Header(), xyz.cpu().numpy())).coordinates()

    found = defaultdict[str, list[float]](list)
    for victims in sweeps:
        clean = victims.xyz.cpu().numpy()
        scene, moved = perceiver(clean), np.linalg.norm(purified(victims.xyz) - clean, axis=1)
        found["moved"] += moved[scene.point_object >= 0].tolist()
        found["flagged"] += scene.tampered.tolist()
        thrown = attack(perceiver, victims, "jitter", ROAD_BUDGET, Search())
        clouds = {"thrown": thrown.cpu().numpy(), "purified": purified(thrown)}
        for rows in np.split(victims.rows.cpu().numpy(), victims.starts.cpu().numpy())[1:-1]:
            for name, xyz in clouds.items():
                found[name].append(float(KDTree(clean[rows]).query(xyz[rows])[0].mean()))
    shifts = 100 * np.array(found["moved"])
    figures: dict[str, Cell] = {
        "clean objects": len(found["flagged"]),
        "flagged (%)": percent(sum(found["flagged"]), len(found["flagged"])),
        "their points moved, median (cm)": float(np.median(shifts)),
        "moved less than 5 cm (%)": percent(np.mean(shifts < 5)),
        "road users thrown by 10 cm: nearer afterwards (%)": percent(
            1 - np.mean(found["purified"]) / np.mean(found["thrown"])
        ),
    }
    return Table("Purified points", [figures])
