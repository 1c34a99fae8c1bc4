import numpy as np
import pytest

from pointsec_ros import PointSecError
from pointsec_ros.latent import mask
from pointsec_ros.offline.evaluation.audit.capture import capture
from pointsec_ros.offline.evaluation.audit.run import HOLDS, LEAKS, audit
from pointsec_ros.offline.simulator.drives import many_streets


@pytest.fixture(scope="module")
def clouds():
    return list(many_streets(18))


def verdicts(perceiver, clouds):
    return {
        row["attack"].partition(" (")[0]: row["verdict"]
        for row in audit(capture(perceiver, clouds)).rows
    }


def test_every_attack_breaks_the_rotation_and_none_the_default(perceiver, clouds):
    assert list(verdicts(perceiver, clouds).values()) == [HOLDS] * 9


def test_the_audit_catches_a_broken_keystream(perceiver, clouds, monkeypatch):
    monkeypatch.setattr(mask, "_keystream", lambda _, shape: np.full(shape, 1 << 15, "<u2"))
    found = verdicts(perceiver, clouds)
    assert found["link an object across two sweeps"] == LEAKS
    assert found["rebuild with a trained network"] == LEAKS
    assert found["points against their Gaussian"] == LEAKS


def test_too_little_input_proves_nothing(perceiver, clouds):
    with pytest.raises(PointSecError, match="an audit needs"):
        audit(capture(perceiver, clouds[:2]))
