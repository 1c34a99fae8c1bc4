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

extern "C" __global__ void line_neighbours(
    int count, const float* asked, const float* view, const int* heads, const int* links,
    const float* pitch, float* steps) {
  ITEM;
  const float azimuth = asked[3LL * i], rise = asked[3LL * i + 1], distance = asked[3LL * i + 2];
  for (int part = 0; part < 6; ++part) steps[(long long)part * count + i] = __int_as_float(0x7FC00000);
  if (distance == 0) return;
  float best[2] = {3e38f, 3e38f};
  const int first_row = min(view_row(rise, -0.5f), VIEW_ROWS - 2), middle = view_column(azimuth);
  for (int row = first_row; row < first_row + 2; ++row)
    for (int column = middle - 1; column < middle + 2; ++column) {
      const int turns = (column >= VIEW_COLUMNS) - (column < 0);
      const float start = azimuth - turns * FULL_TURN;
      int j = heads[row * VIEW_COLUMNS + column - turns * VIEW_COLUMNS];
      for (int seen = 0; seen < VIEW_CROWD && j >= 0; ++seen, j = links[j]) {
        const float across = view[3LL * j] - start, up = view[3LL * j + 1] - rise;
        const float beyond = fabsf(across) - pitch[0];
        const float gap = beyond * beyond + LINE_WEIGHT * up * up;
        const int side = across > 0;
        if (!(fabsf(across) > SAME_RAY && gap < best[side])) continue;
        best[side] = gap;
        steps[(long long)side * count + i] = across;
        steps[(2LL + side) * count + i] = up;
        steps[(4LL + side) * count + i] = view[3LL * j + 2] - distance;
      }
    }
}
