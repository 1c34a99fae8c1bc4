// The twins of cpu/terrain.py, one thread for each point, cell, sector or ring.

#define FULL_TURN 6.2831853f

__device__ int polar_cell(const float* place) {
  return min((int)place[1], SECTORS - 1) * RINGS + min((int)place[0], RINGS - 1);
}

__device__ float ring_middle(int ring) { return RING * (ring + 0.5f) / (1 - (ring + 0.5f) / RINGS); }

__device__ float ring_width(float distance) {
  return (RING + distance / RINGS) * (RING + distance / RINGS) / RING;
}

__device__ float within_steepest(float slope) { return fminf(fmaxf(slope, -STEEPEST), STEEPEST); }

__device__ float base_at(const float* base, int sector, int ring) {
  return base[SECTORS] + base[sector] * ring_middle(ring);
}

extern "C" __global__ void cell_lows(int count, const float* xyz, float* place, float* low) {
  ITEM;
  const float x = xyz[3 * i], y = xyz[3 * i + 1], z = xyz[3 * i + 2];
  const float distance = sqrtf(x * x + y * y);
  const bool usable = isfinite(distance + z * z) && (distance > 0 || z != 0);
  const float side = fabsf(y) / (fabsf(x) + fabsf(y) + 1e-20f) - 0.5f;
  float turn = 0.5f + side * (1.25f - side * side);
  if (x < 0) turn = 2 - turn;
  if (y < 0) turn = 4 - turn;
  place += 2 * i;
  place[0] = usable ? distance / (RING + distance * (1.f / RINGS)) : -1;
  place[1] = turn * (SECTORS / 4);
  if (usable) lower_to(low + polar_cell(place), z);
}

extern "C" __global__ void cell_layers(
    int count, const float* xyz, const float* place, const int* firsts, const float* low,
    int* layers) {
  ITEM;
  if (place[2 * i] < 0 || !firsts[i]) return;
  const int cell = polar_cell(place + 2 * i);
  const float layer = (xyz[3 * i + 2] - low[cell]) * (1 / LAYER);
  if (layer < LAYERS) atomicAdd(layers + cell * LAYERS + (int)layer, 1);
}

extern "C" __global__ void cell_levels(int count, const float* low, const int* layers, float* cells) {
  ITEM;
  layers += i * LAYERS, cells += i * CELL_FIELDS;
  cells[FOOT] = UNKNOWN;
  if (!layers[0]) return;
  const float relief = FLAT + FLAT_SLOPE * ring_width(ring_middle(i % RINGS));
  const int thickness = min((int)(relief / LAYER + 0.9f), HEADROOM / 2);
  int window = 0, most = 0, fullest = 0, most_above = 0, sheet = 0, densest = 0, foot = 0, top = 0;
  for (int layer = 0; layer < LAYERS; ++layer) {
    densest = max(densest, layers[layer]), top = layers[layer] ? layer : top;
    window += layers[layer] - (layer >= thickness ? layers[layer - thickness] : 0);
    if (window > most) most = window, fullest = max(layer - thickness + 1, 0);
    if (window > most_above && layer > 2 * thickness && !layers[layer - thickness])
      most_above = window, sheet = layer - thickness + 1;
  }
  if (fullest < thickness && most_above > SHEET * most) fullest = sheet;
  while (layers[foot] < SOLID * densest) ++foot;
  cells[FOOT] = low[i] + foot * LAYER, cells[TOP] = low[i] + top * LAYER;
  for (int slot = 0; slot < (fullest ? 2 : 1); ++slot) {
    const int first = slot * fullest;
    float points = 0, moment = 0, above = 0;
    for (int layer = first; layer < min(first + HEADROOM, LAYERS); ++layer)
      if (layer < first + thickness) points += layers[layer], moment += layers[layer] * layer;
      else above += layers[layer];
    cells[LEVEL + slot] = low[i] + moment / points * LAYER;
    cells[SUPPORT + slot] = above <= CLUTTER * points ? fminf(points / FULL_SUPPORT, 1.f) : 0;
  }
}

