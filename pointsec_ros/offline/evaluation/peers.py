"""Other ways to do the same work, at their usual settings. They come with the [bench] extra."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints


def installed() -> bool:
    return bool(find_spec("pypatchworkpp") and find_spec("open3d"))


@contextmanager
def _no_stdout() -> Iterator[None]:
    sys.stdout.flush()
    saved, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
        os.close(nowhere)


class Patchwork:
    """It adapts as it goes, so one instance serves one drive."""

    def __init__(self) -> None:
        import pypatchworkpp

        with _no_stdout():  # it greets from C++
            self._peer = pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())

    def __call__(self, xyzi: Floats) -> Bools:
        self._peer.estimateGround(xyzi)
        is_ground = np.zeros(len(xyzi), bool)
        is_ground[self._peer.getGroundIndices()] = True
        return is_ground


def _open3d_cloud(xyz: Floats) -> Any:
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz.astype(np.float64)))


def plane_fit(xyz: Floats) -> Ints:
    return np.asarray(_open3d_cloud(xyz).segment_plane(0.2, 3, 100)[1])


def dbscan(xyz: Floats, voxel: float = 0) -> Ints:
    """Thinning to voxels first is faster, though it leaves most points without a cluster."""
    cloud = _open3d_cloud(xyz)
    return np.asarray((cloud.voxel_down_sample(voxel) if voxel else cloud).cluster_dbscan(0.5, 10))
