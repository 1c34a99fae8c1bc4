"""PointFlowGMM's own key: two rotations. It keeps every distance, so it protects nothing.

It is here to reproduce the paper and as the audit's control. No node publishes with it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.stats import special_ortho_group

from pointsec_ros.arrays import Floats, Ints


@dataclass(frozen=True)
class RotationKey:
    points: Floats  # Rp turns each object or part about its own mean
    centres: Floats  # Rc turns those means about the origin

    @classmethod
    def random(cls, rng: Generator) -> "RotationKey":
        return cls(*special_ortho_group.rvs(3, size=2, random_state=rng))

    def protect(self, latent: Floats, components: Ints) -> Floats:
        """Latent points (B, N, 3), and the component (B, N) of each."""
        means = _own_means(latent, components)
        return (latent - means) @ self.points + means @ self.centres

    def restore(self, protected: Floats, components: Ints) -> Floats:
        """The paper's equation 5 is misprinted: the turned mean must be taken off first."""
        return RotationKey(self.points.T, self.centres.T).protect(protected, components)


def _own_means(points: Floats, components: Ints) -> Floats:
    groups = components + (components.max() + 1) * np.arange(len(points))[:, None]
    counts = np.bincount(groups.ravel()).clip(1)
    sums = [np.bincount(groups.ravel(), axis.ravel()) for axis in np.moveaxis(points, 2, 0)]
    return (np.column_stack(sums) / counts[:, None])[groups]