extern "C" __global__ void find_runs(
    int count, const float* low, const float* cells, float* voters, int* wetness) {
  ITEM;
  float start = 0, first = 0, reach = 0, last = 0, second_at = 0, second = 0, slope = 0, support = 0;
  float lone = UNKNOWN, lone_at = 0;
  int levels = 0, misses = 0, mirrored = 0;
  for (int ring = 0; ring < RINGS; ++ring) {
    const float* cell = cells + (i * RINGS + ring) * CELL_FIELDS;
    cell += cell[SUPPORT + 1] > cell[SUPPORT] && cell[LEVEL + 1] < OVERHEAD;
    if (!cell[SUPPORT]) continue;
    const float distance = ring_middle(ring), height = cell[LEVEL], gap = distance - reach;
    if (height + SIDE_SLOPE * distance < lone + SIDE_SLOPE * lone_at) lone = height, lone_at = distance;
    if (height > OVERHEAD) continue;
    const float slack = RUN_SLACK + (levels < 2 ? RUN_SLOPE : SLACK_GROWTH) * gap;
    if (!levels || fabsf(height - last - slope * gap) > slack + fabsf(slope) * RING) {
      if (++misses < 2 && levels > 1) continue;
      if (second_at) break;
      start = distance, first = height, levels = 0, mirrored = 0, support = 0;
    }
    reach = distance, last = height, ++levels, misses = 0, support += cell[SUPPORT];
    slope = levels > 1 ? (last - first) / (reach - start) : 0;
    mirrored += low[i * RINGS + ring] < height - MIRRORED - fabsf(slope) * ring_width(distance);
    if (!second_at && levels > 2 && reach - start > RUN_LENGTH) second_at = reach, second = last;
  }
  voters += 6 * i;
  if (second_at) {
    atomicAdd(wetness, levels), atomicAdd(wetness + 1, mirrored);
    const float near = fminf(NEAREST_RUN / start, 1.f);
    const float length = fminf(reach - start, LONGEST_RUN) - RUN_LENGTH / 2;
    const float body = start < BODY_RANGE && first > -BODY_DEPTH ? BODY_VOTE : 1;
    voters[0] = start, voters[1] = first, voters[3] = second_at, voters[4] = second;
    voters[2] = voters[5] = length * length * support / levels * powf(near, 6) * body;
  } else if (lone_at) {
    voters[0] = lone_at, voters[1] = lone, voters[2] = LONE_VOTE;
  }
}

__device__ float intercept(const float* voters, int sector) {
  const float *near = voters + 6 * sector, *far = near + 3;
  return far[2] ? near[1] - near[0] * (far[1] - near[1]) / (far[0] - near[0]) : NOT_A_NUMBER;
}

// One block. Its threads share out the sectors, and the first of them fits the plane.
extern "C" __global__ void fit_base(int count, const float* voters, float* base) {
  __shared__ float cos[SECTORS], sin[SECTORS], standings[SECTORS];
  for (int sector = threadIdx.x; sector < SECTORS; sector += BLOCK) {
    const float bearing = (sector + 0.5f) * FULL_TURN / SECTORS;
    cos[sector] = cosf(bearing), sin[sector] = sinf(bearing);
    const float other = intercept(voters, (sector + SECTORS / 2) % SECTORS);
    standings[sector] = fabsf(intercept(voters, sector) - other) < MEETING ? 1 : ONE_SIDED_VOTE;
  }
  __syncthreads();
  ITEM;
  float middle = NO_GROUND, along_x = 0, along_y = 0;
  for (int turn = 0; turn < BASE_ROUNDS; ++turn) {
    const float scale = BASE_FIT * BASE_ROUNDS / (turn + 1);
    float total = 0, x = 0, y = 0, z = 0, xx = 0, xy = 0, yy = 0, xz = 0, yz = 0;
    for (int j = 0; j < 2 * SECTORS; ++j) {
      const float u = voters[3 * j] * cos[j / 2], v = voters[3 * j] * sin[j / 2];
      const float height = voters[3 * j + 1], miss = height - middle - along_x * u - along_y * v;
      const float vote = voters[3 * j + 2] * standings[j / 2];
      const float weight = vote / (turn ? miss * miss + scale * scale : 1);
      total += weight, x += weight * u, y += weight * v, z += weight * height;
      xx += weight * u * u, xy += weight * u * v, yy += weight * v * v;
      xz += weight * u * height, yz += weight * v * height;
    }
    if (!total) break;
    x /= total, y /= total, z /= total;
    xx = xx / total - x * x + BASE_STIFFNESS, yy = yy / total - y * y + BASE_STIFFNESS;
    xy = xy / total - x * y, xz = xz / total - x * z, yz = yz / total - y * z;
    along_x = within_steepest((xz * yy - yz * xy) / (xx * yy - xy * xy));
    along_y = within_steepest((yz * xx - xz * xy) / (xx * yy - xy * xy));
    middle = z - along_x * x - along_y * y;
  }
  for (int sector = 0; sector < SECTORS; ++sector)
    base[sector] = along_x * cos[sector] + along_y * sin[sector];
  base[SECTORS] = middle;
}

__device__ bool is_wet(const int* wetness) { return wetness[1] > WET_SHARE * wetness[0]; }

typedef float Stop[PATH_FIELDS];

