import shutil
import stat

import pytest

from pointsec_ros.cli.main import main
from pointsec_ros.errors import KeyFileError, RefusedError
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.streams import Session


@pytest.fixture
def folder(keys, tmp_path):
    return shutil.copytree(keys, tmp_path / "my keys")


def run(*arguments):
    return main(list(map(str, arguments)))


def sealed_by(folder):
    return Session(VehicleKeys.load(folder)).stream("/t").seal_block([b"hi"], 0, 0)


def opens(folder, message):
    try:
        return Restoration(ReaderKeys.load(folder), message).parts() == [b"hi"]
    except RefusedError:
        return False


def test_secrets_are_private_and_the_vehicle_holds_no_readers_secret(keys):
    secrets = {
        path.relative_to(keys).as_posix(): path
        for path in keys.rglob("*.*")
        if b"PRIVATE" in path.read_bytes()
    }
    assert sorted(secrets) == ["reader/reader.key", "vehicle/vehicle.key"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets.values()} == {0o600}


@pytest.mark.parametrize("kept", ["vehicle", "reader"])
def test_keygen_never_overwrites(folder, kept, capsys):
    shutil.rmtree(folder / ({"vehicle", "reader"} - {kept}).pop())
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert run("keygen", folder) == 1
    assert "exists already" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_secret_that_others_can_read_is_refused_with_the_fix(folder):
    (folder / "reader/reader.key").chmod(0o640)
    with pytest.raises(KeyFileError, match=r"chmod 600 '.*my keys/reader/reader.key'"):
        ReaderKeys.load(folder / "reader")


@pytest.mark.parametrize("inner", [".", "readers", "readers/*.pub"])
def test_what_others_can_write_to_is_refused_with_the_fix(folder, inner):
    (path,) = (folder / "vehicle").glob(inner) if inner != "." else [folder / "vehicle"]
    path.chmod(path.stat().st_mode | stat.S_IWOTH)
    with pytest.raises(KeyFileError, match="chmod -R go-w"):
        VehicleKeys.load(folder / "vehicle")


def test_a_damaged_secret_is_not_quoted(folder):
    path = folder / "vehicle/vehicle.key"
    secret = path.read_text().splitlines()[1]
    path.write_text(path.read_text().replace(secret, secret[:-5] + "!"))
    with pytest.raises(KeyFileError, match="not a vehicle's secret key") as caught:
        VehicleKeys.load(folder / "vehicle")
    assert secret[22:40] not in str(caught.getrepr(style="native"))


def test_keys_saved_on_windows_load(folder):
    for path in folder.rglob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert opens(folder / "reader", sealed_by(folder / "vehicle"))


@pytest.mark.parametrize("name", ["reader", ".", "nowhere"])
def test_the_wrong_folder_is_named(folder, name):
    with pytest.raises(KeyFileError, match="give DIR/vehicle"):
        VehicleKeys.load(folder / name)


def test_adding_and_removing_a_reader(folder, capsys):
    vehicle, first, second = folder / "vehicle", folder / "reader", folder / "more/reader"
    assert run("keygen", second.parent, "--only", "reader") == 0
    assert run("keys", second, "--add", vehicle / "vehicle.pub") == 0
    early = sealed_by(vehicle)
    assert run("keys", vehicle, "--add", second / "reader.pub") == 0
    shared = sealed_by(vehicle)
    name = ReaderKeys.load(first).identities[0].public_key().public_bytes_raw()[:8].hex()
    assert name in capsys.readouterr().out
    assert run("keys", vehicle, "--remove", name) == 0
    late = sealed_by(vehicle)
    assert [opens(first, message) for message in (early, shared, late)] == [True, True, False]
    assert [opens(second, message) for message in (early, shared, late)] == [False, True, True]
    assert run("keys", vehicle, "--add", vehicle / "vehicle.pub") == 1


def test_replacing_a_vehicles_key_keeps_old_recordings_open(folder):
    vehicle, reader = folder / "vehicle", folder / "reader"
    old = sealed_by(vehicle)
    assert run("keys", vehicle, "--renew") == 0
    assert not opens(reader, sealed_by(vehicle))
    assert run("keys", reader, "--add", vehicle / "vehicle.pub") == 0
    assert opens(reader, sealed_by(vehicle))
    assert opens(reader, old)
