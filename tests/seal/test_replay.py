import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.replay import ReplayGuard
from pointsec_ros.seal.signatures import Origin


@pytest.fixture
def admits(tmp_path):
    """Each call is a reader that has just restarted."""
    now = time.time_ns()

    def attempt(session, sequence, seconds=0, vehicle=b"v", source=b"front"):
        origin = Origin(vehicle, session, sequence, now + seconds * 10**9, "/topic", source)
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


def test_lidars_that_share_keys_and_a_topic_do_not_disturb_each_other(admits):
    for number in range(3):
        assert admits(b"a", number, number)
        assert admits(b"b", number, number - 1, source=b"rear")


def test_clocks_that_ran_a_day_fast_lock_nobody_out(admits, monkeypatch):
    day, clock = 86_400, time.time_ns
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: clock() + day * 10**9)
        assert admits(b"a", 0, day)
    assert admits(b"b", 0)
    monkeypatch.setattr(time, "time_ns", lambda: clock() + day * 10**9)
    assert not admits(b"a", 0, day)


@pytest.mark.parametrize("fault", ["", "{", "[]", '{"a": 1}', "cannot be written"])
def test_without_a_sound_record_only_new_messages_pass(fault, tmp_path, caplog):
    (path := tmp_path / "seen.json").write_text(fault)
    old = Origin(b"v", b"a", 0, time.time_ns() - 10**9)
    guard = ReplayGuard(path / "below a file" if fault == "cannot be written" else path, 30)
    assert "replay record" in caplog.text
    with pytest.raises(RefusedError, match="before this node began"):
        guard.admit(old)
    guard.admit(new := Origin(b"v", b"a", 1, time.time_ns()))
    with pytest.raises(RefusedError, match="came before"):
        guard.admit(new)


def test_two_readers_may_share_a_record(tmp_path, caplog):
    def read(_):
        guard = ReplayGuard(tmp_path / "seen.json", 30)
        started.wait(30)
        for number in range(100):
            guard.admit(Origin(b"v", b"a", number, time.time_ns()))

    started = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read, "ab"))
    assert not caplog.text
    assert [path.name for path in tmp_path.iterdir()] == ["seen.json"]