__device__ void extend_path(Stop* path, int stop, int before, float support, float lean, bool wet) {
  float *to = path[stop], *from = path[before];
  const float gap = to[AT] - from[AT];
  if (gap <= 0) return;
  float slope = from[SLOPE], miss = to[HEIGHT] - from[HEIGHT] - slope * gap;
  const float width = ring_width(to[AT]), turned = miss - (from[LAST_SLOPE] - slope) * gap;
  if (fabsf(turned) < fabsf(miss)) slope = from[LAST_SLOPE], miss = turned;
  const float slack = SLACK + (before ? SLACK_GROWTH : START_SLACK_GROWTH) * gap
      + fabsf(slope + lean) * width / 2;
  const float excess = fmaxf(fabsf(miss) - slack, 0.f), earned = support * fminf(width, STRIDE);
  const float drop_cost = fminf(DROP_COST * excess, MOST_DROP_COST) * (wet ? WET_DROP_COST : 1);
  const float cost = miss > 0 ? RISE_COST * excess : drop_cost;
  const float score = from[SCORE] + earned - cost;
  if (!(score > to[SCORE] + TIE)) return;
  to[SCORE] = score, to[BEFORE] = before;
  to[SLOPE] = within_steepest(slope + miss / (gap + SLOPE_MEMORY));
  const float stretch = slope + miss / gap;
  const bool gradual = before && gap > LEAST_STRETCH && fabsf(stretch) < RUN_SLOPE;
  to[LAST_SLOPE] = gradual ? stretch : to[SLOPE];
  const bool behind = before && to[RANK] > from[RANK] + 1;
  const bool hidden = gap > HIDDEN_CELLS * width && (behind || miss < -slack);
  to[DOUBT] = fmaxf(from[DOUBT] + miss - FORGIVEN * earned, hidden ? HIDDEN_DOUBT : 0.f);
}

__device__ int best_path(Stop* path, const float* cells, const float* base, int sector, bool wet) {
  int stop = 0, best = 0, rank = 0;
  for (int level = 0; level < 2 * RINGS; ++level) {
    const float* cell = cells + (sector * RINGS + level / 2) * CELL_FIELDS + level % 2;
    rank += level % 2 == 0 && cell[FOOT] < UNKNOWN;
    if (!cell[SUPPORT]) continue;
    path[++stop][RANK] = rank;
    path[stop][AT] = ring_middle(level / 2), path[stop][SCORE] = -INFINITE;
    path[stop][HEIGHT] = cell[LEVEL] - base_at(base, sector, level / 2);
    const int first = max(stop - LOOK_BACK, 1);
    for (int row = first - 2; row < stop; ++row) {
      const int before = row >= first ? row : row == first - 1 ? best : 0;
      extend_path(path, stop, before, cell[SUPPORT], base[sector], wet);
    }
    if (path[stop][SCORE] > path[best][SCORE] + TIE) best = stop;
  }
  return best;
}

extern "C" __global__ void trace_sectors(
    int count, const float* cells, const float* base, const int* wetness, float* paths,
    float* profiles) {
  ITEM;
  Stop* path = (Stop*)paths + i * STOPS;
  int inner = best_path(path, cells, base, i, is_wet(wetness)), outer = inner;
  for (int ring = RINGS - 1; ring >= 0; --ring) {
    const float distance = ring_middle(ring);
    while (path[inner][AT] > distance) outer = inner, inner = (int)path[inner][BEFORE];
    const float beyond = distance - path[inner][AT], slope = path[inner][SLOPE];
    float rise = slope * beyond / (1 + beyond / (slope > 0 ? RISE_GOES_ON : FALL_GOES_ON));
    float unseen = 2 * beyond;
    if (inner != outer) {
      const float share = beyond / (path[outer][AT] - path[inner][AT]);
      rise = share * (path[outer][HEIGHT] - path[inner][HEIGHT]), unseen = beyond * (1 - share);
    }
    float* profile = profiles + (ring * SECTORS + i) * PROFILE_FIELDS;
    profile[HEIGHT] = path[inner][HEIGHT] + rise, profile[UNSEEN] = unseen;
    profile[DOUBT] = path[beyond ? outer : inner][DOUBT];
  }
}

__device__ bool buries(float low, const int* layers, const float* cell, float height) {
  if (height <= cell[FOOT] || height >= cell[TOP] + BURIED_DEPTH) return false;
  if (cell[TOP] - cell[FOOT] <= LEAST_BURIED) return false;
  const int cut = (int)((height - low) / LAYER + 0.5f);
  int below = 0, above = 0;
  for (int layer = max(2 * cut + 2 - LAYERS, 0); layer < min(2 * cut + 2, LAYERS); ++layer)
    (layer < cut ? below : above) += layers[layer];
  bool reached = false;
  for (int layer = max(cut - 5, 0); layer < min(cut - 1, LAYERS); ++layer) reached |= layers[layer] > 0;
  return 3 * below >= 2 * above + 9 && (reached || cell[TOP] > height + LEAST_BURIED);
}

