// The twins of cpu/grid.py, one thread for each point, column or group. Its constants are defined above.

__device__ int line_of(float offset) {
  return (int)fminf(fmaxf(offset + HALF * SPLIT, 0.f), GRID * SPLIT - 1.f) + MARGIN;
}

__device__ int slab_bit(float height) {
  return 1 << (int)fminf(fmaxf(height / SLAB, 0.f), SLABS - 1.f);
}

__device__ int slabs_of(const int* masks, int node) {
  return masks[node >> 1] & (node & 1 ? ~LOW_SLABS : LOW_SLABS);
}

__device__ float range_of(int column) {
  const float u = column / COLUMNS - COLUMNS / 2.f + 0.5f, v = column % COLUMNS - COLUMNS / 2.f + 0.5f;
  const float cells = sqrtf(u * u + v * v) * (1.f / SPLIT);
  return CELL * cells / fmaxf(1 - cells * (1.f / HALF), 0.01f);
}

__device__ int within_reach(int slabs, float distance) {
  for (int gap = min(1 + (int)(distance * SLAB_GAP_GROWTH), MAX_SLAB_GAP); gap > 0; --gap)
    slabs |= slabs << 1 | slabs >> 1;
  return slabs;
}

// A parent is always a lower node of the same cluster, so racing shortcuts are all valid ones.
__device__ int root_of(volatile int* parents, int node) {
  for (int above; (above = parents[node]) != 0; node = above) {
    const int beyond = parents[above];
    if (beyond) parents[node] = beyond;
  }
  return node;
}

__device__ void join(int* parents, int one, int other) {
  for (;;) {
    one = root_of(parents, one), other = root_of(parents, other);
    if (one == other || atomicCAS(parents + max(one, other), 0, min(one, other)) == 0) return;
  }
}

extern "C" __global__ void mark_columns(
    int count, const float* xyz, const float* heights, int* masks, int* nodes) {
  ITEM;
  const float x = xyz[3 * i], y = xyz[3 * i + 1], height = heights[i];
  if (!(height > FOOT_BAND)) {
    nodes[i] = height != height ? UNUSABLE : GROUND;
    return;
  }
  const float distance = sqrtf(x * x + y * y), scale = SPLIT / (CELL + distance / HALF);
  const int column = line_of(x * scale) * COLUMNS + line_of(y * scale);
  if (height > GROUND_BAND + GROUND_BAND_GROWTH * distance) {
    atomicOr(masks + column, slab_bit(height));
    nodes[i] = 2 * column + (slab_bit(height) > LOW_SLABS);
  } else {
    nodes[i] = -2 * column;
  }
}

extern "C" __global__ void settle_feet(int count, const int* masks, int* nodes) {
  ITEM;
  if (nodes[i] < GROUND) nodes[i] = masks[-nodes[i] >> 1] & FOOT_SLABS ? -nodes[i] : GROUND;
}

extern "C" __global__ void link_columns(int count, const int* masks, int* parents, int* sizes) {
  ITEM;
  if (!masks[i]) return;
  for (int node = 2 * i; node < 2 * i + 2; ++node)
    for (int row = 0, slabs = slabs_of(masks, node); slabs && row <= 2; ++row) {
      const int width = row == 2 ? 1 : 2, middle = i - row * COLUMNS;
      for (int other = 2 * (middle - width); other < min(2 * (middle + width + 1), node); ++other) {
        if (!slabs_of(masks, other)) continue;
        const float distance = fmaxf(range_of(i), range_of(other >> 1));
        const int side = (other >> 1) - middle;
        const bool reached = row * row + side * side <= 2 || (node | other) & 1 || distance > NEAR;
        if (reached && slabs_of(masks, other) & within_reach(slabs, distance)) join(parents, node, other);
      }
    }
}

__device__ bool is_repeat(const float* xyz, int i, int* seen, int slots) {
  const unsigned* bits = (const unsigned*)(xyz + 3 * i);
  const unsigned long long mixed = bits[0] * HASH_X + bits[1] * HASH_Y + bits[2] * HASH_Z;
  const int slot = mixed * slots >> 32;
  for (int probe = slot; probe < slot + PROBES; ++probe) {
    const int j = atomicCAS(seen + probe, 0, i + 1) - 1;
    if (j < 0) return false;
    const float *own = xyz + 3 * i, *other = xyz + 3 * j;
    if (own[0] == other[0] && own[1] == other[1] && own[2] == other[2]) return true;
  }
  return false;
}

// Nobody waits for a GPU's tally, so none is kept.
extern "C" __global__ void mark_repeats(
    int count, const float* xyz, const float* place, int sieve, int slots, int* seen, bool* repeats,
    int* tally) {
  ITEM;
  if (place[2 * i] >= 0 && !((int)place[2 * i + 1] & sieve)) repeats[i] = is_repeat(xyz, i, seen, slots);
}

extern "C" __global__ void number_clusters(
    int count, const int* nodes, const bool* repeats, const int* point_group, int* parents,
    int* sizes, int* numbers, int* roots, float* bounds, int* total) {
  ITEM;
  if (nodes[i] < 0 || point_group[i] >= 0) return;
  const int root = root_of(parents, nodes[i]);
  if (sizes[root] >= MIN_POINTS || repeats[i] || atomicAdd(sizes + root, 1) + 1 != MIN_POINTS) return;
  const int group = numbers[root] = atomicAdd(total, 1);
  roots[group] = root;
  for (int side = 0; side < 6; ++side) bounds[6 * group + side] = INFINITE;
}

__device__ int nearest_large_root(int node, const int* masks, int* parents, const int* sizes) {
  const int slabs = within_reach(slabs_of(masks, node), range_of(node >> 1));
  int nearest = MARGIN * MARGIN + 1, found = 0;
  for (int row = -MARGIN; row <= MARGIN; ++row)
    for (int side = -MARGIN; side <= MARGIN; ++side) {
      const int other = node + 2 * (row * COLUMNS + side), squared = row * row + side * side;
      if (squared >= nearest || !(slabs_of(masks, other) & slabs)) continue;
      const int root = root_of(parents, other);
      if (sizes[root] >= MIN_POINTS) nearest = squared, found = root;
    }
  return found;
}

extern "C" __global__ void label_points(
    int count, const float* xyz, const int* nodes, const int* masks, int* parents, const int* sizes,
    const int* numbers, int* point_group, int* counts, float* bounds) {
  ITEM;
  if (nodes[i] < 0 || point_group[i] >= 0) return;
  int root = root_of(parents, nodes[i]);
  if (sizes[root] < MIN_POINTS && !(root = nearest_large_root(nodes[i], masks, parents, sizes))) return;
  const int group = point_group[i] = numbers[root];
  atomicAdd(counts + group, 1);
  for (int axis = 0; axis < 3; ++axis) {
    float* bound = bounds + 6 * group + axis;
    const float value = xyz[3 * i + axis];
    // Most points lie within the bounds so far, and looking first spares them the queue.
    if (value < bound[0]) lower_to(bound, value);
    if (-value < bound[3]) lower_to(bound + 3, -value);
  }
}

extern "C" __global__ void keep_groups(
    int count, const int* counts, const int* roots, const float* bounds, long long* keys, int* total) {
  ITEM;
  float squared = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const float extent = bounds[6 * i + axis] + bounds[6 * i + axis + 3];
    squared += extent * extent;
  }
  if (counts[i] && squared <= MAX_LENGTH * MAX_LENGTH)
    keys[atomicAdd(total, 1)] = (long long)roots[i] << 32 | i;
}
