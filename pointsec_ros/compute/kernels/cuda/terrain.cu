// The twins of cpu/terrain.py, with a thread for each point or cell, and a block for each sector
// or ring. A block reads its part into shared memory together, since its steps depend on each other.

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
    int count, const float* xyz, const float* place, const bool* repeats, const float* low,
    int* layers) {
  ITEM;
  if (place[2 * i] < 0 || repeats[i]) return;
  const int cell = polar_cell(place + 2 * i);
  const float layer = (xyz[3 * i + 2] - low[cell]) * (1 / LAYER);
  if (layer < LAYERS) atomicAdd(layers + cell * LAYERS + (int)layer, 1);
}

extern "C" __global__ void cell_levels(int count, const float* low, const int* layers, float* cells) {
  ITEM;
  layers += i * LAYERS, cells += i * CELL_FIELDS;
  cells[FOOT] = UNKNOWN;
  if (low[i] == INFINITE) return;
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

struct Sector { float cells[RINGS * CELL_FIELDS], middles[RINGS]; };

__device__ void read_sector(Sector& own, const float* cells) {
  SHARE_OUT(j, RINGS * CELL_FIELDS) own.cells[j] = cells[blockIdx.x * RINGS * CELL_FIELDS + j];
  SHARE_OUT(ring, RINGS) own.middles[ring] = ring_middle(ring);
  __syncthreads();
}

extern "C" BY_BLOCK __global__ void find_runs(
    int count, const float* low, const float* cells, float* voters, int* wetness) {
  __shared__ Sector own;
  __shared__ float lows[RINGS];
  SHARE_OUT(ring, RINGS) lows[ring] = low[blockIdx.x * RINGS + ring];
  read_sector(own, cells);
  if (threadIdx.x) return;
  float start = 0, first = 0, reach = 0, last = 0, second_at = 0, second = 0, slope = 0, support = 0;
  float lone = UNKNOWN, lone_at = 0;
  int levels = 0, misses = 0, mirrored = 0;
  for (int ring = 0; ring < RINGS; ++ring) {
    const float* cell = own.cells + ring * CELL_FIELDS;
    cell += cell[SUPPORT + 1] > cell[SUPPORT] && cell[LEVEL + 1] < OVERHEAD;
    if (!cell[SUPPORT]) continue;
    const float distance = own.middles[ring], height = cell[LEVEL], gap = distance - reach;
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
    mirrored += lows[ring] < height - MIRRORED - fabsf(slope) * ring_width(distance);
    if (!second_at && levels > 2 && reach - start > RUN_LENGTH) second_at = reach, second = last;
  }
  voters += 6 * blockIdx.x;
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

extern "C" BY_BLOCK __global__ void fit_base(int count, const float* voters, float* base) {
  __shared__ float cos[SECTORS], sin[SECTORS], standings[SECTORS];
  SHARE_OUT(sector, SECTORS) {
    const float bearing = (sector + 0.5f) * FULL_TURN / SECTORS;
    cos[sector] = cosf(bearing), sin[sector] = sinf(bearing);
    const float other = intercept(voters, (sector + SECTORS / 2) % SECTORS);
    standings[sector] = fabsf(intercept(voters, sector) - other) < MEETING ? 1 : ONE_SIDED_VOTE;
  }
  __syncthreads();
  float middle = NO_GROUND, along_x = 0, along_y = 0;
  for (int turn = 0; turn < BASE_ROUNDS; ++turn) {
    const float scale = BASE_FIT * BASE_ROUNDS / (turn + 1);
    float sums[9] = {};
    auto& [total, x, y, z, xx, xy, yy, xz, yz] = sums;
    SHARE_OUT(j, 2 * SECTORS) {
      const float u = voters[3 * j] * cos[j / 2], v = voters[3 * j] * sin[j / 2];
      const float height = voters[3 * j + 1], miss = height - middle - along_x * u - along_y * v;
      const float vote = voters[3 * j + 2] * standings[j / 2];
      const float weight = vote / (turn ? miss * miss + scale * scale : 1);
      total += weight, x += weight * u, y += weight * v, z += weight * height;
      xx += weight * u * u, xy += weight * u * v, yy += weight * v * v;
      xz += weight * u * height, yz += weight * v * height;
    }
    sum_over_block(sums);
    if (!total) break;
    x /= total, y /= total, z /= total;
    xx = xx / total - x * x + BASE_STIFFNESS, yy = yy / total - y * y + BASE_STIFFNESS;
    xy = xy / total - x * y, xz = xz / total - x * z, yz = yz / total - y * z;
    along_x = within_steepest((xz * yy - yz * xy) / (xx * yy - xy * xy));
    along_y = within_steepest((yz * xx - xz * xy) / (xx * yy - xy * xy));
    middle = z - along_x * x - along_y * y;
  }
  SHARE_OUT(sector, SECTORS) base[sector] = along_x * cos[sector] + along_y * sin[sector];
  if (threadIdx.x == 0) base[SECTORS] = middle;
}

__device__ bool is_wet(const int* wetness) { return wetness[1] > WET_SHARE * wetness[0]; }

// A row of the CPU's path, with the level's support in place of its width.
struct Stop { float height, doubt, at, slope, last_slope, score, support; int before, rank; };

// What `to` would be if it were reached from the stop `before`.
__device__ Stop extended(const Stop* path, Stop to, int before, float lean, bool wet) {
  const Stop from = path[before];
  const float gap = to.at - from.at;
  if (gap <= 0) return to;
  float slope = from.slope, miss = to.height - from.height - slope * gap;
  const float width = ring_width(to.at), turned = miss - (from.last_slope - slope) * gap;
  if (fabsf(turned) < fabsf(miss)) slope = from.last_slope, miss = turned;
  const float slack = SLACK + (before ? SLACK_GROWTH : START_SLACK_GROWTH) * gap
      + fabsf(slope + lean) * width / 2;
  const float excess = fmaxf(fabsf(miss) - slack, 0.f), earned = to.support * fminf(width, STRIDE);
  const float drop_cost = fminf(DROP_COST * excess, MOST_DROP_COST) * (wet ? WET_DROP_COST : 1);
  to.score = from.score + earned - (miss > 0 ? RISE_COST * excess : drop_cost), to.before = before;
  to.slope = within_steepest(slope + miss / (gap + SLOPE_MEMORY));
  const float stretch = slope + miss / gap;
  const bool gradual = before && gap > LEAST_STRETCH && fabsf(stretch) < RUN_SLOPE;
  to.last_slope = gradual ? stretch : to.slope;
  const bool behind = before && to.rank > from.rank + 1;
  const bool hidden = gap > HIDDEN_CELLS * width && (behind || miss < -slack);
  to.doubt = fmaxf(from.doubt + miss - FORGIVEN * earned, hidden ? HIDDEN_DOUBT : 0.f);
  return to;
}

// Gives the number of stops, the start included.
__device__ int list_stops(Stop* path, const Sector& own, float level, float lean) {
  int stops = 1, rank = 0;
  path[0] = Stop{};
  for (int ring = 0; ring < RINGS; ++ring) {
    const float *cell = own.cells + ring * CELL_FIELDS, at = own.middles[ring];
    rank += cell[FOOT] < UNKNOWN;
    for (int slot = 0; slot < 2; ++slot) {
      const float height = cell[LEVEL + slot] - (level + lean * at), support = cell[SUPPORT + slot];
      if (support) path[stops++] = Stop{height, 0, at, 0, 0, -INFINITE, support, 0, rank};
    }
  }
  return stops;
}

// The ways to a stop are weighed at once, a thread for each, and then chosen among in their order.
__device__ int best_path(Stop* path, int stops, float lean, bool wet) {
  __shared__ Stop offers[LOOK_BACK + 2];
  int best = 0;
  for (int stop = 1; stop < stops; ++stop) {
    const int first = max(stop - LOOK_BACK, 1), ways = stop - first + 2, way = threadIdx.x;
    const int before = way > 1 ? first + way - 2 : way * best;
    if (way < ways) offers[way] = extended(path, path[stop], before, lean, wet);
    __syncthreads();
    if (way == 0) {
      int chosen = 0;
      float score = offers[0].score;
#pragma unroll
      for (int other = 1; other < LOOK_BACK + 2; ++other)
        if (other < ways && offers[other].score > score + TIE) chosen = other, score = offers[other].score;
      path[stop] = offers[chosen];
    }
    __syncthreads();
    if (path[stop].score > path[best].score + TIE) best = stop;
  }
  return best;
}

#define PROFILE(field, sector, ring) profiles[((field) * SECTORS + (sector)) * RINGS + (ring)]

extern "C" BY_BLOCK __global__ void trace_sectors(
    int count, const float* cells, const float* base, const int* wetness, float* profiles) {
  __shared__ Sector own;
  __shared__ Stop path[STOPS];
  __shared__ int stops;
  const int sector = blockIdx.x;
  read_sector(own, cells);
  if (threadIdx.x == 0) stops = list_stops(path, own, base[SECTORS], base[sector]);
  __syncthreads();
  const int best = best_path(path, stops, base[sector], is_wet(wetness));
  SHARE_OUT(ring, RINGS) {
    int inner = best, outer = best;
    while (path[inner].at > own.middles[ring]) outer = inner, inner = path[inner].before;
    const float beyond = own.middles[ring] - path[inner].at, slope = path[inner].slope;
    float rise = slope * beyond / (1 + beyond / (slope > 0 ? RISE_GOES_ON : FALL_GOES_ON));
    float unseen = 2 * beyond;
    if (inner != outer) {
      const float share = beyond / (path[outer].at - path[inner].at);
      rise = share * (path[outer].height - path[inner].height), unseen = beyond * (1 - share);
    }
    PROFILE(HEIGHT, sector, ring) = path[inner].height + rise, PROFILE(UNSEEN, sector, ring) = unseen;
    PROFILE(DOUBT, sector, ring) = path[beyond ? outer : inner].doubt;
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

extern "C" BY_BLOCK __global__ void heed_feet(
    int count, const float* low, const int* layers, const float* cells, const float* base,
    const int* wetness, float* profiles) {
  __shared__ Sector own;
  __shared__ int counts[RINGS * LAYERS];
  __shared__ float lows[RINGS], levels[RINGS], heights[RINGS], unseens[RINGS];
  const int sector = blockIdx.x, dry_rings = is_wet(wetness) ? 0 : RINGS;
  SHARE_OUT(j, RINGS * LAYERS) counts[j] = layers[sector * RINGS * LAYERS + j];
  SHARE_OUT(ring, RINGS) {
    lows[ring] = low[sector * RINGS + ring], levels[ring] = base_at(base, sector, ring);
    heights[ring] = PROFILE(HEIGHT, sector, ring), unseens[ring] = PROFILE(UNSEEN, sector, ring);
  }
  read_sector(own, cells);
  float sunk = 0;
  for (int ring = 0; threadIdx.x == 0 && ring < dry_rings; ++ring) {
    const float *cell = own.cells + ring * CELL_FIELDS, level = levels[ring];
    const float height = heights[ring], unseen = unseens[ring];
    sunk = fminf(sunk, SINK_SLOPE * unseen);
    if (unseen && buries(lows[ring], counts + ring * LAYERS, cell, level + height - sunk)) {
      sunk = fminf(level + height - cell[FOOT], SINK_SLOPE * unseen);
      unseens[ring] = fminf(unseen, FOOT_UNSEEN);
      if (ring && unseens[ring - 1]) {
        heights[ring - 1] = fminf(heights[ring - 1], height - sunk + MAX_STEP / 2);
        unseens[ring - 1] = fminf(unseens[ring - 1], 2 * FOOT_UNSEEN);
      }
    }
    heights[ring] = height - sunk;
  }
  __syncthreads();
  SHARE_OUT(ring, RINGS) {
    float ceiling = heights[ring] + SIDE_SLOPE * unseens[ring];
    for (int near = max(ring - FOOT_REACH, 0); near < min(ring + FOOT_REACH + 1, dry_rings); ++near) {
      const float foot = own.cells[near * CELL_FIELDS + FOOT];
      const float leeway = FOOT_SLOPE * fabsf(own.middles[near] - own.middles[ring]);
      if (foot < UNKNOWN) ceiling = fminf(ceiling, foot - levels[near] + leeway);
    }
    PROFILE(HEIGHT, sector, ring) = heights[ring], PROFILE(UNSEEN, sector, ring) = unseens[ring];
    PROFILE(CEILING, sector, ring) = ceiling;
  }
}

// The block's first two threads go round the ring, one in each direction.
extern "C" BY_BLOCK __global__ void blend_rings(
    int count, const float* profiles, const float* base, float* surface) {
  __shared__ float own[PROFILE_FIELDS][SECTORS], heights[2][SECTORS], variances[2][SECTORS];
  const int ring = blockIdx.x, way = threadIdx.x, direction = 1 - 2 * way;
  SHARE_OUT(j, PROFILE_FIELDS * SECTORS) own[j / SECTORS][j % SECTORS] = profiles[j * RINGS + ring];
  __syncthreads();
  const float arc = ring_middle(ring) * FULL_TURN / SECTORS;
  float ceiling = UNKNOWN, height = 0, variance = UNKNOWN * UNKNOWN;
  for (int step = -SECTORS / 4; way < 2 && step < SECTORS; ++step) {
    const int sector = direction * step & (SECTORS - 1);
    ceiling = fminf(ceiling + SIDE_SLOPE * arc, own[CEILING][sector]);
    const bool roof = (own[DOUBT][sector] > MAX_STEP) & (own[HEIGHT][sector] > ceiling + MAX_STEP);
    if (roof) own[UNSEEN][sector] = UNKNOWN;
  }
  __syncthreads();
  for (int step = -SECTORS / 4; way < 2 && step < SECTORS; ++step) {
    const int sector = direction * step & (SECTORS - 1);
    const float error = ROUGHNESS + DRIFT * own[UNSEEN][sector];
    variance += SIDE_DRIFT * SIDE_DRIFT * arc;
    const float gain = variance / (variance + error * error);
    height += gain * (own[HEIGHT][sector] - height), variance = gain * error * error;
    heights[way][sector] = height, variances[way][sector] = variance;
  }
  __syncthreads();
  SHARE_OUT(sector, SECTORS) {
    const float one = 1 / variances[0][sector], other = 1 / variances[1][sector];
    const float blend = (heights[0][sector] * one + heights[1][sector] * other) / (one + other);
    surface[ring * SECTORS + sector] = blend + base_at(base, sector, ring);
  }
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
