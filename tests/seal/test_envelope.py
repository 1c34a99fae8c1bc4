import hashlib
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros.clouds.messages import PROTECTED, Header, deserialise, serialise
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.envelope import Facts, Flag, Kind, check_envelope, make_envelope, with_wraps
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys, throwaway_pair
from pointsec_ros.seal.message_keys import OBJECTS, ORIGINAL, MessageKey, decrypt, wrap
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.sharing import rewrap
from pointsec_ros.seal.streams import Session

HEADER = Header(12, "lidar")
TOPIC = "/front/pointsec/protected"


def seal(keys, original=b"the sweep", objects=b"its objects", header=HEADER):
    key = MessageKey()
    boxes = key.lock(ORIGINAL, original), key.lock(OBJECTS, objects)
    return Session(keys).stream(TOPIC).seal(header, Facts(Kind.SWEEP), key, boxes)[1]


def envelope_of(wire):
    return deserialise(PROTECTED, wire).envelope.tobytes()


def message_of(envelope, header=HEADER):
    return serialise(PROTECTED, header, envelope=np.frombuffer(envelope, np.uint8))


def contents(message):
    boxes = enumerate(message.envelope.boxes)
    return [decrypt(message.key.box_key, number, box.ciphertext) for number, box in boxes]


@pytest.fixture(scope="module")
def newcomer(reader):
    """A reader that the vehicle does not know, and its public key."""
    identities = throwaway_pair()[1].identities
    return ReaderKeys(identities, reader.vehicles), [identities[0].public_key()]


@pytest.fixture(scope="module", params=["as sealed", "shared"])
def sealed(request, vehicle, reader, newcomer):
    wire = seal(vehicle)
    return envelope_of(
        rewrap(Restoration(reader, wire), newcomer[1]) if request.param == "shared" else wire
    )


@given(st.binary(), st.binary(), st.builds(Header, st.integers(0, 2**60), st.text()))
def test_round_trip(vehicle, reader, original, objects, header):
    message = Restoration(reader, seal(vehicle, original, objects, header))
    assert (contents(message), message.header) == ([original, objects], header)


@pytest.mark.parametrize("flip", [1, 0x80, 0xFF])
def test_any_changed_byte_shows_without_a_secret_key(sealed, reader, flip):
    check_envelope(reader.vehicles, message_of(sealed))
    for index in range(len(sealed)):
        changed = sealed[:index] + bytes([sealed[index] ^ flip]) + sealed[index + 1 :]
        with pytest.raises(RefusedError):
            check_envelope(reader.vehicles, message_of(changed))


def test_any_cut_or_addition_is_refused(sealed, reader):
    for index in range(1, len(sealed) + 1):
        for changed in (sealed[:-index], sealed[index:], sealed + bytes(index)):
            with pytest.raises(RefusedError):
                check_envelope(reader.vehicles, message_of(changed))


@given(st.integers(0, 450), st.integers(1, 450))
def test_any_splice_is_refused(vehicle, reader, start, length):
    one, other = envelope_of(seal(vehicle)), envelope_of(seal(vehicle))
    spliced = one[:start] + other[start : start + length] + one[start + length :]
    if spliced not in (one, other):
        with pytest.raises(RefusedError):
            check_envelope(reader.vehicles, message_of(spliced))


@given(st.sampled_from([b"PSEC\x01\x00", b"PSEC\x03\x00", b"PSHR"]), st.binary(max_size=400))
def test_noise_is_refused(reader, lead, noise):
    with pytest.raises(RefusedError):
        check_envelope(reader.vehicles, message_of(lead + noise))


@pytest.mark.parametrize("header", [Header(13, "lidar"), Header(12, "lidaR")])
def test_the_public_header_is_signed(sealed, reader, header):
    with pytest.raises(RefusedError, match="altered"):
        check_envelope(reader.vehicles, message_of(sealed, header))


