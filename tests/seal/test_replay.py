import time

import pytest

from pointsec_ros.errors import PointSecError, RefusedError
from pointsec_ros.seal.replay import ReplayGuard
from pointsec_ros.seal.signatures import Origin


@pytest.fixture
def admits(tmp_path):
    """Each call is a reader that has just restarted."""
    now = time.time_ns()

    def attempt(session, sequence, seconds=0, vehicle=b"v"):
        origin = Origin(vehicle, session, sequence, now + seconds * 10**9)
        try:
            ReplayGuard(tmp_path / "seen.json", 30).admit(origin)
        except RefusedError:
            return False
        return True

    return attempt


def test_gaps_are_fine_and_repeats_are_not(admits):
    assert [admits(b"a", n) for n in (3, 3, 2, 9, 4, 10)] == [True, False, False, True, False, True]


def test_an_earlier_session_is_over(admits):
    assert admits(b"a", 0, -9)
    assert admits(b"b", 0, -5)
    assert not admits(b"a", 1, -8)
    assert not admits(b"never heard", 0, -7)


def test_a_recording_is_not_live_even_to_a_new_reader(admits):
    assert not admits(b"a", 0, -3600)
    assert not admits(b"a", 0, 3600)


def test_a_vehicles_clock_may_step_back(admits):
    assert [admits(b"a", 0), admits(b"a", 1, -10), admits(b"a", 0)] == [True, True, False]


def test_vehicles_do_not_disturb_each_other(admits):
    assert admits(b"a", 5, 0)
    assert admits(b"b", 0, -3, vehicle=b"w")


def test_a_damaged_record_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "seen.json").write_text("{")
    with pytest.raises(PointSecError, match="replay record"):
        ReplayGuard(tmp_path / "seen.json", 30)
