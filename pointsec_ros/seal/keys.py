"""The key folders of a vehicle and of a reader.

vehicle/  vehicle.key (signs)   readers/*.pub   (who may open what it seals)
reader/   *.key (each opens)    vehicles/*.pub  (whose messages it believes)
"""

import os
import shlex
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from pointsec_ros.errors import KeyFileError

MAX_READERS = 64
SIGNING_KEY = "vehicle.key"
READERS, VEHICLES = "readers", "vehicles"

Secret = Ed25519PrivateKey | X25519PrivateKey
Public = Ed25519PublicKey | X25519PublicKey
Key = TypeVar("Key")

_ROLES = {
    Ed25519PrivateKey: "a vehicle's secret key",
    X25519PrivateKey: "a reader's secret key",
    Ed25519PublicKey: "a vehicle's public key",
    X25519PublicKey: "a reader's public key",
}


@dataclass(frozen=True, repr=False)
class VehicleKeys:
    signer: Ed25519PrivateKey
    readers: list[X25519PublicKey]

    @classmethod
    def load(cls, folder: str | Path) -> "VehicleKeys":
        folder = _key_folder(folder, "vehicle", READERS)
        readers = _load_all(folder / READERS, "*.pub", X25519PublicKey)
        if len(readers) > MAX_READERS:
            raise KeyFileError(
                f"{folder / READERS} holds more than the limit of {MAX_READERS} keys"
            )
        return cls(load_key(folder / SIGNING_KEY, Ed25519PrivateKey), readers)


@dataclass(frozen=True, repr=False)
class ReaderKeys:
    identities: list[X25519PrivateKey]
    vehicles: list[Ed25519PublicKey]

    @classmethod
    def load(cls, folder: str | Path) -> "ReaderKeys":
        folder = _key_folder(folder, "reader", VEHICLES)
        return cls(_load_all(folder, "*.key", X25519PrivateKey), load_vehicles(folder / VEHICLES))


def load_vehicles(path: str | Path) -> list[Ed25519PublicKey]:
    """A vehicle's .pub file, or a folder of them."""
    path = Path(path).expanduser()
    if path.is_dir():
        return _load_all(path, "*.pub", Ed25519PublicKey)
    return [load_key(path, Ed25519PublicKey)]


def choose_vehicles(trusted: Sequence[Ed25519PublicKey], name: str) -> list[bytes]:
    """The raw key with this fingerprint, or without one all of them."""
    keys = [key.public_bytes_raw() for key in trusted]
    if chosen := [key for key in keys if name in ("", fingerprint(key))]:
        return chosen
    raise KeyFileError(f"no trusted vehicle is '{name}': {', '.join(map(fingerprint, keys))} are")


def fingerprint(public: bytes) -> str:
    return public[:8].hex()


def write_key(path: Path, key: Secret | Public) -> None:
    """Never replaces a file, and a secret is at no time readable by others."""
    if isinstance(key, Secret):
        mode = 0o600
        text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    else:
        mode = 0o644
        text = key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def load_key(path: Path, kind: type[Key]) -> Key:
    secret = issubclass(kind, Secret)
    try:
        if secret and path.stat().st_mode & 0o077:
            fix = f"chmod 600 {shlex.quote(str(path))}"
            raise KeyFileError(f"other users can access the secret {path}: run {fix}")
        text = path.read_text(encoding="utf-8-sig").encode()
        key = pem.load_pem_private_key(text, None) if secret else pem.load_pem_public_key(text)
    except OSError as error:
        raise KeyFileError(f"cannot read the key {path}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None  # the library's own error could quote the file
    if not isinstance(key, kind):
        raise KeyFileError(f"{path} is not {_ROLES[kind]} in PEM form, as UTF-8 text")
    return key


def _key_folder(name: str | Path, role: str, telltale: str) -> Path:
    folder = Path(name).expanduser()
    if not str(name) or not (folder / telltale).is_dir():
        raise KeyFileError(
            f"no {role} keys in '{name}': give DIR/{role} from 'pointsec keygen DIR'"
        )
    # Whoever can write there can add a reader of their own, or a vehicle.
    group_enters = folder.stat().st_mode & stat.S_IXGRP
    for path in (folder, folder / telltale, *(folder / telltale).glob("[!.]*.pub")):
        facts = path.stat()
        own_group = facts.st_gid == facts.st_uid != 0  # Ubuntu's, with the user alone in it
        writers = stat.S_IWOTH | (stat.S_IWGRP if group_enters and not own_group else 0)
        if facts.st_mode & writers:
            fix = f"chmod -R go-w {shlex.quote(str(folder))}"
            raise KeyFileError(f"other users can write to {path}: check its keys, then run {fix}")
    return folder


def _load_all(folder: Path, pattern: str, kind: type[Key]) -> list[Key]:
    paths = sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
    if not paths:
        raise KeyFileError(f"no {pattern} file in {folder}: it needs {_ROLES[kind]}")
    return [load_key(path, kind) for path in paths]


def throwaway_pair() -> tuple[VehicleKeys, ReaderKeys]:
    """For measurements: keys that are never written down."""
    signer, identity = Ed25519PrivateKey.generate(), X25519PrivateKey.generate()
    return VehicleKeys(signer, [identity.public_key()]), ReaderKeys(
        [identity], [signer.public_key()]
    )
