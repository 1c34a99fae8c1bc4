// The twins of cpu/points.py. Its constants, and BLOCK, are defined above.

#define NO_NEIGHBOUR 0x7FFFFFFF  // the largest key

extern "C" __global__ void unpack(
    int count, const unsigned char* data, int step, int x, int y, int z, unsigned* xyz) {
  ITEM;
  const int offsets[3] = {x, y, z};
  for (int axis = 0; axis < 3; ++axis) {
    const unsigned char* at = data + (long long)i * step + offsets[axis];  // maybe unaligned
    xyz[3 * i + axis] = at[0] | at[1] << 8 | at[2] << 16 | (unsigned)at[3] << 24;
  }
}

// One block for each object, which keeps its candidates in shared memory.
extern "C" __global__ void farthest_points(
    int count, const float* xyz, const int* members, const int* starts, int size, int* chosen,
    int* distinct) {
  __shared__ float x[CANDIDATES], y[CANDIDATES], z[CANDIDATES], gaps[CANDIDATES];
  __shared__ int index[CANDIDATES];
  __shared__ unsigned long long warp_widest[2][BLOCK / 32];
  const int owner = blockIdx.x, thread = threadIdx.x;
  const int total = starts[owner + 1] - starts[owner], candidates = min(total, CANDIDATES);
  chosen += (long long)owner * size;
  for (int j = thread; j < candidates; j += BLOCK) {
    const int row = index[j] = members[starts[owner] + (long long)j * total / candidates];
    x[j] = xyz[3LL * row], y[j] = xyz[3LL * row + 1], z[j] = xyz[3LL * row + 2], gaps[j] = 3e38f;
  }
  __syncthreads();
  int last = 0, found = 0;
  while (found < size) {
    if (thread == 0) chosen[found] = index[last];
    ++found;
    unsigned long long widest = 0;
    for (int j = thread; j < candidates; j += BLOCK) {
      const float dx = x[j] - x[last], dy = y[j] - y[last], dz = z[j] - z[last];
      gaps[j] = fminf(gaps[j], dx * dx + dy * dy + dz * dz);
      widest = max(widest, (unsigned long long)__float_as_int(gaps[j]) << 32 | j);
    }
    for (int lanes = 16; lanes; lanes /= 2)
      widest = max(widest, __shfl_xor_sync(0xFFFFFFFF, widest, lanes));
    // Two buffers in turn need one barrier a step.
    if (thread % 32 == 0) warp_widest[found & 1][thread / 32] = widest;
    __syncthreads();
    for (int warp = 0; warp < BLOCK / 32; ++warp) widest = max(widest, warp_widest[found & 1][warp]);
    if (widest >> 32 == 0) break;
    last = (int)(widest & 0xFFFFFFFF);
  }
  if (thread == 0) distinct[owner] = found;
  for (int j = found + thread; j < size; j += BLOCK) chosen[j] = chosen[j % found];
}

// RANKS is fixed when compiling, so that the best so far stay in registers.
template <int RANKS>
__device__ void search(
    const float* query, const float* points, int candidates, int k, int index_mask, int first_row,
    int* found) {
  const float x = query[0], y = query[1], z = query[2];
  int best[RANKS];
#pragma unroll
  for (int rank = 0; rank < RANKS; ++rank) best[rank] = NO_NEIGHBOUR;
  for (int j = 0; j < candidates; ++j) {
    const float dx = x - points[3 * j], dy = y - points[3 * j + 1], dz = z - points[3 * j + 2];
    int key = (__float_as_int(dx * dx + dy * dy + dz * dz) & ~index_mask) | j;
    if (key > best[RANKS - 1]) continue;
#pragma unroll
    for (int rank = 0; rank < RANKS; ++rank) {
      const int held = best[rank];
      best[rank] = min(held, key), key = max(held, key);
    }
  }
#pragma unroll
  for (int rank = 0; rank < RANKS; ++rank)
    if (rank < k) found[rank] = first_row + ((rank < candidates ? best[rank] : best[0]) & index_mask);
}

extern "C" __global__ void neighbours(
    int count, const float* queries, const int* owners, const int* query_starts, const float* points,
    const int* starts, const int* distinct, int k, int index_mask, int* found) {
  ITEM;
  const int candidates = distinct[owners[i]], first_row = starts[owners[i]];
  queries += 3LL * i, points += 3LL * first_row, found += (long long)i * k;
  if (k <= 4) search<4>(queries, points, candidates, k, index_mask, first_row, found);
  else if (k <= 16) search<16>(queries, points, candidates, k, index_mask, first_row, found);
  else search<MAX_NEIGHBOURS>(queries, points, candidates, k, index_mask, first_row, found);
}

extern "C" __global__ void gather_max(
    int count, const float* features, int width, const int* rows, int k, float* pooled, int record,
    int* winners) {
  ITEM;
  rows += (long long)(i / width) * k, features += i % width;
  int winner = rows[0];
  float best = features[(long long)winner * width];
  for (int rank = 1; rank < k; ++rank) {
    const float value = features[(long long)rows[rank] * width];
    if (value > best) best = value, winner = rows[rank];
  }
  pooled[i] = best;
  if (record) winners[i] = winner;
}
