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
from numba import njit, prange

from pointsec_ros.arrays import Floats, Ints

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

# The columns of three tables. A path has a row for its start and one for each level.
LEVEL, SUPPORT, FOOT, TOP, CELL_FIELDS = 0, 2, 4, 5, 6  # two levels, and the support of each
HEIGHT, DOUBT, AT, SLOPE, LAST_SLOPE, SCORE, BEFORE, RANK, PATH_FIELDS = range(9)
UNSEEN, CEILING, PROFILE_FIELDS = 2, 3, 4  # after HEIGHT and DOUBT
STOPS = 2 * RINGS + 1
_MIDDLES = RING / (1 / (np.arange(RINGS) + 0.5) - 1 / RINGS)


@njit(inline="always")
def _cell(place: Floats, i: int) -> int:
    return min(int(place[i, 1]), SECTORS - 1) * RINGS + min(int(place[i, 0]), RINGS - 1)


@njit(inline="always")
def _middle(ring: int) -> float:
    return _MIDDLES[ring]


@njit(inline="always")
def _width(distance: float) -> float:
    return (RING + distance / RINGS) ** 2 / RING


@njit(cache=True, error_model="numpy")
def cell_lows(count: int, xyz: Floats, place: Floats, low: Floats) -> None:
    single = np.float32
    for i in range(count):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        distance = np.sqrt(x * x + y * y)
        usable = np.isfinite(distance + z * z) & ((distance > 0) | (z != 0))
        # The bearing in quarter turns, by a cubic that is close enough to the arc tangent.
        side = abs(y) / (abs(x) + abs(y) + single(1e-20)) - single(0.5)
        turn = single(0.5) + side * (single(1.25) - side * side)
        turn = single(2) - turn if x < 0 else turn
        turn = single(4) - turn if y < 0 else turn
        ring = distance / (single(RING) + distance * single(1 / RINGS))
        place[i, 0] = ring if usable else single(-1)
        place[i, 1] = turn * single(SECTORS / 4)
    for i in range(count):
        if place[i, 0] >= 0:
            cell = _cell(place, i)
            low[cell] = min(low[cell], xyz[i, 2])


@njit(cache=True)
def cell_layers(
    count: int, xyz: Floats, place: Floats, firsts: Ints, low: Floats, layers: Ints
) -> None:
    for i in range(count):
        if place[i, 0] >= 0 and firsts[i]:
            cell = _cell(place, i)
            layer = (xyz[i, 2] - low[cell]) * np.float32(1 / LAYER)
            if layer < LAYERS:
                layers[cell, int(layer)] += 1


@njit(inline="always")
def _level(layers: Ints, cell: int, first: int, thickness: int) -> tuple[float, float]:
    """The height above the cell's lowest point, and the support: none unless the level is flat."""
    points = moment = above = 0
    for layer in range(first, min(first + thickness, LAYERS)):
        points += layers[cell, layer]
        moment += layers[cell, layer] * layer
    for layer in range(first + thickness, min(first + HEADROOM, LAYERS)):
        above += layers[cell, layer]
    support = min(points / FULL_SUPPORT, 1.0) if above <= CLUTTER * points else 0.0
    return moment / points * LAYER, support


