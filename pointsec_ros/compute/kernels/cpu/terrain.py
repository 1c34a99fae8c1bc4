"""Numba kernels that trace the ground over a polar grid, and the constants that define it.

1. Each cell offers up to two flat levels: its lowest, and its fullest.
2. A plane is fitted to the nearest straight runs of levels, which are the road under the sensor.
   The rest works on heights above that base.
3. Each sector takes the path through its levels that covers the most ground with the fewest
   surprises. Roofs and ceilings above that path, and mirrored returns beneath it, are left out.
4. Where the ground is hidden, it is lowered to the foot of whatever it would bury, unless
   the road is wet: what lies beneath it is then more likely a mirrored return.
5. Each ring blends the sectors' profiles, so that hidden ground is taken from beside it.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, helper, kernel, scratch, single, whole

# A point at range r lies in ring r / (RING + r / RINGS): rings widen as a LiDAR's points thin out.
RING, RINGS, SECTORS = 0.45, 80, 128
LAYER, LAYERS = 0.1, 40  # a cell counts its points in layers, from its lowest one up
FLAT, FLAT_SLOPE = 0.1, 0.15  # a level's thickness, in metres and for each metre of its cell
HEADROOM = 15  # layers above a level that must be all but empty
CLUTTER = 0.1  # the points allowed there, as a share of the level's
FULL_SUPPORT = 8.0  # points
SHEET = 0.25  # of the points of a cell's lowest level, for a second one to count
SOLID = 0.35  # a cell's foot is its lowest layer that is this full, against its fullest

OVERHEAD = 0.3  # a level this high above the sensor may be a ceiling
RUN_LENGTH, RUN_SLACK, RUN_SLOPE = 3.0, 0.08, 0.25  # longer than a car's roof
NEAREST_RUN, LONGEST_RUN = 4.0, 9.0  # metres: near, long runs count most
MEETING, ONE_SIDED_VOTE = 0.3, 0.05  # a road meets the run on the sensor's other side; roofs do not
BODY_RANGE, BODY_DEPTH, BODY_VOTE = 2.5, 0.45, 0.02  # so close a run may be a bus's own roof
MIRRORED, WET_SHARE = 0.25, 0.04  # a road is wet if so many cells hold returns this far beneath it
LONE_VOTE = 1e-7  # of a sector that has no run, as in a small room
BASE_ROUNDS, BASE_FIT, BASE_STIFFNESS = 10, 0.05, 0.3

# A path earns the metres of ground that it covers, and pays for each metre that it misses the
# height which its slope foretold.
STRIDE = 1.5  # metres that one level can vouch for
SLACK, SLACK_GROWTH, START_SLACK_GROWTH = 0.05, 0.02, 0.04
RISE_COST, DROP_COST, MOST_DROP_COST = 8.0, 1.5, 1.5
SLOPE_MEMORY, LEAST_STRETCH, STEEPEST = 2.5, 1.0, 0.35
WET_DROP_COST = 5.0  # times the dry one
HIDDEN_DOUBT, HIDDEN_CELLS = 0.4, 2.5  # of a level so far behind something, or beyond a drop
LOOK_BACK, TIE = 8, 1e-4  # levels; and scores that only rounding tells apart
FORGIVEN = 0.05  # metres of unexplained rise, for each metre of ground that follows it

# A level that a path had to climb to is doubted. It may stand a step above the ground nearby.
MAX_STEP, SIDE_SLOPE, FOOT_SLOPE, FOOT_REACH = 0.25, 0.15, 0.25, 2
LEAST_BURIED, BURIED_DEPTH = 0.25, 0.2  # metres: how tall a thing is, and how deep its top may lie
SINK_SLOPE, FOOT_UNSEEN = 1.0, 0.5  # how fast hidden ground may fall, and what a foot is worth
ROUGHNESS, DRIFT, SIDE_DRIFT = 0.03, 0.03, 0.06  # of the ground: in metres, and for each metre
FALL_GOES_ON, RISE_GOES_ON = 30.0, 4.0  # metres, beyond the last level that was seen
NO_GROUND, UNKNOWN = -1000.0, 1e6  # with no ground in sight, all that is seen stands far above it

# The fields of three tables. A path has a row for its start and one for each level.
LEVEL, SUPPORT, FOOT, TOP, CELL_FIELDS = 0, 2, 4, 5, 6  # two levels, and the support of each
HEIGHT, DOUBT, AT, SLOPE, LAST_SLOPE, SCORE, BEFORE, RANK, WIDTH, PATH_FIELDS = range(10)
UNSEEN, CEILING, PROFILE_FIELDS = 2, 3, 4  # after HEIGHT and DOUBT
STOPS = 2 * RINGS + 1
_MIDDLES = RING / (1 / (np.arange(RINGS) + 0.5) - 1 / RINGS)
_ARCS = (_MIDDLES * 2 * np.pi / SECTORS).astype(np.float32)
_HEADINGS = np.exp((np.arange(SECTORS) + 0.5) * 2j * np.pi / SECTORS)


@helper
def _cell(place: Floats, i: int) -> int:
    ring, sector = whole(place.flat[at(2 * i)]), whole(place.flat[at(2 * i + 1)])
    return at(min(sector, SECTORS - 1) * RINGS + min(ring, RINGS - 1))


@helper
def _middle(ring: int) -> float:
    return _MIDDLES[at(ring)]


@helper
def _width(distance: float) -> float:
    return (RING + distance / RINGS) ** 2 / RING


@kernel
def cell_lows(count: int, xyz: Floats, place: Floats, low: Floats) -> None:
    for i in range(count):
        x, y, z = xyz.flat[at(3 * i)], xyz.flat[at(3 * i + 1)], xyz.flat[at(3 * i + 2)]
        distance = np.sqrt(x * x + y * y)
        usable = np.isfinite(distance + z * z) & ((distance > 0) | (z != 0))
        # The bearing in quarter turns, by a cubic that is close enough to the arc tangent.
        side = abs(y) / (abs(x) + abs(y) + single(1e-20)) - single(0.5)
        turn = single(0.5) + side * (single(1.25) - side * side)
        turn = single(2) - turn if x < 0 else turn
        turn = single(4) - turn if y < 0 else turn
        ring = distance / (single(RING) + distance * single(1 / RINGS))
        place.flat[at(2 * i)] = ring if usable else single(-1)
        place.flat[at(2 * i + 1)] = turn * single(SECTORS / 4)
    for i in range(count):
        if place[i, 0] >= 0:
            cell = _cell(place, i)
            low[cell] = min(low[cell], xyz[i, 2])


@kernel
def cell_layers(
    count: int, xyz: Floats, place: Floats, repeats: Bytes, low: Floats, layers: Ints
) -> None:
    for i in range(count):
        if place[i, 0] >= 0 and not repeats[i]:
            cell = _cell(place, i)
            layer = (xyz[i, 2] - low[cell]) * np.float32(1 / LAYER)
            if layer < LAYERS:
                layers.flat[cell * at(LAYERS) + at(whole(layer))] += 1


@helper
def _level(layers: Ints, first: int, thickness: int, top: int) -> tuple[float, float]:
    """The height above the cell's lowest point, and the support: none unless the level is flat."""
    points = moment = above = 0
    for layer in range(first, min(first + HEADROOM, top + 1)):
        within = layers[at(layer)] * (layer < first + thickness)
        points, moment = points + within, moment + within * layer
        above += layers[at(layer)] - within
    support = min(points / FULL_SUPPORT, 1.0) if above <= CLUTTER * points else 0.0
    return moment / points * LAYER, support


