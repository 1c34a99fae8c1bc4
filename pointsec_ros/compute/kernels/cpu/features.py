"""Long chains of small operations, each as one pass, for inference on the CPU.

Each names the Torch form that defines it, which GPUs and gradients use.
"""

from typing import Any

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, helper, kernel, scratch, single

_F: Any = single
_RUN = 64  # points that go together, one to a lane
_Three = tuple[float, float, float]


@helper
def _clamp(value: float, least: float, most: float) -> float:
    return min(max(value, _F(least)), _F(most))


@helper
def _three(lines: Floats, first: int, i: int) -> _Three:
    return lines[first, i], lines[first + 1, i], lines[first + 2, i]


@helper
def _put(lines: Floats, first: int, i: int, values: _Three) -> None:
    lines[first, i], lines[first + 1, i], lines[first + 2, i] = values


# The C library's functions would keep a loop from running in vectors. These err by 2e-7.


@helper
def _trisected(s: float) -> float:
    """cos(acos(2 s^2 - 1) / 3), for s from 0 to 1."""
    high = _F(0.051548391) + s * (_F(-0.026538862) + s * (_F(0.010623439) - s * _F(0.002143529)))
    return _F(0.500000162) + s * (_F(0.577333484) + s * (_F(-0.110823208) + s * high))


@helper
def _exp(x: float) -> float:
    """For x from -0.5 to 0.5."""
    high = _F(1 / 24) + x * (_F(1 / 120) + x * (_F(1 / 720) + x * _F(1 / 5040)))
    return _F(1) + x * (_F(1) + x * (_F(1 / 2) + x * (_F(1 / 6) + x * high)))


@helper
def _tanh(x: float) -> float:
    """By its continued fraction for x / 4, doubled twice."""
    x = _clamp(x, -9, 9) * _F(0.25)
    s = x * x
    above = _F(10395) + s * (_F(1260) + s * _F(21))
    t = x * above / (_F(10395) + s * (_F(4725) + s * (_F(210) + s)))
    s = t * t
    return _F(4) * t * (_F(1) + s) / (_F(1) + s * (_F(6) + s))


@helper
def _fit_plane(own: Floats, sums: Floats, k: float, patches: Floats, i: int) -> None:
    """From a point and the sums of its k neighbours' powers."""
    mx, my, mz = sums[0, i] / k, sums[1, i] / k, sums[2, i] / k
    xx, yy = max(sums[3, i] / k - mx * mx, _F(1e-9)), max(sums[4, i] / k - my * my, _F(1e-9))
    zz = max(sums[5, i] / k - mz * mz, _F(1e-9))
    trace = xx + yy + zz
    xx, yy, zz = xx / trace, yy / trace, zz / trace
    d = _clamp((sums[6, i] / k - mx * my) / trace, -0.5, 0.5)
    e = _clamp((sums[7, i] / k - my * mz) / trace, -0.5, 0.5)
    f = _clamp((sums[8, i] / k - mz * mx) / trace, -0.5, 0.5)
    x, y, z = mx - own[0, i], my - own[1, i], mz - own[2, i]

    a, b, c, two = xx - _F(1 / 3), yy - _F(1 / 3), zz - _F(1 / 3), _F(2)
    squares = (a * a + two * d * d) + (b * b + two * e * e) + (c * c + two * f * f)
    spread = np.sqrt(max(squares / _F(6), _F(1e-10)))
    determinant = a * (b * c - e * e) + d * (two * e * f - c * d) - b * f * f
    cosine = _clamp(determinant / (two * spread * spread * spread), -1 + 1e-6, 1 - 1e-6)
    root = _trisected(np.sqrt((_F(1) - cosine) / two))
    least = _F(1 / 3) - two * spread * root

    a, b, c = xx - least, yy - least, zz - least
    aa, bb, cc = b * c - e * e, c * a - f * f, a * b - d * d
    ab, bc, ca = e * f - d * c, f * d - e * a, d * e - f * b
    size = max(abs(aa) + abs(bb) + abs(cc), _F(1e-5))
    u, v, w = aa * x + ab * y + ca * z, bb * y + bc * z + ab * x, cc * z + ca * x + bc * y
    patches[0, i] = np.sqrt(trace)
    _put(patches, 1, i, (x, y, z))
    _put(patches, 4, i, (u / size, v / size, w / size))
    _put(patches, 7, i, (xx, yy, zz))
    _put(patches, 10, i, (d, e, f))


