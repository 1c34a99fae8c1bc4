// The twins of cpu/sampling.py. Its constants, and BLOCK, are defined above.

extern "C" __global__ void unpack(
    int count, const unsigned char* data, int step, int x, int y, int z, unsigned* xyz) {
  ITEM;
  const int offsets[3] = {x, y, z};
  for (int axis = 0; axis < 3; ++axis) {
    const unsigned char* at = data + (long long)i * step + offsets[axis];  // maybe unaligned
    xyz[3 * i + axis] = at[0] | at[1] << 8 | at[2] << 16 | (unsigned)at[3] << 24;
  }
}

extern "C" __global__ void turn_points(int count, const double* xyz, const double* frame, float* turned) {
  ITEM;
  xyz += 3 * i;
  const bool missing = xyz[0] == 0 && xyz[1] == 0 && xyz[2] == 0;
  const double x = xyz[0] - frame[9], y = xyz[1] - frame[10], z = xyz[2] - frame[11];
  for (int axis = 0; axis < 3; ++axis, frame += 3)
    turned[3 * i + axis] = missing ? NOT_A_NUMBER : x * frame[0] + y * frame[1] + z * frame[2];
}

// Each key's place is the number of lesser ones. They are few, and a sort would take ten launches.
extern "C" __global__ void order_keys(int count, const long long* keys, const int* total, int* rows) {
  ITEM;
  const int used = min(total[0], count);
  int place = i < used ? 0 : i;
  if (i < used) {
    const long long own = keys[i];
#pragma unroll 16
    for (int j = 0; j < used; ++j) place += keys[j] < own;
  }
  rows[place] = i < used ? (int)(keys[i] & 0xFFFFFFFF) : 0;
}

extern "C" BY_BLOCK __global__ void place_objects(
    int count, const int* groups, const int* total, const int* counts, int* objects, int* starts) {
  const int owner = blockIdx.x;
  int end[1] = {0};
  SHARE_OUT(j, min(owner + 1, total[0])) end[0] += counts[groups[j]];
  sum_over_block(end);
  if (threadIdx.x) return;
  starts[owner + 1] = end[0];
  if (owner < total[0]) objects[groups[owner]] = owner;
}

// Each object's block keeps its candidates in shared memory.
extern "C" BY_BLOCK __global__ void farthest_points(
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
  while (found < min(size, candidates)) {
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
  for (int j = found + thread; j < size; j += BLOCK) chosen[j] = found ? chosen[j % found] : 0;
}