def test_wrong_keys_are_named(vehicle, other_keys, newcomer):
    with pytest.raises(RefusedError, match="unknown signer"):
        Restoration(ReaderKeys.load(other_keys / "reader"), seal(vehicle))
    with pytest.raises(RefusedError, match="not sealed for this reader"):
        Restoration(newcomer[0], seal(vehicle))


def test_a_second_vehicle_cannot_claim_a_message(vehicle, reader, other_keys):
    rival = VehicleKeys.load(other_keys / "vehicle").signer
    taken = check_envelope(reader.vehicles, seal(vehicle))
    origin = taken.origin._replace(signer=rival.public_key().public_bytes_raw())
    claimed = make_envelope(rival, HEADER, origin, taken.facts, taken.boxes, taken.wraps)
    with pytest.raises(RefusedError, match="not sealed for this reader"):
        Restoration(ReaderKeys(reader.identities, [rival.public_key()]), claimed)


def test_restarts_twins_and_a_stopped_clock_never_repeat_a_keystream(vehicle, reader, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    opened = [Restoration(reader, seal(vehicle, bytes(32), bytes(32))) for _ in range(50)]
    assert len({bytes(box.ciphertext[:32]) for m in opened for box in m.envelope.boxes}) == 100
    assert len({message.key.mask_key for message in opened}) == 50
    assert repr(opened[0].key.secret) not in repr(opened[0].key)


def test_streams_count_apart_and_the_end_names_them_all(vehicle, reader):
    session = Session(vehicle, live=True)
    front, rear = session.stream(TOPIC, "/front"), session.stream(TOPIC, "/rear")
    wires = [stream.seal_block([b"x"], 5, 9) for stream in (front, rear, front)]
    rear.lost += 3
    *blocks, end = (check_envelope(reader.vehicles, wire) for wire in [*wires, rear.end(7)])
    assert [message.origin.sequence for message in (*blocks, end)] == [0, 0, 1, 1]
    assert blocks[0].facts == Facts(Kind.BLOCK, Flag.LIVE, 0, 5, 9)
    assert end.facts == Facts(Kind.END, Flag.LIVE, 3, 7, 7)
    assert end.stream_counts() == {
        (TOPIC, hashlib.sha256(b"/front").digest()[:8]): 2,
        (TOPIC, hashlib.sha256(b"/rear").digest()[:8]): 1,
    }


def test_sharing_changes_the_reader_and_nothing_else(vehicle, reader, newcomer):
    mine = Restoration(reader, seal(vehicle))
    shared = rewrap(mine, newcomer[1])
    theirs = Restoration(newcomer[0], shared)
    assert contents(theirs) == contents(mine)
    assert replace(theirs.envelope, wraps=mine.envelope.wraps, shared=False) == mine.envelope
    assert bytes(mine.envelope.wraps[0]) not in bytes(shared)
    assert check_envelope(reader.vehicles, rewrap(mine, [])).readers == 0


def test_a_strangers_wrap_of_another_key_is_refused_at_once(vehicle, reader):
    """Or it would use up the genuine message's place in the replay record."""
    taken = check_envelope(reader.vehicles, seal(vehicle))
    forged = with_wraps(taken, wrap(MessageKey(), taken.origin, vehicle.readers))
    with pytest.raises(RefusedError, match="do not belong to its key"):
        Restoration(reader, forged)


@given(st.lists(st.binary(max_size=50), max_size=6), st.sets(st.integers(0, 5)))
def test_a_block_is_shared_part_by_part(vehicle, reader, newcomer, parts, chosen):
    mine = Restoration(reader, Session(vehicle).stream(TOPIC).seal_block(parts, 0, 0))
    assert mine.parts() == parts
    assert not mine.has_original
    theirs = Restoration(newcomer[0], rewrap(mine, newcomer[1], chosen))
    expected = [part if number in chosen else None for number, part in enumerate(parts)]
    assert theirs.parts() == expected
    assert Restoration(reader, rewrap(theirs, vehicle.readers, range(6))).parts() == expected
