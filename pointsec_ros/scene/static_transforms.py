"""Which way is up in each frame, as far as /tf_static tells."""

import re
from collections.abc import Iterator

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.messages import Wire, deserialise
from pointsec_ros.errors import CloudError

TOPIC, TF_MESSAGE = "/tf_static", "tf2_msgs/msg/TFMessage"
MAX_FRAMES, MAX_DEPTH = 10_000, 100
BODY = re.compile("base_(link|footprint)$")  # upright, by REP 105


class StaticTransforms:
    """One thread may add to it while another asks."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Floats]] = {}

    def add(self, wire: Wire) -> None:
        """A TFMessage. As in tf2, a frame's latest transform replaces its earlier one."""
        parents = dict(self._parents)
        for stamped in deserialise(TF_MESSAGE, wire).transforms:
            child, turn = stamped.child_frame_id.lstrip("/"), stamped.transform.rotation
            quaternion = np.array([turn.x, turn.y, turn.z, turn.w])
            if np.abs(quaternion).max() < 2 and abs(quaternion @ quaternion - 1) < 0.1:
                parents[child] = stamped.header.frame_id.lstrip("/"), _matrix(quaternion)
        if len(parents) > MAX_FRAMES:
            raise CloudError(f"{TOPIC} names more than {MAX_FRAMES} frames")
        self._parents = parents

    def up(self, frame_id: str) -> tuple[Floats, str] | None:
        """The z axis of the vehicle's body, or else of the frame's tree, and that frame's name."""
        frame_id = frame_id.lstrip("/")
        chain = list(self._ancestors(frame_id))
        if len(chain) > MAX_DEPTH:  # a loop
            return None
        for name, rotation in chain:
            if BODY.search(name):
                return rotation[2], name
        root, rotation = chain[-1]
        for body in filter(BODY.search, self._parents):
            *_, (its_root, its_rotation) = self._ancestors(body)
            if its_root == root:
                return its_rotation[:, 2] @ rotation, body
        return None if root == frame_id else (rotation[2], root)

    def _ancestors(self, name: str) -> Iterator[tuple[str, Floats]]:
        """From the frame itself to its root, each with the turn from the frame into it."""
        parents, rotation = self._parents, np.eye(3)
        for _ in range(MAX_DEPTH + 1):
            yield name, rotation
            if name not in parents:
                return
            name, turn = parents[name]
            rotation = turn @ rotation


def _matrix(quaternion: Floats) -> Floats:
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross)
