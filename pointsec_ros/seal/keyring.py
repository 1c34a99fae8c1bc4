"""Make keys, and change who trusts whom."""

import secrets
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from pointsec_ros.clouds.staging import refuse_existing, staged
from pointsec_ros.errors import KeyFileError
from pointsec_ros.seal.keys import READERS, SIGNING_KEY, VEHICLES, fingerprint, load_key, write_key

VEHICLE_PUBLIC, READER_PUBLIC = "vehicle.pub", "reader.pub"


def make_pair(folder: Path) -> None:
    """A vehicle and a reader that trust each other."""
    vehicle, reader = folder / "vehicle", folder / "reader"
    refuse_existing(reader)
    make_vehicle(vehicle)
    make_reader(reader)
    trust(vehicle, reader / READER_PUBLIC)
    trust(reader, vehicle / VEHICLE_PUBLIC)


def make_vehicle(folder: Path) -> None:
    _make(folder, Ed25519PrivateKey.generate(), SIGNING_KEY, VEHICLE_PUBLIC, READERS)


def make_reader(folder: Path) -> None:
    _make(folder, X25519PrivateKey.generate(), "reader.key", READER_PUBLIC, VEHICLES)


def _make(
    folder: Path, key: Ed25519PrivateKey | X25519PrivateKey, secret: str, public: str, others: str
) -> None:
    with staged(folder, private=False) as draft:
        (draft / others).mkdir(parents=True)
        draft.chmod(0o700)
        write_key(draft / secret, key)
        write_key(draft / public, key.public_key())


def trust(folder: Path, public_file: Path) -> str:
    """Add a reader to a vehicle's folder or a vehicle to a reader's, and give its fingerprint."""
    others, kind = _others(folder)
    key = load_key(public_file, kind)
    name = fingerprint(key.public_bytes_raw())
    if name not in trusted(folder).values():
        write_key(others / f"{name}.pub", key)
    return name


def revoke(folder: Path, name: str) -> None:
    """Remove a key, by its fingerprint, under whatever file names it is kept."""
    known = trusted(folder)
    if name not in known.values():
        raise KeyFileError(f"{folder} does not trust '{name}', only {', '.join(known.values())}")
    for path in (path for path in known if known[path] == name):
        path.unlink()


def trusted(folder: Path) -> dict[Path, str]:
    others, kind = _others(folder)
    paths = sorted(others.glob("[!.]*.pub"))
    return {path: fingerprint(load_key(path, kind).public_bytes_raw()) for path in paths}


def replace_signing_key(folder: Path) -> Path:
    """Give a vehicle a new key, and return its public file. A signing key opens nothing."""
    if not (folder / READERS).is_dir():
        raise KeyFileError(f"{folder} is not a vehicle's key folder")
    key = Ed25519PrivateKey.generate()
    for name, half in ((VEHICLE_PUBLIC, key.public_key()), (SIGNING_KEY, key)):
        draft = folder / f".{secrets.token_hex(8)}"
        write_key(draft, half)
        draft.replace(folder / name)
    return folder / VEHICLE_PUBLIC


def _others(folder: Path) -> tuple[Path, type[X25519PublicKey] | type[Ed25519PublicKey]]:
    if (folder / READERS).is_dir():
        return folder / READERS, X25519PublicKey
    if (folder / VEHICLES).is_dir():
        return folder / VEHICLES, Ed25519PublicKey
    raise KeyFileError(f"{folder} is neither a vehicle's nor a reader's key folder")
