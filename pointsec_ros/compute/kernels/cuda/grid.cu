// The twins of cpu/grid.py, one thread for each point or column. Its constants are defined above.

__device__ int line_of(float offset) {
  return min(max((int)(offset + HALF * SPLIT), 0), GRID * SPLIT - 1) + MARGIN;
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

extern "C" __global__ void mark_firsts(int count, const float* xyz, int* seen, int* firsts) {
  ITEM;
  firsts[i] = is_new(xyz, i, seen, 2 * count + 1);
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
