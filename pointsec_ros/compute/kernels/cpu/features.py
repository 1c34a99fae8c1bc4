"""Long chains of small operations, each as one pass, for inference on the CPU.

Each names the Torch form that defines it, which GPUs and gradients use.
"""

from typing import Any

import numpy as np
from numba import njit

from pointsec_ros.arrays import Floats, Ints

_F: Any = np.float32
_RUN = 256  # points whose moments stay in the nearest cache
# cos(acos(2 s^2 - 1) / 3) within 2e-7, from the highest power of s down
_TRISECTION = tuple(
    map(_F, (-0.0021435, 0.0106234, -0.0265389, 0.0515484, -0.1108232, 0.5773335, 0.5000002))
)


@njit(inline="always")
def _clamp(value: float, least: float, most: float) -> float:
    return min(max(value, _F(least)), _F(most))


@njit(inline="always", error_model="numpy")
def _fit_plane(moments: Floats, i: int) -> None:
    """From a point and its neighbours' mean powers to the rows of `Patches`, in place."""
    mx, my, mz = moments[0, i], moments[1, i], moments[2, i]
    xx, yy = max(moments[3, i] - mx * mx, _F(1e-9)), max(moments[4, i] - my * my, _F(1e-9))
    zz = max(moments[5, i] - mz * mz, _F(1e-9))
    trace = xx + yy + zz
    xx, yy, zz = xx / trace, yy / trace, zz / trace
    d = _clamp((moments[6, i] - mx * my) / trace, -0.5, 0.5)
    e = _clamp((moments[7, i] - my * mz) / trace, -0.5, 0.5)
    f = _clamp((moments[8, i] - mz * mx) / trace, -0.5, 0.5)
    x, y, z = mx - moments[9, i], my - moments[10, i], mz - moments[11, i]

    a, b, c, two = xx - _F(1 / 3), yy - _F(1 / 3), zz - _F(1 / 3), _F(2)
    squares = (a * a + two * d * d) + (b * b + two * e * e) + (c * c + two * f * f)
    spread = np.sqrt(max(squares / _F(6), _F(1e-10)))
    determinant = a * (b * c - e * e) + d * (two * e * f - c * d) - b * f * f
    cosine = _clamp(determinant / (two * spread * spread * spread), -1 + 1e-6, 1 - 1e-6)
    half_sine, root = np.sqrt((_F(1) - cosine) / two), _F(0)
    for factor in _TRISECTION:
        root = root * half_sine + factor
    least = _F(1 / 3) - two * spread * root

    a, b, c = xx - least, yy - least, zz - least
    aa, bb, cc = b * c - e * e, c * a - f * f, a * b - d * d
    ab, bc, ca = e * f - d * c, f * d - e * a, d * e - f * b
    size = max(abs(aa) + abs(bb) + abs(cc), _F(1e-5))
    moments[0, i], moments[1, i], moments[2, i], moments[3, i] = np.sqrt(trace), x, y, z
    moments[4, i] = (aa * x + ab * y + ca * z) / size
    moments[5, i] = (bb * y + bc * z + ab * x) / size
    moments[6, i] = (cc * z + ca * x + bc * y) / size
    moments[7, i], moments[8, i], moments[9, i] = xx, yy, zz
    moments[10, i], moments[11, i], moments[12, i] = d, e, f


@njit(cache=True, nogil=True, error_model="numpy")
def fit_planes(count: int, points: Floats, near: Ints, k: int, patches: Floats) -> None:
    """`distortion.fit_patches`, over each point's first k neighbours."""
    moments = np.empty((13, _RUN), np.float32)
    for first in range(0, count, _RUN):
        length = min(_RUN, count - first)
        for i in range(length):
            sx = sy = sz = xx = yy = zz = xy = yz = zx = _F(0)
            for rank in range(k):
                row = np.uint32(near[first + i, rank])
                x, y, z = points[row, 0], points[row, 1], points[row, 2]
                sx, sy, sz, xx, yy, zz = sx + x, sy + y, sz + z, xx + x * x, yy + y * y, zz + z * z
                xy, yz, zx = xy + x * y, yz + y * z, zx + z * x
            for line, total in enumerate((sx, sy, sz, xx, yy, zz, xy, yz, zx)):
                moments[line, i] = total / _F(k)
            for axis in range(3):
                moments[9 + axis, i] = points[first + i, axis]
        for i in range(length):
            _fit_plane(moments, i)
        for line in range(len(moments)):
            for i in range(length):
                patches[line, np.uint64(first + i)] = moments[line, i]


