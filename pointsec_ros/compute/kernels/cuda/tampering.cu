// The twins of cpu/tampering.py.

// Every thread of the block calls it. `value(i)` is NaN for those that do not count.
template <class Value>
__device__ float quantile(int count, float share, Value value) {
  __shared__ int tallies[16];
  int rank = 0;
  unsigned found = 0;
  for (int shift = 28; shift >= 0; shift -= 4) {
    SHARE_OUT(digit, 16) tallies[digit] = 0;
    __syncthreads();
    SHARE_OUT(i, count) {
      const float own = value(i);
      const unsigned bits = __float_as_int(own), key = bits >> 31 ? ~bits : bits | 1u << 31;
      if (own == own && (key ^ found) >> shift < 16) atomicAdd(tallies + (key >> shift & 15), 1);
    }
    __syncthreads();
    int total = 0, digit = 0;
    for (int other = 0; shift == 28 && other < 16; ++other) total += tallies[other];
    if (shift == 28) rank = total ? (int)(share * (total - 1)) : -1;
    for (; digit < 15 && rank >= tallies[digit]; ++digit) rank -= tallies[digit];
    found |= (unsigned)digit << shift;
    __syncthreads();
  }
  return rank < 0 ? NOT_A_NUMBER : __int_as_float(found >> 31 ? found ^ 1u << 31 : ~found);
}

// The same, of references, whose values are worth keeping close at hand.
template <class Value>
__device__ float of_ground(const bool* grounded, float share, Value value) {
  __shared__ float values[REFERENCES];
  SHARE_OUT(i, REFERENCES) values[i] = grounded[i] ? value(i) : NOT_A_NUMBER;
  return quantile(REFERENCES, share, [&](int i) { return values[i]; });
}

struct Field {
  const float* first;
  int stride;
  __device__ float operator()(int i) const { return first[i * stride]; }
};

struct GapsWithin {
  const float* measures;
  float least, most;
  bool metres;
  __device__ float operator()(int i) const {
    const float distance = measures[i * MEASURES + RANGE], gap = measures[i * MEASURES + GAP];
    return least <= distance && distance < most ? gap * (metres ? distance : 1) : NOT_A_NUMBER;
  }
};

extern "C" __global__ void pick_references(
    int count, const float* xyz, const int* nodes, const int* extent, float* points,
    bool* grounded) {
  ITEM;
  const int j = i * (extent[0] / (REFERENCES / 2) | 1);
  if (j >= extent[0]) return;
  grounded[i] = nodes[j] == GROUND;
  for (int axis = 0; axis < 3; ++axis) points[3 * i + axis] = xyz[3 * j + axis];
}

// A block for the pitch, and one for the voxels.
extern "C" BY_BLOCK __global__ void find_pitch(
    int count, const float* measures, const bool* grounded, float* rating) {
  const float middle = of_ground(grounded, 0.5f, Field{measures + (blockIdx.x ? RANGE : GAP), MEASURES});
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) rating[PITCH] = middle;
    return;
  }
  const float near = of_ground(grounded, 0.5f, GapsWithin{measures, 0, middle, false});
  const float far = of_ground(grounded, 0.5f, GapsWithin{measures, middle, INFINITE, false});
  if (!(near > THINNED * far)) return;
  const float gap = of_ground(grounded, 0.5f, GapsWithin{measures, 0, middle, true});
  if (threadIdx.x == 0) rating[VOXEL_GAP] = gap;
}

// A block for each of the three quantiles, and one for the sums.
extern "C" BY_BLOCK __global__ void rate_lines(
    int count, const float* points, const float* measures, const bool* grounded, float* rating) {
  const int part = blockIdx.x;
  if (part < 3) {
    const Field field = part ? Field{measures + (part == 1 ? OFFSET : ROUGHNESS), MEASURES} : Field{points + 2, 3};
    const float found = of_ground(grounded, part == 1 ? 0.9f : 0.5f, field);
    if (threadIdx.x) return;
    if (part == 1) rating[TOLERANCE] = fmaxf(1.5f * found, FINEST_LINE);
    else rating[part ? NOISE : FLOOR] = found;
    return;
  }
  float sums[3] = {};
  auto& [ground, on_lines, straightness] = sums;
  SHARE_OUT(i, REFERENCES) {
    const float offset = measures[i * MEASURES + OFFSET];
    ground += grounded[i], on_lines += grounded[i] && offset >= 0;
    if (offset < WIDEST_LINE && !grounded[i]) straightness += WIDEST_LINE - offset;
  }
  sum_over_block(sums);
  if (threadIdx.x) return;
  rating[GROUND_POINTS] = ground, rating[ON_LINES] = on_lines / fmaxf(ground, 1.f);
  rating[CROOKEDNESS] = -straightness;
}

extern "C" __global__ void gather_heights(int count, const float* measures, float* heights, int* total) {
  ITEM;
  const float height = measures[(long long)i * MEASURES + SENSOR_HEIGHT];
  if (height == height) heights[atomicAdd(total, 1)] = height;
}

extern "C" BY_BLOCK __global__ void find_rise(
    int count, const float* heights, const int* total, float* rating) {
  const float rise = quantile(total[0], 0.5f, Field{heights, 1});
  if (threadIdx.x == 0 && total[0] >= LEAST_REFERENCE) rating[RISE] = rise;
}

__device__ bool exceeds(float marked, float among, float share) {
  return marked > share * among + sqrtf(among);
}

extern "C" BY_BLOCK __global__ void judge_objects(
    int count, const float* measures, int size, const int* distinct, const float* rating,
    bool* off_lines, bool* rough, float* scatter) {
  const int owner = blockIdx.x, first = owner * size, points = distinct[owner];
  float sums[5] = {};
  auto& [lined, off, facing, bumpy, jumps] = sums;
  SHARE_OUT(slot, points) {
    const float* own = measures + (long long)(first + slot) * MEASURES;
    const float allowed = fmaxf(LINE_GROWTH * own[RANGE], rating[TOLERANCE]);
    const float parallax = PARALLAX * fmaxf(own[JUMP] - LEAST_JUMP, 0.f);
    const float offset = own[OFFSET] / (allowed + parallax / fmaxf(own[RANGE], PARALLAX_RANGE));
    const bool faces = own[KINK] < FAR_OFF * allowed && own[JUMP] < GRAZING;
    lined += offset >= 0, off += offset > 1, jumps += offset >= 0 ? own[JUMP] : 0;
    facing += faces, bumpy += faces && own[ROUGHNESS] > fmaxf(ROUGH, 2.5f * rating[NOISE]);
  }
  sum_over_block(sums);
  if (threadIdx.x == 0) {
    off_lines[owner] = exceeds(off, lined, OFF_LINE_SHARE), scatter[owner] = jumps / fmaxf(lined, 1.f);
    rough[owner] = facing >= LEAST_FACING && exceeds(bumpy, facing, ROUGH_SHARE);
  }
}
