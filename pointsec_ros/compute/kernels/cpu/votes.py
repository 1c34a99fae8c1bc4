"""Numba kernels from what the segmenter says of each column to groups of points."""

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.cpu.columns import BANDS, TRAITS
from pointsec_ros.compute.kernels.cpu.common import at, bits_of, helper, kernel, single
from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS

LEAST_CHANCE = 0.3  # of holding a road user, for a column to vote
SIZE_REACH, SIZE_POWER, DOUBT_REACH = 0.8, 0.7, 2.0  # how far a vote looks for a surer one

# A vote's fields. Size is a third coordinate, so that a person never joins the car beside them.
# PARTS counts the filled parts of the voxels that belong to the road user.
VOTE_X, VOTE_Y, SIZE, REACH, DOUBT, PARTS, COLUMN_X, COLUMN_Y, VOTE_FIELDS = range(9)


@helper
def _sort_key(value: float, row: int) -> int:
    """Floats sort as their bits do, backwards when negative."""
    bits = bits_of(value)
    return (~(bits & 0x7FFFFFFF) if bits >> 31 else bits) << 32 | row


@kernel
def cast_votes(
    count: int,
    chances: Floats,
    classes: int,
    band_logits: Floats,
    bands: Ints,
    offsets: Floats,
    log_doubts: Floats,
    log_sizes: Floats,
    traits: Floats,
    middles: Floats,
    votes: Floats,
    keys: Ints,
    total: Ints,
) -> None:
    """Each column also gets a mask of the `bands` that belong to its road user.

    Row 0 gets a vote that is out of every other's reach, to fill spare rows with.
    """
    votes[0, VOTE_X], bands[0] = np.inf, 0
    for field in range(1, VOTE_FIELDS):
        votes[0, field] = 0
    for row in range(1, count):
        mask = 0
        for band in range(BANDS):
            mask |= (band_logits[row, band] > 0) << band
        bands[row] = mask
        if not (chances[classes - 1, row] < single(1 - LEAST_CHANCE) and middles[row, 0]):
            continue
        size, doubt, parts = np.exp(log_sizes[row]), np.exp(log_doubts[row]), single(0)
        for band in range(BANDS):
            lower = traits.flat[at(row * TRAITS + 4 * band)] ** 2
            upper = traits.flat[at(row * TRAITS + 4 * band + 1)] ** 2
            parts += np.rint(lower * lower + upper * upper) * single(bands[row] >> band & 1)
        for axis in range(2):
            votes[row, VOTE_X + axis] = middles[row, axis] + offsets[axis, row]
            votes[row, COLUMN_X + axis] = middles[row, axis]
        votes[row, SIZE], votes[row, DOUBT], votes[row, PARTS] = size, doubt, parts
        reach = single(SIZE_REACH) * np.exp(single(SIZE_POWER) * log_sizes[row])
        votes[row, REACH] = reach + single(DOUBT_REACH) * doubt
        keys[total[0]] = _sort_key(votes[row, VOTE_X], row)
        total[0] += 1


@kernel
def follow_votes(count: int, votes: Floats, leaders: Ints) -> None:
    """The votes are sorted by x."""
    for i in range(count):
        nearest, leader, doubt = votes[i, REACH] ** 2, i, votes[i, DOUBT]
        for step in (-1, 1):
            j = i + step
            while 0 <= j < count:
                x = votes[at(j), VOTE_X] - votes[i, VOTE_X]
                if not x * x < nearest:
                    break
                y, z = votes[at(j), VOTE_Y] - votes[i, VOTE_Y], votes[at(j), SIZE] - votes[i, SIZE]
                squared, other = x * x + (y * y + z * z), votes[at(j), DOUBT]
                if ((other < doubt) | (other == doubt) & (j < i)) & (squared < nearest):
                    nearest, leader = squared, j
                j += step
        leaders[i] = leader


@kernel
def last_leaders(count: int, leaders: Ints, last: Ints) -> None:
    for i in range(count):
        j = i
        while leaders[at(j)] != j:
            j = leaders[at(j)]
        last[i] = j


@kernel
def weigh_groups(
    count: int, votes: Floats, rows: Ints, groups: Ints, column_group: Ints, parts: Ints
) -> None:
    for i in range(count):
        column_group[rows[i]] = groups[i]
        parts[groups[i]] += int(votes[i, PARTS])


@helper
def _belongs(voxel: int, bands: Ints) -> bool:
    return bool(bands[at(voxel) // at(BANDS)] >> np.int32(at(voxel) % at(BANDS)) & 1)


@kernel
def claim_points(
    count: int,
    voxels: Ints,
    bands: Ints,
    column_group: Ints,
    parts: Ints,
    point_group: Ints,
    counts: Ints,
) -> None:
    for i in range(count):
        group = column_group[at(voxels[i]) // at(BANDS)] if voxels[i] else -1
        if group >= 0 and parts[at(group)] >= MIN_POINTS and _belongs(voxels[i], bands):
            point_group[i] = group
            counts[at(group)] += 1


@kernel
def mean_chances(
    count: int,
    members: Ints,
    starts: Ints,
    voxels: Ints,
    bands: Ints,
    chances: Floats,
    classes: int,
    rows: int,
    means: Floats,
) -> None:
    """For each class of each object. A point in no road user's band is surely background."""
    for owner in range(count // classes):
        means[owner, classes - 1] = 1
        for k in range(classes - 1):
            total = single(0)
            for j in range(starts[owner], starts[owner + 1]):
                voxel = voxels[at(members[at(j)])]
                chance = chances.flat[at(k * rows) + at(voxel) // at(BANDS)]
                total += chance * single(_belongs(voxel, bands))
            means[owner, k] = total / max(starts[owner + 1] - starts[owner], 1)
            means[owner, classes - 1] -= means[owner, k]