@njit(cache=True, nogil=True, error_model="numpy")
def view_upright(
    count: int,
    points: Floats,
    context: Floats,
    distinct: Ints,
    starts: Ints,
    turned: Floats,
    inputs: Floats,
    facts: Floats,
) -> None:
    """`Encoder.look` at road objects, in a tight packing."""
    for owner in range(count):
        own, (east, north, clearance) = points[owner], context[owner]
        shear = stretch = 0.0
        bottom = own[0, 2]
        for j in range(len(own)):
            x, y = own[j, 0], own[j, 1]
            shear, stretch, bottom = (
                shear + x * y,
                stretch + (x * x - y * y),
                min(bottom, own[j, 2]),
            )
        yaw, placed, known = (
            0.5 * np.arctan2(2 * shear, stretch),
            east == east,
            np.isfinite(clearance),
        )
        bearing, cos, sin = np.arctan2(north, east) - yaw, _F(np.cos(yaw)), _F(np.sin(yaw))
        along, across = (np.cos(bearing), np.sin(bearing)) if placed else (0.0, 0.0)
        viewpoint = abs(along), abs(across), np.log1p(np.hypot(east, north)) if placed else 0.0
        mirror_x, mirror_y = _F(-1 if along < 0 else 1), _F(-1 if across < 0 else 1)
        left, right, near, far, top = _F(np.inf), _F(-np.inf), _F(np.inf), _F(-np.inf), _F(0)
        for j in range(len(own)):
            x = mirror_x * (cos * own[j, 0] + sin * own[j, 1])
            y, z = mirror_y * (cos * own[j, 1] - sin * own[j, 0]), own[j, 2] - bottom
            left, right, near, far = min(left, x), max(right, x), min(near, y), max(far, y)
            top, row = max(top, z), starts[owner] + j
            if row < starts[owner + 1]:
                for axis, value in enumerate((x, y, z)):
                    turned[row, axis], inputs[row, axis] = value, value
                    inputs[row, 4 + axis] = viewpoint[axis]
                inputs[row, 3] = _clamp(z + clearance, 0, 3) if clearance == clearance else 0
        for axis, size in enumerate((right - left, far - near, top)):
            facts[owner, axis], facts[owner, 9 + axis] = np.log(size + 0.1), viewpoint[axis]
        clearance = _clamp(clearance, 0, 4) if clearance == clearance else _F(0)
        facts[owner, 3], facts[owner, 4], facts[owner, 5] = known, clearance, min(clearance, 0.7)
        facts[owner, 6] = min(clearance + top, 5) * known
        facts[owner, 7], facts[owner, 8] = np.log(distinct[owner] / len(own)), min(top, 3)


@njit(cache=True, nogil=True, fastmath={"contract"})
def steer_points(
    count: int, x: Floats, context: Floats, slopes: Floats, weight: Floats, steering: Floats
) -> None:
    """The perceptron of `PointFlow`'s coupling, added to the bias that `steering` holds."""
    for owner in range(count):
        for unit in range(len(slopes)):
            start, slope = context[owner, unit], slopes[unit]
            a, b, c, d = weight[0, unit], weight[1, unit], weight[2, unit], weight[3, unit]
            for j in range(x.shape[1]):
                hidden = max(start + slope * x[owner, j], _F(0))
                steering[owner, 0, j] += a * hidden
                steering[owner, 1, j] += b * hidden
                steering[owner, 2, j] += c * hidden
                steering[owner, 3, j] += d * hidden
