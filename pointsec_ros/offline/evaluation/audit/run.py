"""Every attack against the rotation and the default, side by side."""

import numpy as np

from pointsec_ros.offline.evaluation.audit.attacks import attack
from pointsec_ros.offline.evaluation.audit.capture import Capture
from pointsec_ros.offline.evaluation.audit.scores import CONFIDENCE
from pointsec_ros.offline.evaluation.tables import Table

HOLDS, LEAKS, NO_CONTROL = "holds", "LEAKS", "not shown: the control held too"


def audit(captured: Capture) -> Table:
    rng, flow = np.random.default_rng(0), captured.model.point_flow
    truth, default, rotation = captured.views(rng)
    size = f"{len(truth.sweep)} objects in {len(set(truth.sweep))} sweeps"
    table = Table(f"Attacks without the key: {size}, {CONFIDENCE:.2%} intervals")
    results = (
        attack(truth.first(view.latent.shape[1]), view, flow, rng) for view in (rotation, default)
    )
    for (name, control), (_, ours) in zip(*results, strict=True):
        verdict = LEAKS if ours.beats_chance else HOLDS if control.beats_chance else NO_CONTROL
        scores = {"chance": ours.chance, "rotation": str(control), "default": str(ours)}
        table.rows.append({"attack": name, **scores, "verdict": verdict})
    return table