@helper
def _fullest(layers: Ints, thickness: int, top: int) -> int:
    """The first layer of the cell's second level, or 0 if it has none."""
    points = most = fullest = most_above = above = 0
    for layer in range(min(top + thickness, LAYERS)):
        dropped = layers[at(layer - thickness)] if layer >= thickness else 0
        points += layers[at(layer)] - dropped
        if points > most:
            most, fullest = points, max(layer - thickness + 1, 0)
        if (points > most_above) & (layer > 2 * thickness) & (dropped == 0):
            most_above, above = points, layer - thickness + 1
    wet = fullest < thickness and most_above > SHEET * most  # a road over its puddle's returns
    return above if wet else fullest


@kernel
def cell_levels(count: int, low: Floats, layers: Ints, cells: Floats) -> None:
    for cell in range(count):
        cells[cell, FOOT] = UNKNOWN
        if low[cell] == np.inf:
            continue
        own, densest, top, foot = layers[cell], whole(0), whole(0), 0
        for layer in range(LAYERS):
            densest, top = max(densest, own[layer]), max(top, whole(layer * (own[layer] > 0)))
        while own[at(foot)] < SOLID * densest:
            foot += 1
        cells[cell, FOOT], cells[cell, TOP] = low[cell] + foot * LAYER, low[cell] + top * LAYER
        relief = FLAT + FLAT_SLOPE * _width(_middle(cell % RINGS))
        thickness = min(int(relief / LAYER + 0.9), HEADROOM // 2)
        fullest = _fullest(own, thickness, top) if top >= thickness else 0
        for slot in range(2 if fullest else 1):
            height, cells[cell, SUPPORT + slot] = _level(own, slot * fullest, thickness, top)
            cells[cell, LEVEL + slot] = low[cell] + height


@helper
def _within_steepest(slope: float) -> float:
    return min(max(slope, -STEEPEST), STEEPEST)


@helper
def _cast(voters: Floats, row: int, distance: float, height: float, vote: float) -> None:
    voters[row, 0], voters[row, 1], voters[row, 2] = distance, height, vote


@helper
def _likeliest(cells: Floats, cell: int) -> int:
    """Of the cell's two levels."""
    fuller = cells[cell, SUPPORT + 1] > cells[cell, SUPPORT]
    return 1 if fuller and cells[cell, LEVEL + 1] < OVERHEAD else 0


@kernel
def find_runs(count: int, low: Floats, cells: Floats, voters: Floats, wetness: Ints) -> None:
    """Two voters a sector, each a range, a height and a vote: from its nearest straight run.

    `wetness` counts the cells of those runs, and those of them that hold mirrored returns.
    """
    for sector in range(count):
        start = first = reach = last = second_at = second = slope = support = 0.0
        levels = misses = mirrored = 0
        lone, lone_at = UNKNOWN, 0.0
        for ring in range(RINGS):
            cell, distance = sector * RINGS + ring, _middle(ring)
            slot = _likeliest(cells, cell)
            height, gap = cells[cell, LEVEL + slot], distance - reach
            if not cells[cell, SUPPORT + slot]:
                continue
            if height + SIDE_SLOPE * distance < lone + SIDE_SLOPE * lone_at:
                lone, lone_at = height, distance
            if height > OVERHEAD:
                continue
            slack = RUN_SLACK + (RUN_SLOPE if levels < 2 else SLACK_GROWTH) * gap
            if not levels or abs(height - last - slope * gap) > slack + abs(slope) * RING:
                misses += 1
                if levels > 1 and misses < 2:  # one stray level does not end a run
                    continue
                if second_at:
                    break
                start, first, levels, mirrored, support = distance, height, 0, 0, 0.0
            reach, last, levels, misses = distance, height, levels + 1, 0
            slope = (last - first) / (reach - start) if levels > 1 else 0.0
            support += cells[cell, SUPPORT + slot]
            mirrored += low[cell] < height - MIRRORED - abs(slope) * _width(distance)
            if not second_at and levels > 2 and reach - start > RUN_LENGTH:
                second_at, second = reach, last
        if second_at:
            wetness[0], wetness[1] = wetness[0] + levels, wetness[1] + mirrored
            vote = (min(reach - start, LONGEST_RUN) - RUN_LENGTH / 2) ** 2 * support / levels
            vote *= min(NEAREST_RUN / start, 1.0) ** 6
            vote *= BODY_VOTE if start < BODY_RANGE and first > -BODY_DEPTH else 1
            _cast(voters, 2 * sector, start, first, vote)
            _cast(voters, 2 * sector + 1, second_at, second, vote)
        elif lone_at:
            _cast(voters, 2 * sector, lone_at, lone, LONE_VOTE)


@helper
def _intercept(voters: Floats, sector: int) -> float:
    """The height at which the sector's run would pass under the sensor, or NaN if it has none."""
    near, far = voters[2 * sector], voters[2 * sector + 1]
    return near[1] - near[0] * (far[1] - near[1]) / (far[0] - near[0]) if far[2] else np.nan


@helper
def _standing(voters: Floats, sector: int) -> float:
    other = _intercept(voters, (sector + SECTORS // 2) % SECTORS)
    return 1.0 if abs(_intercept(voters, sector) - other) < MEETING else ONE_SIDED_VOTE


@kernel
def fit_base(count: int, voters: Floats, base: Floats) -> None:
    """Least squares that forget outliers by degrees. Gives each sector's slope, then the height."""
    middle, along_x, along_y = NO_GROUND, 0.0, 0.0
    standings = scratch(1, SECTORS)[0]
    for sector in range(SECTORS):
        standings[sector] = _standing(voters, sector)
    for turn in range(BASE_ROUNDS):
        scale = BASE_FIT * BASE_ROUNDS / (turn + 1)
        total = x = y = z = xx = xy = yy = xz = yz = 0.0
        for i in range(2 * SECTORS):
            distance, height, weight = voters[i, 0], voters[i, 1], voters[i, 2] * standings[i // 2]
            u, v = distance * _HEADINGS[i // 2].real, distance * _HEADINGS[i // 2].imag
            miss = height - middle - along_x * u - along_y * v
            weight /= miss * miss + scale * scale if turn else 1.0
            total, x, y, z = total + weight, x + weight * u, y + weight * v, z + weight * height
            xx, xy, yy = xx + weight * u * u, xy + weight * u * v, yy + weight * v * v
            xz, yz = xz + weight * u * height, yz + weight * v * height
        if not total:
            break
        x, y, z = x / total, y / total, z / total
        xx, yy = xx / total - x * x + BASE_STIFFNESS, yy / total - y * y + BASE_STIFFNESS
        xy, xz, yz = xy / total - x * y, xz / total - x * z, yz / total - y * z
        along_x = _within_steepest((xz * yy - yz * xy) / (xx * yy - xy * xy))
        along_y = _within_steepest((yz * xx - xz * xy) / (xx * yy - xy * xy))
        middle = z - along_x * x - along_y * y
    for sector in range(SECTORS):
        base[sector] = along_x * _HEADINGS[sector].real + along_y * _HEADINGS[sector].imag
    base[SECTORS] = middle


@helper
def _base_at(base: Floats, sector: int, ring: int) -> float:
    return base[SECTORS] + base[sector] * _middle(ring)


@helper
def _is_wet(wetness: Ints) -> bool:
    return wetness[1] > WET_SHARE * wetness[0]


@helper
def _step(path: Floats, stop: int, before: int, lean: float) -> tuple[float, float, float, float]:
    """From `before` to `stop`: the gap, the slope to go by, its miss, and the slack for that."""
    gap, slope = path[stop, AT] - path[before, AT], path[before, SLOPE]
    miss = path[stop, HEIGHT] - path[before, HEIGHT] - slope * gap
    turned = miss - (path[before, LAST_SLOPE] - slope) * gap
    graded = abs(turned) < abs(miss)  # the last stretch was a change of grade, and not a step
    slope, miss = path[before, LAST_SLOPE] if graded else slope, turned if graded else miss
    slack = SLACK + (SLACK_GROWTH if before else START_SLACK_GROWTH) * gap
    # A level may lie anywhere in its cell.
    return gap, slope, miss, slack + abs(slope + lean) * path[stop, WIDTH] / 2


@helper
def _extend(path: Floats, stop: int, best: int, support: float, lean: float, wet: bool) -> None:
    """Reach `stop` from the start, from the best so far or from one of the latest."""
    earned, first, here = (
        support * min(path[stop, WIDTH], STRIDE),
        max(stop - LOOK_BACK, 1),
        at(stop),
    )
    score, before, dropping = -np.inf, 0, WET_DROP_COST if wet else 1.0
    for row in range(first - 2, stop):
        other = row if row >= first else best if row == first - 1 else 0
        gap, _, miss, slack = _step(path, here, at(other), lean)
        excess = max(abs(miss) - slack, 0.0)
        rise, drop = RISE_COST * excess, min(DROP_COST * excess, MOST_DROP_COST) * dropping
        offer = path[at(other), SCORE] + earned - (rise if miss > 0 else drop)
        better = (gap > 0) & (offer > score + TIE)
        score, before = offer if better else score, other if better else before
    gap, slope, miss, slack = _step(path, here, at(before), lean)
    path[stop, SCORE], path[stop, BEFORE] = score, before
    path[stop, SLOPE] = _within_steepest(slope + miss / (gap + SLOPE_MEMORY))
    stretch = slope + miss / gap
    gradual = (before > 0) & (gap > LEAST_STRETCH) & (abs(stretch) < RUN_SLOPE)
    path[stop, LAST_SLOPE] = stretch if gradual else path[stop, SLOPE]
    behind = (before > 0) & (path[stop, RANK] > path[before, RANK] + 1)
    hidden = (gap > HIDDEN_CELLS * path[stop, WIDTH]) & (behind | (miss < -slack))
    doubt = path[before, DOUBT] + miss - FORGIVEN * earned
    path[stop, DOUBT] = max(doubt, HIDDEN_DOUBT if hidden else 0.0)


@helper
def _best_path(path: Floats, cells: Floats, base: Floats, sector: int, wet: bool) -> int:
    """Fills the table, and gives the row at which the best path ends."""
    stop = best = rank = 0
    for ring in range(RINGS):
        cell = sector * RINGS + ring
        rank += cells[cell, FOOT] < UNKNOWN  # among the cells that hold anything
        for slot in range(2):
            support = cells[cell, SUPPORT + slot]
            if not support:
                continue
            stop += 1
            path[stop, AT], path[stop, WIDTH] = _middle(ring), _width(_middle(ring))
            path[stop, RANK] = rank
            path[stop, HEIGHT] = cells[cell, LEVEL + slot] - _base_at(base, sector, ring)
            _extend(path, stop, best, support, base[sector], wet)
            if path[stop, SCORE] > path[best, SCORE] + TIE:
                best = stop
    return best


@kernel
def trace_sectors(count: int, cells: Floats, base: Floats, wetness: Ints, profiles: Floats) -> None:
    """A profile gives each ring a height, a doubt, and the distance to a level that was seen."""
    path = scratch(STOPS, PATH_FIELDS)
    for field in range(PATH_FIELDS):
        path[0, field] = 0
    for sector in range(count):
        inner = outer = _best_path(path, cells, base, sector, _is_wet(wetness))
        for ring in range(RINGS - 1, -1, -1):
            distance = np.float32(_middle(ring))
            while path[inner, AT] > distance:
                inner, outer = int(path[inner, BEFORE]), inner
            beyond, slope = distance - path[inner, AT], path[inner, SLOPE]
            if inner == outer:
                rise = slope * beyond / (1 + beyond / (RISE_GOES_ON if slope > 0 else FALL_GOES_ON))
                unseen = 2 * beyond
            else:
                share = beyond / (path[outer, AT] - path[inner, AT])
                rise = share * (path[outer, HEIGHT] - path[inner, HEIGHT])
                unseen = beyond * (1 - share)
            profiles[HEIGHT, sector, ring] = path[inner, HEIGHT] + rise
            profiles[DOUBT, sector, ring] = path[outer if beyond else inner, DOUBT]
            profiles[UNSEEN, sector, ring] = unseen


@helper
def _buries(low: Floats, layers: Ints, cells: Floats, cell: int, height: float) -> bool:
    """A mirror image also goes on beneath the ground, but more thinly than its object above."""
    foot, top = cells[cell, FOOT], cells[cell, TOP]
    if not (foot < height < top + BURIED_DEPTH and top - foot > LEAST_BURIED):
        return False
    cut, below, above, reached = int((height - low[cell]) / LAYER + 0.5), 0, 0, False
    for layer in range(max(cut - 5, 0), min(cut - 1, LAYERS)):
        reached |= layers[cell, layer] > 0
    for layer in range(max(2 * cut + 2 - LAYERS, 0), min(2 * cut + 2, LAYERS)):
        below += layers[cell, layer] if layer < cut else 0
        above += layers[cell, layer] if layer >= cut else 0
    # With nothing standing on it, what lies beneath must reach up to it: else it is a puddle's.
    return 3 * below >= 2 * above + 9 and (reached or top > height + LEAST_BURIED)


@kernel
def heed_feet(
    count: int,
    low: Floats,
    layers: Ints,
    cells: Floats,
    base: Floats,
    wetness: Ints,
    profiles: Floats,
) -> None:
    """Lowers hidden ground, and gives each cell a ceiling: the ground there can be no higher."""
    wet = _is_wet(wetness)
    for sector in range(count):
        heights, unseens, sunk = profiles[HEIGHT, sector], profiles[UNSEEN, sector], 0.0
        for ring in range(0 if wet else RINGS):
            cell, level = sector * RINGS + ring, _base_at(base, sector, ring)
            height, unseen = heights[ring], unseens[ring]
            sunk = min(sunk, SINK_SLOPE * unseen)
            if unseen and _buries(low, layers, cells, cell, level + height - sunk):
                sunk = min(level + height - cells[cell, FOOT], SINK_SLOPE * unseen)
                unseens[ring] = min(unseen, FOOT_UNSEEN)
                if ring and unseens[ring - 1]:  # the thing may straddle the two cells
                    heights[ring - 1] = min(heights[ring - 1], height - sunk + MAX_STEP / 2)
                    unseens[ring - 1] = min(unseens[ring - 1], 2 * FOOT_UNSEEN)
            heights[ring] = height - sunk
        ceilings = profiles[CEILING, sector]
        for ring in range(RINGS):
            ceilings[ring] = heights[ring] + SIDE_SLOPE * unseens[ring]
        for ring in range(0 if wet else RINGS):
            foot = cells[sector * RINGS + ring, FOOT]
            if foot == UNKNOWN:
                continue
            foot -= _base_at(base, sector, ring)
            for near in range(max(ring - FOOT_REACH, 0), min(ring + FOOT_REACH + 1, RINGS)):
                leeway = FOOT_SLOPE * abs(_middle(near) - _middle(ring))
                ceilings[at(near)] = min(ceilings[at(near)], foot + leeway)


@helper
def _drop_roofs(profiles: Floats, direction: int) -> None:
    ceilings = scratch(1, RINGS)[0]
    ceilings[:] = UNKNOWN
    for step in range(-SECTORS // 4, SECTORS):
        sector = direction * step & SECTORS - 1
        own, doubts = profiles[CEILING, sector], profiles[DOUBT, sector]
        heights, unseens = profiles[HEIGHT, sector], profiles[UNSEEN, sector]
        for ring in range(RINGS):
            ceilings[ring] = ceiling = min(
                ceilings[ring] + single(SIDE_SLOPE) * _ARCS[ring], own[ring]
            )
            roof = (doubts[ring] > single(MAX_STEP)) & (heights[ring] > ceiling + single(MAX_STEP))
            unseens[ring] = single(UNKNOWN) if roof else unseens[ring]


@helper
def _filter_rings(profiles: Floats, direction: int, trust: Floats, sums: Floats) -> None:
    heights, variances = scratch(1, RINGS)[0], scratch(1, RINGS)[0]
    heights[:], variances[:] = 0, UNKNOWN * UNKNOWN
    for step in range(-SECTORS // 4, SECTORS):
        sector = direction * step & SECTORS - 1
        seen, unseens = profiles[HEIGHT, sector], profiles[UNSEEN, sector]
        for ring in range(RINGS):
            error = single(ROUGHNESS) + single(DRIFT) * unseens[ring]
            variance = variances[ring] + single(SIDE_DRIFT * SIDE_DRIFT) * _ARCS[ring]
            gain = variance / (variance + error * error)
            heights[ring] += gain * (seen[ring] - heights[ring])
            variances[ring] = gain * error * error
        for ring in range(RINGS if step >= 0 else 0):
            trust[sector, ring] += single(1) / variances[ring]
            sums[sector, ring] += heights[ring] / variances[ring]


@kernel
def blend_rings(count: int, profiles: Floats, base: Floats, surface: Floats) -> None:
    """A Kalman filter runs round each ring in both directions, and the two are averaged."""
    trust = scratch(SECTORS, RINGS)
    sums = scratch(SECTORS, RINGS)
    trust[:] = sums[:] = 0
    for direction in (1, -1):
        _drop_roofs(profiles, direction)
    for direction in (1, -1):
        _filter_rings(profiles, direction, trust, sums)
    for ring in range(count):
        for sector in range(SECTORS):
            height = sums[sector, ring] / trust[sector, ring]
            surface[ring, sector] = height + _base_at(base, sector, ring)


@helper
def _along_ring(surface: Floats, ring: int, sector: int, share: float) -> float:
    right: float = surface.flat[at(ring * SECTORS + (sector - 1 & SECTORS - 1))]
    left: float = surface.flat[at(ring * SECTORS + (sector & SECTORS - 1))]
    return right + share * (left - right)


@kernel
def point_heights(count: int, xyz: Floats, place: Floats, surface: Floats, heights: Floats) -> None:
    own = scratch(RINGS, SECTORS)  # no output can lie there: LLVM may gather
    for cell in range(RINGS * SECTORS):
        own.flat[cell] = surface.flat[cell]
    for i in range(count):
        usable, turn = place.flat[at(2 * i)] >= 0, place.flat[at(2 * i + 1)]
        u = max(place.flat[at(2 * i)] - single(0.5), single(0))
        v = turn + single(0.5) if usable else single(0)
        ring, sector = min(whole(u), whole(RINGS - 2)), whole(v)
        u, v = u - single(ring), v - single(sector)
        inner, outer = _along_ring(own, ring, sector, v), _along_ring(own, ring + 1, sector, v)
        height = xyz.flat[at(3 * i + 2)] - (inner + u * (outer - inner))
        heights[i] = height if usable else single(np.nan)
