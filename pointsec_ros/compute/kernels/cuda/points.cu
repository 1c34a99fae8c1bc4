// The twins of cpu/points.py. Its constants, and BLOCK, are defined above.

#define NO_NEIGHBOUR 0x7FFFFFFF  // the largest key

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