@njit(cache=True, error_model="numpy")
def cell_levels(count: int, low: Floats, layers: Ints, cells: Floats) -> None:
    for cell in range(count):
        cells[cell, FOOT] = UNKNOWN
        if not layers[cell, 0]:
            continue
        relief = FLAT + FLAT_SLOPE * _width(_middle(cell % RINGS))
        thickness = min(int(relief / LAYER + 0.9), HEADROOM // 2)
        points = most = fullest = most_above = above = densest = foot = top = 0
        for layer in range(LAYERS):
            densest, top = max(densest, layers[cell, layer]), layer if layers[cell, layer] else top
            points += layers[cell, layer]
            if layer >= thickness:
                points -= layers[cell, layer - thickness]
            if points > most:
                most, fullest = points, max(layer - thickness + 1, 0)
            if (
                points > most_above
                and layer > 2 * thickness
                and not layers[cell, layer - thickness]
            ):
                most_above, above = points, layer - thickness + 1
        if fullest < thickness and most_above > SHEET * most:  # a road over its puddle's returns
            fullest = above
        while layers[cell, foot] < SOLID * densest:
            foot += 1
        cells[cell, FOOT], cells[cell, TOP] = low[cell] + foot * LAYER, low[cell] + top * LAYER
        for slot in range(2 if fullest else 1):
            height, cells[cell, SUPPORT + slot] = _level(layers, cell, slot * fullest, thickness)
            cells[cell, LEVEL + slot] = low[cell] + height


@njit(inline="always")
def _within_steepest(slope: float) -> float:
    return min(max(slope, -STEEPEST), STEEPEST)


@njit(inline="always")
def _heading(sector: int) -> tuple[float, float]:
    bearing = (sector + 0.5) * 2 * np.pi / SECTORS
    return np.cos(bearing), np.sin(bearing)


@njit(inline="always")
def _likeliest(cells: Floats, cell: int) -> int:
    """Of the cell's two levels."""
    fuller = cells[cell, SUPPORT + 1] > cells[cell, SUPPORT]
    return 1 if fuller and cells[cell, LEVEL + 1] < OVERHEAD else 0


@njit(cache=True, error_model="numpy")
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
            voters[2 * sector], voters[2 * sector + 1] = (
                (start, first, vote),
                (second_at, second, vote),
            )
        elif lone_at:
            voters[2 * sector] = lone_at, lone, LONE_VOTE


@njit(inline="always")
def _intercept(voters: Floats, sector: int) -> float:
    """The height at which the sector's run would pass under the sensor, or NaN if it has none."""
    near, far = voters[2 * sector], voters[2 * sector + 1]
    return near[1] - near[0] * (far[1] - near[1]) / (far[0] - near[0]) if far[2] else np.nan


@njit(inline="always")
def _standing(voters: Floats, sector: int) -> float:
    other = _intercept(voters, (sector + SECTORS // 2) % SECTORS)
    return 1.0 if abs(_intercept(voters, sector) - other) < MEETING else ONE_SIDED_VOTE


@njit(cache=True, error_model="numpy")
def fit_base(count: int, voters: Floats, base: Floats) -> None:
    """Least squares that forget outliers by degrees. Gives each sector's slope, then the height."""
    middle, along_x, along_y = NO_GROUND, 0.0, 0.0
    headings = [_heading(sector) for sector in range(SECTORS)]
    standings = [_standing(voters, sector) for sector in range(SECTORS)]
    for turn in range(BASE_ROUNDS):
        scale = BASE_FIT * BASE_ROUNDS / (turn + 1)
        total = x = y = z = xx = xy = yy = xz = yz = 0.0
        for i in range(2 * SECTORS):
            distance, height, weight = voters[i, 0], voters[i, 1], voters[i, 2] * standings[i // 2]
            u, v = distance * headings[i // 2][0], distance * headings[i // 2][1]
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
    for sector, (cos, sin) in enumerate(headings):
        base[sector] = along_x * cos + along_y * sin
    base[SECTORS] = middle


@njit(inline="always")
def _base_at(base: Floats, sector: int, ring: int) -> float:
    return base[SECTORS] + base[sector] * _middle(ring)


@njit(inline="always")
def _is_wet(wetness: Ints) -> bool:
    return wetness[1] > WET_SHARE * wetness[0]


@njit(error_model="numpy")
def _extend(path: Floats, stop: int, before: int, support: float, lean: float, wet: bool) -> None:
    """Reach `stop` from `before`, if no better way to it is known."""
    gap = path[stop, AT] - path[before, AT]
    if gap <= 0:
        return
    slope, width = path[before, SLOPE], _width(path[stop, AT])
    miss = path[stop, HEIGHT] - path[before, HEIGHT] - slope * gap
    turned = miss - (path[before, LAST_SLOPE] - slope) * gap
    if abs(turned) < abs(miss):  # the last stretch was a change of grade, and not a step
        slope, miss = path[before, LAST_SLOPE], turned
    slack = SLACK + (SLACK_GROWTH if before else START_SLACK_GROWTH) * gap
    slack += abs(slope + lean) * width / 2  # a level may lie anywhere in its cell
    excess = max(abs(miss) - slack, 0)
    cost = RISE_COST * excess if miss > 0 else min(DROP_COST * excess, MOST_DROP_COST)
    cost *= WET_DROP_COST if wet and miss < 0 else 1
    earned = support * min(width, STRIDE)
    score = path[before, SCORE] + earned - cost
    if score > path[stop, SCORE] + TIE:
        path[stop, SCORE], path[stop, BEFORE] = score, before
        path[stop, SLOPE] = _within_steepest(slope + miss / (gap + SLOPE_MEMORY))
        stretch = slope + miss / gap
        gradual = before and gap > LEAST_STRETCH and abs(stretch) < RUN_SLOPE
        path[stop, LAST_SLOPE] = stretch if gradual else path[stop, SLOPE]
        doubt = max(path[before, DOUBT] + miss - FORGIVEN * earned, 0)
        behind = before and path[stop, RANK] > path[before, RANK] + 1
        hidden = gap > HIDDEN_CELLS * width and (behind or miss < -slack)
        path[stop, DOUBT] = max(doubt, HIDDEN_DOUBT) if hidden else doubt


@njit(inline="always")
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
            path[stop, AT], path[stop, RANK], path[stop, SCORE] = _middle(ring), rank, -np.inf
            path[stop, HEIGHT] = cells[cell, LEVEL + slot] - _base_at(base, sector, ring)
            first = max(stop - LOOK_BACK, 1)
            for row in range(first - 2, stop):  # the start, the best so far, and the latest
                before = row if row >= first else best if row == first - 1 else 0
                _extend(path, stop, before, support, base[sector], wet)
            if path[stop, SCORE] > path[best, SCORE] + TIE:
                best = stop
    return best


@njit(cache=True, error_model="numpy")
def trace_sectors(
    count: int, cells: Floats, base: Floats, wetness: Ints, paths: Floats, profiles: Floats
) -> None:
    """A profile gives each ring a height, a doubt, and the distance to a level that was seen."""
    for sector in range(count):
        path = paths[sector]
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
            profiles[ring, sector, HEIGHT] = path[inner, HEIGHT] + rise
            profiles[ring, sector, DOUBT] = path[outer if beyond else inner, DOUBT]
            profiles[ring, sector, UNSEEN] = unseen


@njit(inline="always")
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


@njit(cache=True, error_model="numpy")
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
    for sector in range(count):
        profile, sunk = profiles[:, sector], 0.0
        for ring in range(0 if _is_wet(wetness) else RINGS):
            cell, level = sector * RINGS + ring, _base_at(base, sector, ring)
            height, unseen = profile[ring, HEIGHT], profile[ring, UNSEEN]
            sunk = min(sunk, SINK_SLOPE * unseen)
            if unseen and _buries(low, layers, cells, cell, level + height - sunk):
                sunk = min(level + height - cells[cell, FOOT], SINK_SLOPE * unseen)
                profile[ring, UNSEEN] = min(unseen, FOOT_UNSEEN)
                if ring and profile[ring - 1, UNSEEN]:  # the thing may straddle the two cells
                    lead_in = min(profile[ring - 1, HEIGHT], height - sunk + MAX_STEP / 2)
                    profile[ring - 1, HEIGHT] = lead_in
                    profile[ring - 1, UNSEEN] = min(profile[ring - 1, UNSEEN], 2 * FOOT_UNSEEN)
            profile[ring, HEIGHT] = height - sunk
        for ring in range(RINGS):
            profile[ring, CEILING] = profile[ring, HEIGHT] + SIDE_SLOPE * profile[ring, UNSEEN]
        for ring in range(RINGS):
            foot = cells[sector * RINGS + ring, FOOT]
            if foot == UNKNOWN or _is_wet(wetness):
                continue
            foot -= _base_at(base, sector, ring)
            for near in range(max(ring - FOOT_REACH, 0), min(ring + FOOT_REACH + 1, RINGS)):
                leeway = FOOT_SLOPE * abs(_middle(near) - _middle(ring))
                profile[near, CEILING] = min(profile[near, CEILING], foot + leeway)


@njit(inline="always")
def _drop_roofs(profile: Floats, arc: float) -> None:
    for direction in (1, -1):
        ceiling = UNKNOWN
        for step in range(-SECTORS // 4, SECTORS):
            sector = direction * step & SECTORS - 1
            ceiling = min(ceiling + SIDE_SLOPE * arc, profile[sector, CEILING])
            if profile[sector, DOUBT] > MAX_STEP and profile[sector, HEIGHT] > ceiling + MAX_STEP:
                profile[sector, UNSEEN] = UNKNOWN


@njit(cache=True, error_model="numpy")
def blend_rings(count: int, profiles: Floats, base: Floats, trust: Floats, surface: Floats) -> None:
    """A Kalman filter runs round each ring in both directions, and the two are averaged."""
    for ring in range(count):
        profile, arc = profiles[ring], _middle(ring) * 2 * np.pi / SECTORS
        _drop_roofs(profile, arc)
        for direction in (1, -1):
            height, variance = 0.0, UNKNOWN * UNKNOWN
            for step in range(-SECTORS // 4, SECTORS):
                sector = direction * step & SECTORS - 1
                own = (ROUGHNESS + DRIFT * profile[sector, UNSEEN]) ** 2
                variance += SIDE_DRIFT * SIDE_DRIFT * arc
                gain = variance / (variance + own)
                height, variance = height + gain * (profile[sector, HEIGHT] - height), gain * own
                if step >= 0:
                    trust[ring, sector] += 1 / variance
                    surface[ring, sector] += height / variance
        for sector in range(SECTORS):
            surface[ring, sector] /= trust[ring, sector]
            surface[ring, sector] += _base_at(base, sector, ring)


@njit(cache=True, parallel=True)
def point_heights(count: int, xyz: Floats, place: Floats, surface: Floats, heights: Floats) -> None:
    half = np.float32(0.5)
    for i in prange(count):
        if place[i, 0] < 0:
            heights[i] = np.nan
            continue
        u, v = max(place[i, 0] - half, np.float32(0)), place[i, 1] + half
        ring, sector = min(int(u), RINGS - 2), int(v)
        u, v = u - np.float32(ring), v - np.float32(sector)
        right, left = sector - 1 & SECTORS - 1, sector & SECTORS - 1
        inner = surface[ring, right] + v * (surface[ring, left] - surface[ring, right])
        outer = surface[ring + 1, right] + v * (surface[ring + 1, left] - surface[ring + 1, right])
        heights[i] = xyz[i, 2] - (inner + u * (outer - inner))
