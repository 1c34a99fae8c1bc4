import numpy as np
from scipy.spatial.distance import pdist

from pointsec_ros.latent.rotation import RotationKey


def test_each_part_turns_rigidly_about_its_mean_and_comes_back():
    rng = np.random.default_rng(0)
    key, parts = RotationKey.random(rng), rng.integers(3, size=(2, 40))
    latent = rng.normal(size=(2, 40, 3)) + 10 * parts[..., None]
    protected = key.protect(latent, parts)
    before, after = latent[1, parts[1] == 2], protected[1, parts[1] == 2]
    np.testing.assert_allclose(pdist(after), pdist(before))
    np.testing.assert_allclose(after.mean(0), before.mean(0) @ key.centres)
    assert np.abs(after - after.mean(0) - before + before.mean(0)).mean() > 0.3
    np.testing.assert_allclose(key.restore(protected, parts), latent, atol=1e-9)
