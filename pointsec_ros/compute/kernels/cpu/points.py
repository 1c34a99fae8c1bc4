"""Numba kernels over the neighbours of points."""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.cpu.lanes import GROUP, LANES, fill_keys, pool, sift

MAX_NEIGHBOURS = 32
_SHARES = 64  # into which light work is cut for the threads
_WORTH_THREADS = 1 << 19  # pairs compared, which take longer than waking a thread


@njit(cache=True, inline="always")
def _smallest(keys: Ints, k: int, best: Ints) -> None:
    for rank in range(0, k, GROUP):
        sift(keys, best[rank:])  # type: ignore[call-arg]


@njit
def _search(
    owner: int,
    queries: Floats,
    query_starts: Ints,
    points: Floats,
    starts: Ints,
    distinct: Ints,
    index_mask: int,
    found: Ints,
) -> None:
    k = found.shape[1]
    own = points[starts[owner] : starts[owner] + distinct[owner]]
    across = np.zeros((points.shape[1], LANES), np.float32)
    minima = np.empty((-(-len(own) // GROUP), LANES), np.int32)
    keys = np.empty((len(minima) * GROUP, LANES), np.int32)
    shortlist = np.empty((k * GROUP, LANES), np.int32)
    best = np.empty((MAX_NEIGHBOURS, LANES), np.int32)
    for first in range(query_starts[owner], query_starts[owner + 1], LANES):
        lanes = min(LANES, int(query_starts[owner + 1]) - first)
        for lane in range(lanes):
            for axis in range(len(across)):
                across[axis, lane] = queries[first + lane, axis]
        fill_keys(own, across, keys, minima, index_mask)  # type: ignore[call-arg]
        if k == 1:
            _smallest(minima, k, best)
        elif len(minima) < 3 * k:
            _smallest(keys, k, best)
        else:  # the k nearest all lie in the k groups with the least minima
            _smallest(minima, k, best)
            for rank in range(k):
                for lane in range(LANES):
                    row = best[rank, lane] & index_mask & -GROUP
                    for member in range(GROUP):
                        shortlist[rank * GROUP + member, lane] = keys[np.uint64(row + member), lane]
            _smallest(shortlist, k, best)
        for lane in range(lanes):
            for rank in range(k):
                key = best[rank if rank < len(own) else 0, lane]
                found[first + lane, rank] = starts[owner] + (key & index_mask)


@njit(cache=True, nogil=True, parallel=True)
def neighbours(
    count: int,
    queries: Floats,
    owners: Ints,
    query_starts: Ints,
    points: Floats,
    starts: Ints,
    distinct: Ints,
    k: int,
    index_mask: int,
    found: Ints,
) -> None:
    if count * index_mask < _WORTH_THREADS:
        for owner in range(len(distinct)):
            _search(owner, queries, query_starts, points, starts, distinct, index_mask, found)
    else:
        for task in prange(len(distinct)):
            owner = int(np.int64(task))
            _search(owner, queries, query_starts, points, starts, distinct, index_mask, found)


@njit
def _pool_rows(
    first: int, last: int, features: Floats, rows: Ints, pooled: Floats, winners: Ints
) -> None:
    width = features.shape[1]
    unrecorded = np.empty(width, np.int32)
    for i in range(first, last):
        holders = winners[i] if len(winners) else unrecorded
        for channel in range(0, width, LANES):
            pool(features, rows[i], pooled[i], holders, min(channel, width - LANES))  # type: ignore[call-arg]


@njit(cache=True, nogil=True, parallel=True)
def gather_max(
    count: int,
    features: Floats,
    width: int,
    rows: Ints,
    k: int,
    pooled: Floats,
    record: int,
    winners: Ints,
) -> None:
    if count * k < 4 * _WORTH_THREADS:
        _pool_rows(np.int64(0), len(pooled), features, rows, pooled, winners)
    else:
        for share in prange(_SHARES):
            first = len(pooled) * np.int64(share) // _SHARES
            last = len(pooled) * np.int64(share + 1) // _SHARES
            _pool_rows(first, last, features, rows, pooled, winners)
