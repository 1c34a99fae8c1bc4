"""Which points of a labelled sweep make one road user."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep

_VOXEL, _GAP = 0.1, 0.6  # metres


def road_user_instances(sweep: Sweep, background: int) -> tuple[Ints, Ints]:
    """Each point's road user, counted from 0, or -1; and each one's class, which may be UNKNOWN.

    Where the labels do not tell individuals apart, points of one class that lie close are one.
    """
    rows = sweep.labels != background
    if sweep.instances is None:
        rows &= sweep.labels != UNKNOWN
        names = _pieces(sweep.xyz[rows], sweep.labels[rows])
    else:
        rows &= sweep.instances >= 0
        names = sweep.instances[rows]
    instances = np.full(len(rows), -1)
    found, instances[rows] = np.unique(names, return_inverse=True)
    labels = np.full(len(found), UNKNOWN)
    np.maximum.at(labels, instances[rows], sweep.labels[rows])
    return instances, labels


def _pieces(xyz: Floats, labels: Ints) -> Ints:
    places = np.column_stack([np.round(xyz[:, :2] / _VOXEL) * _VOXEL, labels * 2 * _GAP])
    voxels, voxel_of = np.unique(places, axis=0, return_inverse=True)
    pairs = KDTree(voxels).query_pairs(_GAP, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(voxels),) * 2)
    return connected_components(graph, directed=False)[1][voxel_of.ravel()]
