"""A new reader gets its window, all of it, and nothing else."""

import shutil

import pytest

from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keyring import make_reader, trust
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.restoration import Restoration


@pytest.fixture(scope="module")
def new(keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("investigator")
    make_reader(folder / "reader")
    trust(folder / "reader", keys / "vehicle/vehicle.pub")
    return folder


@pytest.fixture(scope="module")
def share(run, keys, new):
    def share(source, output, *window, keys=keys):
        readers = "--keys", keys / "reader", "--to", new / "reader/reader.pub"
        return run("share", source, output, *readers, *window)

    return share


@pytest.fixture(scope="module")
def window(drive, share):
    output = drive.protected.with_name("window.mcap")
    assert share(drive.protected, output, "--start", 0.345, "--end", 0.65) == 0
    return output


def within(drive, mcap, start, end):
    """With both of /tf_static's messages and the last of /route's."""
    first, stop = (mcap.start + round(seconds * 10**9) for seconds in (start, end))
    latched = (b"latched 1", b"latched 2", b"latched 5")
    return [
        m
        for m in drive.messages
        if m.log_time < stop and (m.log_time >= first or m.data in latched)
    ]


@pytest.mark.parametrize(
    ("start", "end"), [(0.345, 0.65), (0, 0.2), (0.9, 9), (0.5, 0.505), (0.32, 0.321)]
)
def test_a_window_is_exact_and_whole(
    start, end, drive, mcap, share, decrypt, verify, new, tmp_path
):
    assert share(drive.protected, tmp_path / "w", "--start", start, "--end", end) == 0
    status, text = verify(tmp_path / "w")
    assert (status, "a shared window, whole from" in text) == (3, True), text
    assert decrypt(tmp_path / "w", tmp_path / "out", keys=new) == 0
    restored = mcap.read(tmp_path / "out")
    assert (restored.messages, restored.attachments) == (within(drive, mcap, start, end), [])


def test_late_transforms_and_a_latched_map_come_along(mcap, protect, share, decrypt, new, tmp_path):
    the_map = mcap.sweep("/map", 0)
    the_map = the_map._replace(channel=the_map.channel._replace(metadata=mcap.latched("").metadata))
    imu = [mcap.Message(mcap.Channel("/imu"), n * 10**9, b"imu") for n in (1, 2, 3)]
    late, changed = (mcap.Message(mcap.latched("/tf_static"), n * 10**9, b"tf") for n in (4, 9))
    protected = protect(
        mcap.write(tmp_path / "a.mcap", [the_map, *imu, late, changed]), tmp_path / "p"
    )
    assert share(protected, tmp_path / "w", "--start", 2, "--end", 3) == 0
    assert decrypt(tmp_path / "w", tmp_path / "out", keys=new) == 0
    assert mcap.read(tmp_path / "out").messages == [the_map, imu[1], late]


def test_an_archive_does_not_lose_what_is_unprotected_in_silence(
    drive, mcap, share, tmp_path, caplog
):
    messages = mcap.read(drive.protected).messages
    bag = mcap.write(tmp_path / "a.mcap", messages, metadata=[("run", {})])
    assert share(bag, tmp_path / "out") == 1
    assert "not protected: 'run'" in caplog.text


def test_its_keys_open_nothing_more(window, drive, mcap, new):
    """By the envelopes themselves, whatever `decrypt` chooses to write."""
    keys, opened = ReaderKeys.load(new / "reader"), []
    for message in mcap.read(window).messages:
        if message.channel.schema[0].endswith("Protected"):
            try:
                restoration = Restoration(keys, message.data)
            except RefusedError:
                continue
            opened += [bytes(part) for part in restoration.parts() if part is not None]
            opened += [bytes(restoration.original().wire)] if restoration.has_original else []
    found = [m for m in drive.messages if any(part.endswith(m.data) for part in opened)]
    assert found == within(drive, mcap, 0.345, 0.65)
    assert not any(m.data[-40:] in window.read_bytes() for m in drive.messages)


def test_no_message_of_a_window_can_go_unnoticed(window, mcap, verify, tmp_path):
    messages, unnoticed = mcap.read(window).messages, []
    for at, message in enumerate(messages):
        if verify(mcap.write(tmp_path / "a.mcap", messages[:at] + messages[at + 1 :]))[0] != 1:
            unnoticed.append(message.log_time - mcap.start)
    assert all(time < 10**8 for time in unnoticed)  # the latched messages, from long before


def test_a_window_can_be_narrowed_and_passed_on(window, drive, mcap, share, decrypt, new, tmp_path):
    assert share(window, tmp_path / "less", "--start", 0.5, keys=new) == 0
    assert share(tmp_path / "less", tmp_path / "same", keys=new) == 0
    assert decrypt(tmp_path / "same", tmp_path / "out", keys=new) == 0
    assert mcap.read(tmp_path / "out").messages == within(drive, mcap, 0.5, 0.65)


def test_an_archive_under_a_new_key(drive, mcap, share, decrypt, verify, new, tmp_path):
    (tmp_path / "archive").mkdir()
    shutil.copy(drive.protected, tmp_path / "archive/a.mcap")
    assert share(tmp_path / "archive", tmp_path / "new") == 0
    shared = tmp_path / "new/a.mcap.shared"
    assert verify(shared)[0] == 0
    assert decrypt(shared, tmp_path / "out", keys=new) == 0
    assert mcap.read(tmp_path / "out") == mcap.read(drive.clear)
    assert decrypt(shared, tmp_path / "old") == 1
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize(
    ("window", "cause"),
    [(["--start", 5], "runs from 0 to 0.990 s"), (["--start", 1, "--end", 1], "later than")],
)
def test_an_empty_window_is_refused(window, cause, drive, share, tmp_path, capsys):
    assert share(drive.protected, tmp_path / "out", *window) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
