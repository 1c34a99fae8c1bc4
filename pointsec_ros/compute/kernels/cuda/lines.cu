// The twins of cpu/lines.py, one thread for each point. Its constants are defined above.

extern "C" __global__ void view_points(
    int count, const float* xyz, const float* height, float* view) {
  ITEM;
  const float x = xyz[3LL * i], y = xyz[3LL * i + 1];
  const bool missing = x == 0 && y == 0 && xyz[3LL * i + 2] == 0;
  const float z = xyz[3LL * i + 2] - height[0];
  const float distance = missing ? 0.f : sqrtf(x * x + y * y + z * z);
  const float ratio = fminf(fabsf(x), fabsf(y)) / fmaxf(fmaxf(fabsf(x), fabsf(y)), 1e-9f);
  float angle = ratio * (ARC_LINEAR - ARC_CUBIC * ratio * ratio);
  if (fabsf(y) > fabsf(x)) angle = FULL_TURN / 4 - angle;
  if (x < 0) angle = FULL_TURN / 2 - angle;
  view[3LL * i] = y < 0 ? FULL_TURN - angle : angle;
  view[3LL * i + 1] = z / fmaxf(distance, 1e-9f);
  view[3LL * i + 2] = distance < 1e4f ? distance : 0.f;
}

__device__ int view_column(float azimuth) {
  return min((int)(azimuth * (VIEW_COLUMNS / FULL_TURN)), VIEW_COLUMNS - 1);
}

__device__ int view_row(float rise, float shift) {
  return max(0, min((int)((rise + 1.f) * (VIEW_ROWS / 2) + shift), VIEW_ROWS - 1));
}

extern "C" __global__ void count_view(
    int count, const float* view, int* starts, int* seats, int* extent) {
  ITEM;
  seats[i] = -1;
  if (!(view[3 * i + 2] > 0)) return;
  const int cell = view_row(view[3 * i + 1], 0.f) * (VIEW_COLUMNS + 1) + view_column(view[3 * i]);
  const int turn = atomicAdd(starts + cell, 1);
  if (turn < VIEW_CROWD) seats[i] = cell << CROWD_BITS | turn;
  if (i + 1 == count || !(view[3 * i + 5] > 0)) atomicMax(extent, i + 1);
}

// The rows take their spans in any order.
extern "C" BY_BLOCK __global__ void span_view(int count, int* starts, int* total) {
  __shared__ int ends[VIEW_COLUMNS + 1], first;
  starts += blockIdx.x * (VIEW_COLUMNS + 1);
  SHARE_OUT(column, VIEW_COLUMNS) ends[column + 1] = min(starts[column], VIEW_CROWD);
  __syncthreads();
  if (threadIdx.x == 0) {
    int end = ends[0] = 0;
#pragma unroll 32
    for (int column = 1; column <= VIEW_COLUMNS; ++column) ends[column] = end += ends[column];
    first = atomicAdd(total, end);
  }
  __syncthreads();
  SHARE_OUT(column, VIEW_COLUMNS + 1) starts[column] = first + ends[column];
}

extern "C" __global__ void file_view(
    int count, const float* view, const int* seats, const int* starts, int room, float* filed) {
  ITEM;
  if (seats[i] < 0) return;
  const int j = starts[seats[i] >> CROWD_BITS] + (seats[i] & ((1 << CROWD_BITS) - 1));
  for (int field = 0; field < 3; ++field) filed[field * room + j] = view[3 * i + field];
}

extern "C" __global__ void measure_lines(
    int count, const float* asked, int size, const int* distinct, const int* starts, int room,
    const float* filed, const float* pitch, float* measures) {
  ITEM;
  const float azimuth = asked[3LL * i], rise = asked[3LL * i + 1], distance = asked[3LL * i + 2];
  if (!(distance > 0) || i % size >= distinct[i / size]) return;
  float best[2] = {INFINITE, INFINITE}, across[2], up[2], behind[2];  // left and right
  for (int side = 0; side < 2; ++side) across[side] = up[side] = behind[side] = NOT_A_NUMBER;
  const int first_row = min(view_row(rise, -0.5f), VIEW_ROWS - 2), middle = view_column(azimuth);
  for (int turns = -(middle == 0); turns <= (middle == VIEW_COLUMNS - 1); ++turns)
    for (int row = first_row; row < first_row + 2; ++row) {
      const float start = azimuth - turns * FULL_TURN;
      const int column = middle - turns * VIEW_COLUMNS, *cells = starts + row * (VIEW_COLUMNS + 1);
      for (int j = cells[max(column - 1, 0)]; j < cells[min(column + 2, VIEW_COLUMNS)]; ++j) {
        const float turn = filed[j] - start, rising = filed[room + j] - rise;
        const float beyond = fabsf(turn) - pitch[0];
        const float gap = beyond * beyond + rising * LINE_WEIGHT * rising;
        for (int side = 0; side < 2; ++side) {
          if (!((side ? turn : -turn) > SAME_RAY && gap < best[side])) continue;
          best[side] = gap, across[side] = fabsf(turn), up[side] = rising;
          behind[side] = filed[2 * room + j] - distance;
        }
      }
    }
  const bool on_left = fabsf(behind[0]) < SAME_SURFACE && fabsf(up[0]) < across[0];
  const bool on_right = fabsf(behind[1]) < SAME_SURFACE && fabsf(up[1]) < across[1];
  const float share = across[0] / (across[0] + across[1]);
  const float kink = fabsf(up[0] + share * (up[1] - up[0]));
  measures += (long long)i * MEASURES;
  measures[RANGE] = distance, measures[GAP] = fminf(across[0], across[1]);
  if (on_left || on_right) {
    measures[OFFSET] = fminf(kink, fminf(fabsf(up[0]), fabsf(up[1]))) * distance;
    measures[JUMP] = fminf(fabsf(behind[0]), fabsf(behind[1]));
  }
  if (on_left && on_right) {
    measures[KINK] = kink * distance;
    measures[ROUGHNESS] = fabsf(behind[0] + share * (behind[1] - behind[0]));
  }
  if (on_left && fabsf(behind[0]) > TELLING_STEP && distance < TELLING_RANGE)
    measures[SENSOR_HEIGHT] = -up[0] * distance * distance / behind[0];
}
