import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal import envelope
from pointsec_ros.seal.contents import Padder, unpack
from pointsec_ros.seal.envelope import OBJECTS, ORIGINAL, MessageKey, Sealer, open_envelope
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys

HEADER = Header(12, "lidar")


def seal(keys, original=b"the sweep", objects=b"its objects", header=HEADER):
    sealer, key = Sealer(keys), MessageKey()
    boxes = key.lock(ORIGINAL, original), key.lock(OBJECTS, objects)
    return sealer.seal(header, sealer.next_origin(), key, boxes)


@given(st.binary(), st.binary(), st.builds(Header, st.integers(0, 2**60), st.text()))
def test_round_trip(vehicle, reader, original, objects, header):
    opened = open_envelope(reader, header, seal(vehicle, original, objects, header))
    assert (opened.contents(ORIGINAL), opened.contents(OBJECTS)) == (original, objects)


@given(st.integers(1, 255))
def test_any_changed_byte_is_refused(vehicle, reader, flip):
    sealed = seal(vehicle)
    for index in range(len(sealed)):
        with pytest.raises(RefusedError):
            open_envelope(
                reader, HEADER, sealed[:index] + bytes([sealed[index] ^ flip]) + sealed[index + 1 :]
            )


def test_any_cut_or_addition_is_refused(vehicle, reader):
    sealed = seal(vehicle)
    for index in range(1, len(sealed) + 1):
        for changed in (sealed[:-index], sealed[index:], sealed + bytes(index)):
            with pytest.raises(RefusedError):
                open_envelope(reader, HEADER, changed)


@given(st.integers(0, 300), st.integers(1, 300))
def test_any_splice_is_refused(vehicle, reader, start, length):
    one, other = seal(vehicle), seal(vehicle)
    spliced = one[:start] + other[start : start + length] + one[start + length :]
    if spliced not in (one, other):
        with pytest.raises(RefusedError):
            open_envelope(reader, HEADER, spliced)


@given(st.binary(max_size=400))
def test_noise_is_refused(reader, noise):
    with pytest.raises(RefusedError):
        open_envelope(reader, HEADER, b"PSEC\x01\x00" + noise)


@pytest.mark.parametrize("header", [Header(13, "lidar"), Header(12, "lidaR")])
def test_the_public_header_is_signed(vehicle, reader, header):
    with pytest.raises(RefusedError, match="altered"):
        open_envelope(reader, header, seal(vehicle))


def test_wrong_keys_are_named(vehicle, reader, other_keys):
    stranger = ReaderKeys.load(other_keys / "reader")
    with pytest.raises(RefusedError, match="unknown signer"):
        open_envelope(stranger, HEADER, seal(vehicle))
    with pytest.raises(RefusedError, match="not sealed for this reader"):
        open_envelope(ReaderKeys(stranger.identities, reader.vehicles), HEADER, seal(vehicle))


def test_a_second_vehicle_cannot_claim_a_message(vehicle, reader, other_keys):
    rival = VehicleKeys.load(other_keys / "vehicle").signer
    sealed = seal(vehicle)
    opened, name = open_envelope(reader, HEADER, sealed), rival.public_key().public_bytes_raw()
    body = sealed[:-64].replace(opened.origin.signer, name)
    head = body[: -sum(len(box.ciphertext) for box in opened.boxes)]
    claimed = body + rival.sign(envelope._signed(HEADER, head, opened.boxes))
    with pytest.raises(RefusedError, match="not sealed for this reader"):
        open_envelope(ReaderKeys(reader.identities, [rival.public_key()]), HEADER, claimed)


def test_restarts_twins_and_a_stopped_clock_never_repeat_a_keystream(vehicle, reader, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    opened = [open_envelope(reader, HEADER, seal(vehicle, bytes(32), bytes(32))) for _ in range(50)]
    assert len({bytes(box.ciphertext[:32]) for message in opened for box in message.boxes}) == 100
    assert len({message.key.mask_key for message in opened}) == 50
    assert repr(opened[0].key.secret) not in repr(opened[0])


@given(st.lists(st.binary(max_size=3000), min_size=1), st.dictionaries(st.text(), st.integers()))
def test_padding_round_trip_and_never_shrinks(bodies, description):
    padder = Padder()
    packed = [padder.pack(description, body) for body in bodies]
    assert [unpack(memoryview(p)) for p in packed] == [(description, body) for body in bodies]
    assert list(map(len, packed)) == sorted(map(len, packed))


def test_the_length_does_not_follow_a_drive():
    padder = Padder()
    assert len({len(padder.pack({}, bytes(16 * points))) for points in (118_000, 129_000, 40)}) == 1
