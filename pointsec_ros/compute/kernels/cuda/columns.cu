// The twins of cpu/columns.py, one thread for each point, column or vote.

__device__ int place_of(int level, int u, int v, int sheets) {
  const int side = SIDE >> level;
  return (SIDE * SIDE - side * side) / 3 * 4 * sheets + u * side + v;
}

__device__ int bit_count(int bits) {
  bits -= bits >> 1 & 0x5555;
  bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
  bits = (bits + (bits >> 4)) & 0x0F0F;
  return (bits + (bits >> 8)) & 0x1F;
}

extern "C" __global__ void claim_columns(
    int count, const float* xyz, const int* nodes, const int* owners, int sheets, int* spots,
    int* grids, int* cells, int* totals) {
  ITEM;
  const float u = xyz[3 * i] * (4 / PITCH) + 2 * SIDE, v = xyz[3 * i + 1] * (4 / PITCH) + 2 * SIDE;
  spots[i] = -1;
  if (nodes[i] < 0 || !(0 <= u && u < 4 * SIDE && 0 <= v && v < 4 * SIDE)) return;
  const int stacked = (int)u + (sheets > 1 ? 4 * SIDE * owners[i] : 0);
  spots[i] = stacked << V_BITS | (int)v;
  for (int level = 0; level < DEPTH; ++level) {
    const int row = stacked >> (2 + level), column = (int)v >> (2 + level);
    int* at = grids + place_of(level, row, column, sheets);
    if (atomicCAS(at, 0, -1)) return;  // whoever came first goes on to the coarser levels
    const int claimed = atomicAdd(totals + level, 1) + 1;
    *at = claimed, cells[claimed * DEPTH + level] = row << V_BITS | column;
  }
}

extern "C" __global__ void link_level(
    int count, const int* cells, const int* grids, int sheets, int level, int* near, int* children,
    int* parents) {
  ITEM;
  const int row = i + 1, cell = cells[row * DEPTH + level], u = cell >> V_BITS, v = cell & V_MASK;
  for (int k = 0, side = SIDE >> level; k < 9; ++k) {
    const int a = u % side + k / 3 - 1, b = v + k % 3 - 1;
    const bool inside = 0 <= a && a < side && 0 <= b && b < side;
    near[9 * row + k] = inside ? grids[place_of(level, u + k / 3 - 1, b, sheets)] : 0;
  }
  for (int k = 0; level && k < 4; ++k)
    children[4 * row + k] = grids[place_of(level - 1, 2 * u + (k >> 1), 2 * v + (k & 1), sheets)];
  if (level + 1 < DEPTH)
    parents[row] = 4 * grids[place_of(level + 1, u >> 1, v >> 1, sheets)] + 2 * (u & 1) + (v & 1);
}

extern "C" __global__ void fill_voxels(
    int count, const int* spots, const float* heights, const int* grids, int* masks, int* voxels) {
  ITEM;
  voxels[i] = 0;
  if (spots[i] < 0) return;
  const int u = spots[i] >> V_BITS, v = spots[i] & V_MASK;
  const float thin = fmaxf(heights[i], 0.f) / THIN_BAND;
  const float thick = THIN_BANDS + (thin - THIN_BANDS) * (THIN_BAND / THICK_BAND);
  const int half = (int)fminf(2 * fminf(thin, thick), 2 * BANDS - 1.f);
  voxels[i] = grids[(u >> 2) * SIDE + (v >> 2)] * BANDS + (half >> 1);
  atomicOr(masks + voxels[i], (int)(1u << (16 * (half & 1) + 4 * (u & 3) + (v & 3))));
}

extern "C" __global__ void describe_columns(
    int count, const int* cells, const int* masks, float* traits, float* middles) {
  ITEM;
  const int row = i + 1;
  traits += row * TRAITS;
  for (int band = 0; band < BANDS; ++band) {
    const int mask = masks[row * BANDS + band];
    if (!mask) continue;
    const int lower = mask & 0xFFFF, upper = mask >> 16 & 0xFFFF, both = lower | upper;
    const float filled = bit_count(both);
    const int u = bit_count(both & 0xF0F0) + 2 * bit_count(both & 0xFF00);
    const int v = bit_count(both & 0xAAAA) + 2 * bit_count(both & 0xCCCC);
    traits[4 * band] = sqrtf(sqrtf(bit_count(lower)));
    traits[4 * band + 1] = sqrtf(sqrtf(bit_count(upper)));
    traits[4 * band + 2] = (u / filled - 1.5f) / 1.5f;
    traits[4 * band + 3] = (v / filled - 1.5f) / 1.5f;
  }
  const float x = ((cells[row * DEPTH] >> V_BITS) % SIDE + 0.5f - SIDE / 2) * PITCH;
  const float y = ((cells[row * DEPTH] & V_MASK) + 0.5f - SIDE / 2) * PITCH;
  const float distance = sqrtf(x * x + y * y);
  middles[2 * row] = x, middles[2 * row + 1] = y;
  traits[TRAITS - 4] = x / distance, traits[TRAITS - 3] = y / distance;
  traits[TRAITS - 2] = sqrtf(distance) / 2 - 2;
  traits[TRAITS - 1] = fmaxf(2 - distance / 2.5f, 0.f);
}

extern "C" __global__ void follow_votes(int count, const float* votes, int* leaders) {
  ITEM;
  const float* own = votes + 5 * i;
  float nearest = own[3] * own[3];
  leaders[i] = i;
  for (int step = -1; step <= 1; step += 2)
    for (int j = i + step; 0 <= j && j < count; j += step) {
      const float* other = votes + 5 * j;
      const float x = other[0] - own[0], y = other[1] - own[1], z = other[2] - own[2];
      if (!(x * x < nearest)) break;
      const bool surer = other[4] < own[4] || (other[4] == own[4] && j < i);
      const float squared = x * x + (y * y + z * z);
      if (surer && squared < nearest) nearest = squared, leaders[i] = j;
    }
}

extern "C" __global__ void last_leaders(int count, const int* leaders, int* last) {
  ITEM;
  int j = i;
  while (leaders[j] != j) j = leaders[j];
  last[i] = j;
}
