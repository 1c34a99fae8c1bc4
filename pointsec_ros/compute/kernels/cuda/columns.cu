// The twins of cpu/columns.py.

__device__ int grid_place(int level, int u, int v, int sheets) {
  const int side = SIDE >> level;
  return (SIDE * SIDE - side * side) / 3 * 4 * sheets + u * side + v;
}

// A graph's tables may be too short, and what then goes wrong must stay within them.
__device__ int row_at(const int* grids, int place, int rows) {
  const unsigned word = grids[2 * (place >> 5)], bit = 1u << (place & 31);
  return word & bit ? min(grids[2 * (place >> 5) + 1] + __popc(word & (bit - 1)), rows - 1) : 0;
}

// It marks every level, so that they can all be counted at once.
extern "C" __global__ void claim_columns(
    int count, const float* xyz, const int* nodes, const int* owners, int sheets, int* spots,
    int* grids) {
  ITEM;
  const float u = xyz[3 * i] * (4 / PITCH) + 2 * SIDE, v = xyz[3 * i + 1] * (4 / PITCH) + 2 * SIDE;
  spots[i] = -1;
  if (nodes[i] < 0 || !(0 <= u && u < 4 * SIDE && 0 <= v && v < 4 * SIDE)) return;
  const int stacked = (int)u + (sheets > 1 ? 4 * SIDE * owners[i] : 0);
  spots[i] = stacked << V_BITS | (int)v;
  for (int level = 0; level < DEPTH; ++level) {
    const int place = grid_place(level, stacked >> (2 + level), (int)v >> (2 + level), sheets);
    const int bit = (int)(1u << (place & 31));
    if (atomicOr(grids + 2 * (place >> 5), bit) & bit) return;  // whoever came first goes on
  }
}

struct Line { int level, u, words, first_word; };

__device__ Line line_at(int u, int sheets) {
  int level = 0;
  for (; u >= (SIDE >> level) * sheets; ++level) u -= (SIDE >> level) * sheets;
  return {level, u, SIDE >> (level + 5), grid_place(level, u, 0, sheets) >> 5};
}

extern "C" __global__ void count_columns(int count, const int* grids, int sheets, int* counts) {
  ITEM;
  const Line line = line_at(i, sheets);
  int total = 0;
  for (int word = 0; word < line.words; ++word) total += __popc(grids[2 * (line.first_word + word)]);
  counts[i] = total;
}

extern "C" __global__ void number_columns(
    int count, const int* ends, int* grids, int sheets, int longest, int* cells, int* totals) {
  ITEM;
  const Line line = line_at(i, sheets);
  const int before = line.level ? ends[i - line.u - 1] : 0, last = ends[i] - before;
  if (line.u == (SIDE >> line.level) * sheets - 1) totals[line.level] = last;
  grids += 2 * line.first_word, cells += line.level * longest;
  for (int row = (i ? ends[i - 1] : 0) - before + 1, v = 0; row <= last; grids += 2, v += 32) {
    grids[1] = row;
    for (unsigned bits = grids[0]; bits; bits &= bits - 1)
      cells[row++] = line.u << V_BITS | (v + __ffs(bits) - 1);
  }
}

extern "C" __global__ void link_level(
    int count, const int* totals, int level, int longest, const int* cells, const int* grids,
    int sheets, int* near, int* parents, int coarser, int* children) {
  ITEM;
  if (!i || i > totals[level]) return;
  const int cell = cells[level * longest + i], u = cell >> V_BITS, v = cell & V_MASK;
  for (int k = 0, side = SIDE >> level; k < 9; ++k) {
    const int a = u % side + k / 3 - 1, b = v + k % 3 - 1;
    if (0 <= a && a < side && 0 <= b && b < side)
      near[9 * i + k] = row_at(grids, grid_place(level, u + k / 3 - 1, b, sheets), count);
  }
  if (!coarser) return;
  const int parent = row_at(grids, grid_place(level + 1, u >> 1, v >> 1, sheets), coarser);
  parents[i] = 4 * parent + 2 * (u & 1) + (v & 1);
  children[parents[i]] = i;
}

extern "C" __global__ void fill_voxels(
    int count, const int* spots, const float* heights, const int* grids, int rows, int* masks,
    int* voxels) {
  ITEM;
  voxels[i] = 0;
  if (spots[i] < 0) return;
  const int u = spots[i] >> V_BITS, v = spots[i] & V_MASK;
  const int row = row_at(grids, grid_place(0, u >> 2, v >> 2, 1), rows);
  const float thin = fmaxf(heights[i], 0.f) / THIN_BAND;
  const float thick = THIN_BANDS + (thin - THIN_BANDS) * (THIN_BAND / THICK_BAND);
  const int half = (int)fminf(2 * fminf(thin, thick), 2 * BANDS - 1.f);
  voxels[i] = row * BANDS + (half >> 1);
  const unsigned part = 1u << (16 * (half & 1) + 4 * (u & 3) + (v & 3));
  atomicOr(masks + row * MASKS + (half >> 1), (int)part);
}

__device__ float mean_place(int ones, int twos, float filled) {
  return filled ? ((__popc(ones) + 2 * __popc(twos)) / filled - 1.5f) * (1 / 1.5f) : 0;
}

extern "C" __global__ void describe_columns(
    int count, const int* cells, const int* totals, const int* masks, float* traits, float* middles) {
  ITEM;
  const int row = i / MASKS, lower = masks[i] & 0xFFFF, upper = masks[i] >> 16 & 0xFFFF;
  traits += 4 * i;
  if (i % MASKS < BANDS || !row || row > totals[0]) {
    const int both = lower | upper;
    traits[0] = sqrtf(sqrtf(__popc(lower))), traits[1] = sqrtf(sqrtf(__popc(upper)));
    traits[2] = mean_place(both & 0xF0F0, both & 0xFF00, __popc(both));
    traits[3] = mean_place(both & 0xAAAA, both & 0xCCCC, __popc(both));
    return;
  }
  const float x = ((cells[row] >> V_BITS) % SIDE + 0.5f - SIDE / 2) * PITCH;
  const float y = ((cells[row] & V_MASK) + 0.5f - SIDE / 2) * PITCH;
  const float distance = sqrtf(x * x + y * y);
  middles[2 * row] = x, middles[2 * row + 1] = y;
  traits[0] = x / distance, traits[1] = y / distance;
  traits[2] = sqrtf(distance) / 2 - 2, traits[3] = fmaxf(2 - distance / 2.5f, 0.f);
}
