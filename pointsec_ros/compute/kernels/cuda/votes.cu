// The twins of cpu/votes.py.

__device__ long long sort_key(float value, int row) {
  const int bits = __float_as_int(value);
  return (long long)(bits < 0 ? ~(bits & 0x7FFFFFFF) : bits) * (1LL << 32) + row;
}

extern "C" __global__ void cast_votes(
    int count, const float* chances, int classes, const float* band_logits, int band_stride,
    int* bands, const float* offsets, const float* log_doubts, const float* log_sizes,
    const float* traits, const float* middles, float* votes, long long* keys, int* total) {
  ITEM;
  votes += i * VOTE_FIELDS, traits += i * TRAITS;
  for (int field = 0; !i && field < VOTE_FIELDS; ++field) votes[field] = field == VOTE_X ? INFINITE : 0;
  int mask = 0;
  for (int band = 0; i && band < BANDS; ++band) mask |= (band_logits[i * band_stride + band] > 0) << band;
  bands[i] = mask;
  if (!(chances[(classes - 1) * count + i] < 1 - LEAST_CHANCE && middles[2 * i])) return;
  const float log_size = log_sizes[i], doubt = expf(log_doubts[i]);
  float parts = 0;
  for (int band = 0; band < BANDS; ++band) {
    const float lower = traits[4 * band] * traits[4 * band];
    const float upper = traits[4 * band + 1] * traits[4 * band + 1];
    parts += rintf(lower * lower + upper * upper) * (mask >> band & 1);
  }
  for (int axis = 0; axis < 2; ++axis) {
    votes[VOTE_X + axis] = middles[2 * i + axis] + offsets[axis * count + i];
    votes[COLUMN_X + axis] = middles[2 * i + axis];
  }
  votes[SIZE] = expf(log_size), votes[DOUBT] = doubt, votes[PARTS] = parts;
  votes[REACH] = SIZE_REACH * expf(SIZE_POWER * log_size) + DOUBT_REACH * doubt;
  keys[atomicAdd(total, 1)] = sort_key(votes[VOTE_X], i);
}

extern "C" __global__ void follow_votes(int count, const float* votes, int* leaders) {
  ITEM;
  const float* own = votes + VOTE_FIELDS * i;
  float nearest = own[REACH] * own[REACH];
  int leader = i;
  for (int step = -1; step <= 1; step += 2)
    for (int j = i + step; 0 <= j && j < count; j += step) {
      const float* other = votes + VOTE_FIELDS * j;
      const float x = other[VOTE_X] - own[VOTE_X], y = other[VOTE_Y] - own[VOTE_Y];
      const float z = other[SIZE] - own[SIZE], squared = x * x + (y * y + z * z);
      const bool surer = (other[DOUBT] < own[DOUBT]) | ((other[DOUBT] == own[DOUBT]) & (j < i));
      if (!(x * x < nearest)) break;
      if (surer && squared < nearest) nearest = squared, leader = j;
    }
  leaders[i] = leader;
}

extern "C" __global__ void last_leaders(int count, const int* leaders, int* last) {
  ITEM;
  int j = i;
  while (leaders[j] != j) j = leaders[j];
  last[i] = j;
}

extern "C" __global__ void weigh_groups(
    int count, const float* votes, const int* rows, const int* groups, int* column_group, int* parts) {
  ITEM;
  if (!rows[i]) return;
  column_group[rows[i]] = groups[i];
  atomicAdd(parts + groups[i], (int)votes[i * VOTE_FIELDS + PARTS]);
}

__device__ bool belongs(int voxel, const int* bands) { return bands[voxel / BANDS] >> voxel % BANDS & 1; }

extern "C" __global__ void claim_points(
    int count, const int* voxels, const int* bands, const int* column_group, const int* parts,
    int* point_group, int* counts) {
  ITEM;
  const int group = column_group[voxels[i] / BANDS];
  if (group < 0 || parts[group] < MIN_POINTS || !belongs(voxels[i], bands)) return;
  point_group[i] = group;
  atomicAdd(counts + group, 1);
}

extern "C" BY_BLOCK __global__ void mean_chances(
    int count, const int* members, const int* starts, const int* voxels, const int* bands,
    const float* chances, int classes, int rows, float* means) {
  const int owner = blockIdx.x / classes, k = blockIdx.x % classes;
  const int first = starts[owner], size = starts[owner + 1] - first;
  float total[1] = {0};
  SHARE_OUT(j, size) {
    const int voxel = voxels[members[first + j]];
    total[0] += belongs(voxel, bands) ? chances[k * rows + voxel / BANDS] : k == classes - 1;
  }
  sum_over_block(total);
  if (threadIdx.x == 0) means[blockIdx.x] = size ? total[0] / size : k == classes - 1;
}
