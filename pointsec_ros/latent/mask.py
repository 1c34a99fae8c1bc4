"""The keyed mask: whatever goes in, a fresh sample of the standard Gaussian comes out."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pointsec_ros.arrays import Floats, Ints

_LEVELS = 1 << 16
_STEPS = _LEVELS // 2 - 1


def mask(residuals: Floats, key: bytes) -> tuple[Ints, Floats]:
    """16-bit symbols for (B, N, 3) residuals, and each object's range, which must travel sealed.

    The range is the object's own largest value, so nothing is ever clipped.
    """
    steps = np.abs(residuals, order="C")
    ranges = steps.max((1, 2), initial=1e-6, keepdims=True)
    np.rint(np.multiply(residuals, _STEPS / ranges, steps), steps)
    symbols = steps.astype("<i2").view("<u2")
    symbols += _keystream(key, symbols.shape)
    return symbols, ranges


def unmask(symbols: Ints, ranges: Floats, key: bytes) -> Floats:
    steps = (symbols - _keystream(key, symbols.shape)).view("<i2")
    return (steps * (ranges / _STEPS)).astype(np.float32)


def to_gaussian(symbols: Ints) -> Floats:
    return _quantiles().take(symbols)


def from_gaussian(values: Floats) -> Ints:
    quantiles = _quantiles().astype(np.float64)
    return np.searchsorted((quantiles[1:] + quantiles[:-1]) / 2, values).astype("<u2")


@cache
def _quantiles() -> Floats:
    inverse = NormalDist().inv_cdf
    return np.array([inverse((level + 0.5) / _LEVELS) for level in range(_LEVELS)], np.float32)


def _keystream(key: bytes, shape: tuple[int, ...]) -> Ints:
    cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    return np.frombuffer(cipher.update(bytes(2 * math.prod(shape))), "<u2").reshape(shape)