@helper
def _add(sums: Floats, first: int, i: int, values: _Three) -> None:
    x, y, z = _three(sums, first, i)
    _put(sums, first, i, (x + values[0], y + values[1], z + values[2]))


@kernel
def fit_planes(count: int, points: Floats, near: Ints, sizes: Ints, patches: Floats) -> None:
    """`distortion.fit_patches`."""
    own, other, sums, fits = scratch(3, _RUN), scratch(3, _RUN), scratch(9, _RUN), scratch(13, _RUN)
    for first in range(0, count, _RUN):
        length, summed = min(_RUN, count - first), 0
        for i in range(length):
            _put(own, 0, i, _three(points.T, 0, at(first + i)))
        for line in range(9):
            for i in range(_RUN):
                sums[line, i] = 0
        for scale, size in enumerate(sizes):
            for rank in range(summed, size):
                for i in range(length):
                    _put(other, 0, i, _three(points.T, 0, at(near[at(first + i), at(rank)])))
                for i in range(length):
                    x, y, z = _three(other, 0, i)
                    _add(sums, 0, i, (x, y, z))
                    _add(sums, 3, i, (x * x, y * y, z * z))
                    _add(sums, 6, i, (x * y, y * z, z * x))
            for i in range(length):
                _fit_plane(own, sums, _F(size), fits, i)
            for line in range(len(fits)):
                for i in range(length):
                    patches[line, scale, at(first + i)] = fits[line, i]
            summed = size


@kernel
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


@kernel
def flow_points(
    count: int,
    points: Floats,
    conditions: Floats,
    slopes: Floats,
    weight: Floats,
    bias: Floats,
    residuals: Floats,
    log_determinants: Floats,
) -> None:
    """`PointFlow.forward`, given what `from_code` makes of each object."""
    xyz, steering = scratch(3, _RUN), scratch(4, _RUN)
    for owner in range(count):
        own = conditions[owner]
        for first in range(0, points.shape[1], _RUN):
            length, log_scales = min(_RUN, points.shape[1] - first), _F(0)
            for axis in range(3):
                log_scale = _F(1.5) + _F(1.5) * _tanh(own[axis] / _F(2))
                scale, shift = np.exp(log_scale), _tanh(own[3 + axis])
                log_scales += log_scale
                for i in range(length):
                    xyz[axis, i] = points[owner, at(first + i), axis] * scale + shift
            for line in range(4):
                for i in range(_RUN):
                    steering[line, i] = bias[line]
            for unit in range(len(slopes)):
                start, slope = own[6 + unit], slopes[unit]
                (a, b, c), d = _three(weight, 0, unit), weight[3, unit]
                for i in range(length):
                    hidden = max(start + slope * xyz[0, i], _F(0))
                    _add(steering, 0, i, (a * hidden, b * hidden, c * hidden))
                    steering[3, i] += d * hidden
            for axis in range(2):
                for i in range(length):
                    steering[axis, i] = log_stretch = _tanh(steering[axis, i]) / _F(2)
                    bend = _F(2) * _tanh(steering[2 + axis, i])
                    xyz[1 + axis, i] = xyz[1 + axis, i] * _exp(log_stretch) + bend
            for i in range(length):
                _put(residuals[owner].T, 0, at(first + i), _three(xyz, 0, i))
                log_determinants[owner, at(first + i)] = (
                    log_scales + steering[0, i] + steering[1, i]
                )