extern "C" __global__ void heed_feet(
    int count, const float* low, const int* layers, const float* cells, const float* base,
    const int* wetness, float* profiles) {
  ITEM;
  const int stride = SECTORS * PROFILE_FIELDS, dry_rings = is_wet(wetness) ? 0 : RINGS;
  low += i * RINGS, layers += i * RINGS * LAYERS, cells += i * RINGS * CELL_FIELDS;
  profiles += i * PROFILE_FIELDS;
  float sunk = 0;
  for (int ring = 0; ring < dry_rings; ++ring) {
    float *profile = profiles + ring * stride, *inner = profile - stride;
    const float *cell = cells + ring * CELL_FIELDS, level = base_at(base, i, ring);
    const float height = profile[HEIGHT], unseen = profile[UNSEEN];
    sunk = fminf(sunk, SINK_SLOPE * unseen);
    if (unseen && buries(low[ring], layers + ring * LAYERS, cell, level + height - sunk)) {
      sunk = fminf(level + height - cell[FOOT], SINK_SLOPE * unseen);
      profile[UNSEEN] = fminf(unseen, FOOT_UNSEEN);
      if (ring && inner[UNSEEN]) {
        inner[HEIGHT] = fminf(inner[HEIGHT], height - sunk + MAX_STEP / 2);
        inner[UNSEEN] = fminf(inner[UNSEEN], 2 * FOOT_UNSEEN);
      }
    }
    profile[HEIGHT] = height - sunk;
  }
  for (int ring = 0; ring < RINGS; ++ring) {
    float* profile = profiles + ring * stride;
    float ceiling = profile[HEIGHT] + SIDE_SLOPE * profile[UNSEEN];
    for (int near = max(ring - FOOT_REACH, 0); near < min(ring + FOOT_REACH + 1, dry_rings); ++near) {
      const float foot = cells[near * CELL_FIELDS + FOOT];
      const float leeway = FOOT_SLOPE * fabsf(ring_middle(near) - ring_middle(ring));
      if (foot < UNKNOWN) ceiling = fminf(ceiling, foot - base_at(base, i, near) + leeway);
    }
    profile[CEILING] = ceiling;
  }
}

extern "C" __global__ void blend_rings(
    int count, float* profiles, const float* base, float* trust, float* surface) {
  ITEM;
  profiles += i * SECTORS * PROFILE_FIELDS, trust += i * SECTORS, surface += i * SECTORS;
  const float arc = ring_middle(i) * FULL_TURN / SECTORS;
  for (int direction = 1; direction >= -1; direction -= 2) {
    float ceiling = UNKNOWN;
    for (int step = -SECTORS / 4; step < SECTORS; ++step) {
      float* profile = profiles + (direction * step & (SECTORS - 1)) * PROFILE_FIELDS;
      ceiling = fminf(ceiling + SIDE_SLOPE * arc, profile[CEILING]);
      if (profile[DOUBT] > MAX_STEP && profile[HEIGHT] > ceiling + MAX_STEP) profile[UNSEEN] = UNKNOWN;
    }
  }
  for (int direction = 1; direction >= -1; direction -= 2) {
    float height = 0, variance = UNKNOWN * UNKNOWN;
    for (int step = -SECTORS / 4; step < SECTORS; ++step) {
      const int sector = direction * step & (SECTORS - 1);
      const float* profile = profiles + sector * PROFILE_FIELDS;
      const float error = ROUGHNESS + DRIFT * profile[UNSEEN], own = error * error;
      variance += SIDE_DRIFT * SIDE_DRIFT * arc;
      const float gain = variance / (variance + own);
      height += gain * (profile[HEIGHT] - height), variance = gain * own;
      if (step >= 0) trust[sector] += 1 / variance, surface[sector] += height / variance;
    }
  }
  for (int sector = 0; sector < SECTORS; ++sector)
    surface[sector] = surface[sector] / trust[sector] + base_at(base, sector, i);
}

extern "C" __global__ void point_heights(
    int count, const float* xyz, const float* place, const float* surface, float* heights) {
  ITEM;
  if (place[2 * i] < 0) {
    heights[i] = NOT_A_NUMBER;
    return;
  }
  float u = fmaxf(place[2 * i] - 0.5f, 0.f), v = place[2 * i + 1] + 0.5f;
  const int ring = min((int)u, RINGS - 2), sector = (int)v;
  const int right = (sector - 1) & (SECTORS - 1), left = sector & (SECTORS - 1);
  u -= ring, v -= sector, surface += ring * SECTORS;
  const float inner = surface[right] + v * (surface[left] - surface[right]);
  surface += SECTORS;
  const float outer = surface[right] + v * (surface[left] - surface[right]);
  heights[i] = xyz[3 * i + 2] - (inner + u * (outer - inner));
}
