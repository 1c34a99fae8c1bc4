// The twins of cpu/grid.py, one thread for each point or column. Its constants are defined above.

#define ITEM const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= count) return

__device__ void lower_to(float* target, float value) {
  // Floats sort as their bits do, backwards when negative.
  const int bits = __float_as_int(value);
  if (bits >= 0) atomicMin((int*)target, bits);
  else atomicMax((unsigned*)target, (unsigned)bits);
}

__device__ void raise_to(float* target, float value) {
  const int bits = __float_as_int(value);
  if (bits >= 0) atomicMax((int*)target, bits);
  else atomicMin((unsigned*)target, (unsigned)bits);
}

__device__ int cell_of(const float* place) {
  return min((int)place[0], GRID - 1) * GRID + min((int)place[1], GRID - 1);
}

__device__ int column_of(const float* place) {
  const int last = GRID * SPLIT - 1;
  const int row = (int)((double)place[0] * SPLIT), column = (int)((double)place[1] * SPLIT);
  return (min(row, last) + MARGIN) * COLUMNS + min(column, last) + MARGIN;
}

__device__ int slab_bit(float height) {
  return 1 << (int)fminf(fmaxf(height / SLAB, 0.f), SLABS - 1.f);
}

__device__ int slabs_of(const int* masks, int node) {
  return masks[node >> 1] & (node & 1 ? ~LOW_SLABS : LOW_SLABS);
}

__device__ float range_of(int column) {
  const float u = column / COLUMNS - COLUMNS / 2.f + 0.5f, v = column % COLUMNS - COLUMNS / 2.f + 0.5f;
  const float cells = sqrtf(u * u + v * v) / SPLIT;
  return CELL * cells / fmaxf(1 - cells / HALF, 0.01f);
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

extern "C" __global__ void cell_lows(int count, const float* xyz, float* place, float* low) {
  ITEM;
  const float x = xyz[3 * i], y = xyz[3 * i + 1], z = xyz[3 * i + 2];
  const float distance = sqrtf(x * x + y * y), size = CELL + distance / HALF;
  const bool usable = isfinite(distance + z * z) && (distance > 0 || z != 0);
  place += 3 * i;
  place[0] = usable ? fmaxf(x / size + HALF, 0.f) : UNUSABLE;
  place[1] = fmaxf(y / size + HALF, 0.f);
  place[2] = GROUND_BAND + GROUND_BAND_GROWTH * distance;
  if (usable) lower_to(low + cell_of(place), z);
}

extern "C" __global__ void cell_highs(
    int count, const float* xyz, const float* place, const float* low, float* high) {
  ITEM;
  if (place[3 * i] < 0) return;
  const int cell = cell_of(place + 3 * i);
  if (xyz[3 * i + 2] - low[cell] < OVERHANG) raise_to(high + cell, xyz[3 * i + 2]);
}

extern "C" __global__ void mark_columns(
    int count, const float* xyz, const float* place, const float* surface, float* heights,
    int* masks) {
  ITEM;
  place += 3 * i;
  if (place[0] < 0) {
    heights[i] = __int_as_float(0x7FC00000);  // NaN
    return;
  }
  float u = place[0] - 0.5f, v = place[1] - 0.5f;
  const int row = min((int)u, GRID - 2), column = min((int)v, GRID - 2);
  u -= row, v -= column;
  surface += row * GRID + column;
  const float before = surface[0] * (1 - v) + surface[1] * v;
  const float after = surface[GRID] * (1 - v) + surface[GRID + 1] * v;
  const float height = heights[i] = xyz[3 * i + 2] - (before * (1 - u) + after * u);
  if (height > place[2]) atomicOr(masks + column_of(place), slab_bit(height));
}

extern "C" __global__ void assign_nodes(
    int count, const float* place, const float* heights, const int* masks, int* nodes) {
  ITEM;
  place += 3 * i;
  if (place[0] < 0) {
    nodes[i] = UNUSABLE;
    return;
  }
  const int column = column_of(place);
  if (heights[i] > place[2]) nodes[i] = 2 * column + (slab_bit(heights[i]) > LOW_SLABS);
  else if (heights[i] > FOOT_BAND && masks[column] & FOOT_SLABS) nodes[i] = 2 * column;
  else nodes[i] = GROUND;
}

extern "C" __global__ void link_columns(int count, const int* masks, int* parents) {
  ITEM;
  if (!masks[i]) return;
  const float distance = range_of(i);
  for (int node = 2 * i; node < 2 * i + 2; ++node) {
    const int slabs = within_reach(slabs_of(masks, node), distance);
    const int reach = node & 1 || distance > NEAR ? 2 : 1;
    for (int row = -reach; slabs && row <= reach; ++row) {
      const int side = row * row == 4 ? 1 : reach, middle = i + row * COLUMNS;
      for (int other = 2 * (middle - side); other < 2 * (middle + side + 1); ++other)
        if (slabs_of(masks, other) & slabs) join(parents, node, other);
    }
  }
}

__device__ bool is_new(const float* xyz, int i, int* seen, unsigned slots) {
  const unsigned* bits = (const unsigned*)(xyz + 3 * i);
  const unsigned slot = (bits[0] * HASH_X + bits[1] * HASH_Y + bits[2] * HASH_Z) % slots;
  for (unsigned probe = slot; probe < slot + PROBES; ++probe) {
    const int j = atomicCAS(seen + probe, 0, i + 1) - 1;
    if (j < 0) return true;
    const float *own = xyz + 3 * i, *other = xyz + 3 * j;
    if (own[0] == other[0] && own[1] == other[1] && own[2] == other[2]) return false;
  }
  return true;
}

extern "C" __global__ void number_clusters(
    int count, const float* xyz, const int* nodes, int* parents, int* seen, int* sizes, int* numbers,
    int* roots, int* total) {
  ITEM;
  if (nodes[i] < 0) return;
  const int root = root_of(parents, nodes[i]);
  if (sizes[root] >= MIN_POINTS || !is_new(xyz, i, seen, 2 * count + 1)) return;
  if (atomicAdd(sizes + root, 1) + 1 == MIN_POINTS) roots[numbers[root] = atomicAdd(total, 1)] = root;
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
    const int* numbers, int* clusters, int* members, float* bounds) {
  ITEM;
  int root = nodes[i] >= 0 ? root_of(parents, nodes[i]) : 0;
  if (root && sizes[root] < MIN_POINTS) root = nearest_large_root(nodes[i], masks, parents, sizes);
  const int cluster = clusters[i] = root ? numbers[root] : -1;
  if (cluster < 0) return;
  atomicAdd(members + cluster, 1);
  for (int axis = 0; axis < 3; ++axis) {
    float* bound = bounds + 6 * cluster + axis;
    const float value = xyz[3 * i + axis];
    // Most points lie within the bounds so far, and looking first spares them the queue.
    if (value < bound[0]) lower_to(bound, value);
    if (-value < bound[3]) lower_to(bound + 3, -value);
  }
}
