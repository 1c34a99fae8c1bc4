// The twins of cpu/lines.py, one thread for each point. Its constants are defined above.

extern "C" __global__ void view_points(
    int count, const float* xyz, const float* origin, float* view) {
  ITEM;
  const float x = xyz[3LL * i], y = xyz[3LL * i + 1];
  const bool missing = x == 0 && y == 0 && xyz[3LL * i + 2] == 0;
  const float z = xyz[3LL * i + 2] - origin[2];
  const float distance = missing ? 0.f : sqrtf(x * x + y * y + z * z);
  const float ratio = fminf(fabsf(x), fabsf(y)) / fmaxf(fmaxf(fabsf(x), fabsf(y)), 1e-9f);
  float angle = ratio * (ARC_LINEAR - ARC_CUBIC * ratio * ratio);
  if (fabsf(y) > fabsf(x)) angle = FULL_TURN / 4 - angle;
  if (x < 0) angle = FULL_TURN / 2 - angle;
  view[3LL * i] = y < 0 ? FULL_TURN - angle : angle;
  view[3LL * i + 1] = z / fmaxf(distance, 1e-9f);
  view[3LL * i + 2] = 0 < distance && distance < 1e4f ? distance : 0.f;
}

__device__ int view_column(float azimuth) {
  return min((int)(azimuth * (VIEW_COLUMNS / FULL_TURN)), VIEW_COLUMNS - 1);
}

__device__ int view_row(float rise, float shift) {
  return max(0, min((int)((rise + 1.f) * (VIEW_ROWS / 2) + shift), VIEW_ROWS - 1));
}

extern "C" __global__ void link_view(int count, const float* view, int* heads, int* links) {
  ITEM;
  if (!(view[3LL * i + 2] > 0)) return;
  int* head = heads + view_row(view[3LL * i + 1], 0.f) * VIEW_COLUMNS + view_column(view[3LL * i]);
  int expected, found = *head;
  do expected = found, found = atomicCAS(head, expected, i);
  while (found != expected);
  links[i] = expected;
}

extern "C" __global__ void measure_lines(
    int count, const float* asked, int size, const int* distinct, const float* view,
    const int* heads, const int* links, const float* pitch, float* measures) {
  ITEM;
  const float azimuth = asked[3LL * i], rise = asked[3LL * i + 1], distance = asked[3LL * i + 2];
  if (distance == 0 || i % size >= distinct[i / size]) return;
  float best[2] = {INFINITE, INFINITE}, across[2], up[2], behind[2];  // left and right
  for (int side = 0; side < 2; ++side) across[side] = up[side] = behind[side] = NOT_A_NUMBER;
  const int first_row = min(view_row(rise, -0.5f), VIEW_ROWS - 2), middle = view_column(azimuth);
  for (int row = first_row; row < first_row + 2; ++row)
    for (int column = middle - 1; column < middle + 2; ++column) {
      const int turns = (column >= VIEW_COLUMNS) - (column < 0);
      const float start = azimuth - turns * FULL_TURN;
      int j = heads[row * VIEW_COLUMNS + column - turns * VIEW_COLUMNS];
      for (int seen = 0; seen < VIEW_CROWD && j >= 0; ++seen, j = links[j]) {
        const float turn = view[3LL * j] - start, rising = view[3LL * j + 1] - rise;
        const float beyond = fabsf(turn) - pitch[0];
        const float gap = beyond * beyond + LINE_WEIGHT * rising * rising;
        const int side = turn > 0;
        if (!(fabsf(turn) > SAME_RAY && gap < best[side])) continue;
        best[side] = gap, across[side] = fabsf(turn), up[side] = rising;
        behind[side] = view[3LL * j + 2] - distance;
      }
    }
  const bool on_left = fabsf(behind[0]) < SAME_SURFACE && fabsf(up[0]) < across[0];
  const bool on_right = fabsf(behind[1]) < SAME_SURFACE && fabsf(up[1]) < across[1];
  const float share = across[0] / (across[0] + across[1]);
  const float kink = fabsf(up[0] + share * (up[1] - up[0]));
  const long long row = count;
  measures += i;
  measures[0] = distance, measures[row] = fminf(across[0], across[1]);
  measures[2 * row] = fminf(behind[0], behind[1]);
  if (on_left || on_right) {
    measures[3 * row] = fminf(kink, fminf(fabsf(up[0]), fabsf(up[1]))) * distance;
    measures[4 * row] = fminf(fabsf(behind[0]), fabsf(behind[1]));
  }
  if (on_left && on_right) {
    measures[5 * row] = kink * distance;
    measures[6 * row] = fabsf(behind[0] + share * (behind[1] - behind[0]));
  }
  if (on_left && fabsf(behind[0]) > TELLING_STEP && distance < TELLING_RANGE)
    measures[7 * row] = -up[0] * distance * distance / behind[0];
}
