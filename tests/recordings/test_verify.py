"""Any edit of a protected recording shows, to `verify` and to `decrypt` alike."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.protection import Protector
from pointsec_ros.recordings.verify import verify_recording
from pointsec_ros.seal.envelope import check_envelope, with_wraps
from pointsec_ros.seal.streams import Session

FRONT, REAR, SEALED = "/front/pointsec/protected", "/rear/pointsec/protected", "/pointsec/sealed"


def nth(messages, topic, number):
    return [n for n, message in enumerate(messages) if message.channel.topic == topic][number]


def without(messages, *places):
    return [message for n, message in enumerate(messages) if n not in places]


def changed(messages, at, **changes):
    return [*messages[:at], messages[at]._replace(**changes), *messages[at + 1 :]]


def flipped(messages, at):
    data = bytearray(messages[at].data)
    data[len(data) // 2] ^= 1
    return changed(messages, at, data=bytes(data))


def swapped(messages, first, second):
    once = changed(messages, first, data=messages[second].data)
    return changed(once, second, data=messages[first].data)


EDITS = {
    "message 5 is missing": lambda m, _: without(m, nth(m, FRONT, 4)),
    "is repeated": lambda m, _: [*m[:20], m[nth(m, FRONT, 1)], *m[20:]],
    "the order is changed": lambda m, _: swapped(m, nth(m, FRONT, 3), nth(m, FRONT, 4)),
    "spliced": lambda m, other: changed(m, nth(m, FRONT, 3), data=other[nth(m, FRONT, 3)].data),
    "signed for the topic": lambda m, _: swapped(m, nth(m, FRONT, 3), nth(m, REAR, 3)),
    "its start is missing": lambda m, _: m[30:],
    "its end is missing": lambda m, _: m[:-1],
    "message 10 is not there": lambda m, _: without(m, nth(m, REAR, -1)),
    "all of its protected": lambda m, _: [x for x in m if not x.channel.topic.startswith("/rear")],
    "altered": lambda m, _: flipped(m, nth(m, FRONT, 8)),
    "latent cloud is not": lambda m, _: flipped(m, nth(m, "/front/pointsec/latent", 2)),
    "/rear/pointsec/classes: the": lambda m, _: without(m, nth(m, "/rear/pointsec/classes", 0)),
    "time in the bag": lambda m, _: changed(m, at := nth(m, FRONT, 9), log_time=m[at].log_time + 1),
    "not signed": lambda m, _: [*m, m[1]._replace(channel=type(m[1].channel)("/gps"))],
}


@pytest.fixture(scope="module")
def sealed(drive, mcap):
    return mcap.read(drive.protected).messages


def test_a_whole_recording_however_it_is_packed(drive, sealed, mcap, verify, tmp_path):
    status, text = verify(drive.protected)
    assert (status, "whole, from 0.000 s to 0.990 s: 20 sweep(s)" in text) == (0, True)
    assert verify(mcap.write(tmp_path / "a.mcap", sealed, use_chunking=False))[0] == 0


@pytest.mark.parametrize("finding", EDITS)
def test_each_edit_is_named(finding, drive, sealed, mcap, verify, decrypt, tmp_path, caplog):
    edited = EDITS[finding](sealed, mcap.read(drive.again).messages)
    status, text = verify(bag := mcap.write(tmp_path / "a.mcap", edited))
    assert (status, finding in text) == (1, True), text
    assert decrypt(bag, tmp_path / "out") == 1
    assert finding in caplog.text
    restored = mcap.read(tmp_path / "out").messages
    assert set(restored) <= set(drive.messages)
    assert len(restored) == len(set(restored)) > len(drive.messages) / 2


@settings(max_examples=25)
@given(st.sets(st.integers(0, 10**6), min_size=1, max_size=3))
def test_no_message_can_go_unnoticed(sealed, mcap, reader, tmp_path_factory, places):
    kept = without(sealed, *(place % len(sealed) for place in places))
    with open_recording(mcap.write(tmp_path_factory.mktemp("cut") / "a.mcap", kept)) as recording:
        assert verify_recording(recording, reader.vehicles).faults


def test_a_flipped_bit_in_the_file_costs_one_sweep(drive, sealed, mcap, decrypt, tmp_path):
    content = bytearray(drive.protected.read_bytes())
    content[content.index(sealed[nth(sealed, FRONT, 8)].data) + 5000] ^= 1
    (tmp_path / "a.mcap").write_bytes(content)
    assert decrypt(tmp_path / "a.mcap", tmp_path / "out") == 1
    lost = nth(drive.messages, "/front/points", 8)
    assert mcap.read(tmp_path / "out").messages == without(drive.messages, lost)


def test_the_last_table_stands_in_for_the_first(drive, sealed, mcap, decrypt, tmp_path):
    assert decrypt(mcap.write(tmp_path / "a.mcap", flipped(sealed, 0)), tmp_path / "out") == 1
    assert mcap.read(tmp_path / "out") == mcap.read(drive.clear)


def test_a_message_stripped_of_its_keys_shows(sealed, mcap, reader, verify, tmp_path):
    at = nth(sealed, FRONT, 4)
    stripped = bytes(with_wraps(check_envelope(reader.vehicles, sealed[at].data), []))
    status, text = verify(mcap.write(tmp_path / "a.mcap", changed(sealed, at, data=stripped)))
    assert (status, "its keys were removed" in text) == (1, True)


def test_another_vehicle_and_a_clear_bag(drive, run, other_keys, verify, capsys):
    assert run("verify", drive.protected, "--vehicle", other_keys / "vehicle/vehicle.pub") == 1
    assert "unknown signer" in capsys.readouterr().err
    assert verify(drive.clear) == (1, f"pointsec: {drive.clear} holds no protected messages\n")


def test_a_folder_has_the_worst_status_of_its_bags(drive, sealed, mcap, verify, tmp_path):
    mcap.write(tmp_path / "monday/a.mcap", sealed)
    assert verify(tmp_path)[0] == 0
    mcap.write(tmp_path / "b.mcap", sealed[:-1])
    status, text = verify(tmp_path)
    assert (status, "a.mcap: whole" in text, "b.mcap: not whole" in text) == (1, True, True)


@pytest.fixture(scope="module")
def sessions(mcap, vehicle, perceiver):
    """Two runs of a node, of five sweeps and an end each, as a recorder would log them."""

    def session(start):
        stream = Session(vehicle, live=True).stream("/pointsec/protected")
        protector, messages = Protector(vehicle, perceiver, stream=stream), []
        for time in range(start, start + 5 * 10**8, 10**8):
            sweep = mcap.sweep("/points", time)
            for topic, wire in protector(Record.of(Cloud.from_wire(sweep.data))).items():
                channel = mcap.Channel(topic.name, (topic.type, "ros2msg", b"#"))
                messages.append(mcap.Message(channel, time, bytes(wire)))
        ends = mcap.Channel("/pointsec/protected", (PROTECTED, "ros2msg", b"#"))
        return [*messages, mcap.Message(ends, time, bytes(stream.end()))]

    return session(10**9), session(2 * 10**9)


def sweeps_only(messages):
    return [message for message in messages if message.channel.topic == "/pointsec/protected"]


@pytest.mark.parametrize(
    ("cut", "status", "text"),
    [
        (lambda a, _: a, 0, "whole, from 0.000 s to 0.400 s"),
        (lambda a, _: sweeps_only(a), 0, "whole"),
        (
            lambda a, _: a[nth(a, "/pointsec/classes", 0) :],
            3,
            "messages 2 to 6 are there, from 1.100",
        ),
        (lambda a, _: sweeps_only(a)[:3], 3, "whole from 0.000 s to 0.200 s"),
        (lambda a, b: a + b, 3, "restarted at 1.000 s"),
        (lambda a, _: without(a, nth(a, "/pointsec/protected", 2)), 1, "message 3 is missing"),
        (lambda a, _: without(a, nth(a, "/pointsec/latent", 2)), 1, "/pointsec/latent: the"),
        (lambda a, b: sweeps_only(a)[:3] + sweeps_only(b)[3:], 1, "spliced"),
    ],
)
def test_live_recordings(cut, status, text, sessions, mcap, verify, decrypt, tmp_path):
    found = verify(bag := mcap.write(tmp_path / "a.mcap", cut(*sessions)))
    assert (found[0], text in found[1]) == (status, True), found[1]
    assert decrypt(bag, tmp_path / "out") == (status == 1)


def test_a_window_of_a_live_recording(sessions, mcap, run, keys, verify, decrypt, tmp_path):
    bag, reader = mcap.write(tmp_path / "a.mcap", sessions[0][:-1]), keys / "reader"
    window = "--start", 0.1, "--end", 0.3, "--to", reader / "reader.pub", "--keys", reader
    assert run("share", bag, tmp_path / "window", *window) == 0
    assert "a shared window, whole from 0.100 s to 0.200 s" in verify(tmp_path / "window")[1]
    assert decrypt(tmp_path / "window", tmp_path / "out") == 0
    assert len(mcap.read(tmp_path / "out").messages) == 2
