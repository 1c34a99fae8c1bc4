"""PCL's .pcd files."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import lzf
import numpy as np
from numpy.typing import NDArray

from pointsec_ros.clouds.cloud import Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

_MOST_HEADER_LINES, _MOST_VALUES = 1000, 1 << 12
_PADDING = "_ "  # begins the name that each field called _ gets, as no other can hold a space
_VIEWPOINT, _AT_ORIGIN = "viewpoint", "0 0 0 1 0 0 0"
_TYPES = {"F4", "F8", *(f"{kind}{size}" for kind in "IU" for size in (1, 2, 4, 8))}
_SIZES = struct.Struct("<II")  # of compressed data, before and after


def read(path: Path, header: Header) -> Cloud:
    with path.open("rb") as file:
        words = _read_header(file)
        dtype = _dtype(words)
        width, height = _number(words, "WIDTH"), _number(words, "HEIGHT", 1)
        count = _number(words, "POINTS", width * height)
        check_limits(count, count * dtype.itemsize)
        records = _read_points(file, words["DATA"][0].lower(), dtype, count)
    if len(records) != count:
        raise CloudError(f"it holds {len(records)} points where its header says {count}")
    records = records[[name for name in dtype.names or () if not name.startswith(_PADDING)]]
    viewpoint = " ".join(words.get("VIEWPOINT", ()))
    notes = {} if viewpoint in ("", _AT_ORIGIN) else {_VIEWPOINT: viewpoint}
    shape = (height, width) if height * width == count else (1, count)
    return Cloud.from_records(header, records.reshape(shape), notes)


def write(path: Path, cloud: Cloud) -> None:
    records = cloud.to_records()
    names = records.dtype.names or ()
    kinds = [records.dtype[name] for name in names]
    lines: dict[str, list[Any]] = {
        "VERSION": [0.7],
        "FIELDS": ["_".join(name.split()) for name in names],
        "SIZE": [kind.base.itemsize for kind in kinds],
        "TYPE": [kind.base.kind.upper() for kind in kinds],
        "COUNT": [kind.itemsize // kind.base.itemsize for kind in kinds],
        "WIDTH": [cloud.width],
        "HEIGHT": [cloud.height],
        "VIEWPOINT": cloud.file_notes.get(_VIEWPOINT, _AT_ORIGIN).split(),
        "POINTS": [len(cloud)],
        "DATA": ["binary"],
    }
    text = "".join(f"{key} {' '.join(map(str, values))}\n" for key, values in lines.items())
    path.write_bytes(text.encode() + records.tobytes())


def _read_header(file: BinaryIO) -> dict[str, list[str]]:
    words: dict[str, list[str]] = {}
    for _ in range(_MOST_HEADER_LINES):
        key, *values = file.readline(1 << 16).decode("utf-8-sig", "replace").split() or [""]
        words[key.upper()] = values
        if "DATA" in words:
            break
    for key in ("FIELDS", "SIZE", "TYPE", "WIDTH", "DATA"):
        if not words.get(key):
            raise CloudError(f"its header has no {key} line")
    return words


def _number(words: dict[str, list[str]], key: str, default: int = 0) -> int:
    text = (words.get(key) or [str(default)])[0]
    if not text.isdecimal():
        raise CloudError(f"its header's {key} is {text[:20]!r}, not a count")
    return int(text)


def _dtype(words: dict[str, list[str]]) -> np.dtype[np.void]:
    names = words["FIELDS"]
    lines = words["TYPE"], words["SIZE"], words.get("COUNT", ["1"] * len(names))
    if any(len(line) != len(names) for line in lines) or not "".join(lines[2]).isdecimal():
        raise CloudError(f"its SIZE, TYPE and COUNT lines do not describe {len(names)} fields")
    if sum(map(int, lines[2])) > _MOST_VALUES:
        raise CloudError(f"its points are over the limit of {_MOST_VALUES} values")
    fields = []
    for index, (name, kind, size, count) in enumerate(zip(names, *lines, strict=True)):
        if kind.upper() + size not in _TYPES:
            raise CloudError(f"its field '{name}' has the unknown TYPE {kind} and SIZE {size}")
        if length := int(count):  # PCL writes padding of no length
            unique = f"{_PADDING}{index}" if name == "_" else name
            fields.append((unique, f"<{kind.lower()}{size}", (length,) if length > 1 else ()))
    return np.dtype(fields)


def _read_points(file: BinaryIO, encoding: str, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    size = count * dtype.itemsize
    if encoding == "ascii":
        return np.loadtxt(file, dtype, ndmin=1, max_rows=count + 1)
    if encoding == "binary" or not count:
        data = file.read(size)
        return np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    if encoding not in ("binary_compressed", "binaryscompressed"):
        raise CloudError(f"its DATA is {encoding[:20]!r}, not ascii, binary or binary_compressed")
    packed_size, plain_size = _SIZES.unpack(file.read(_SIZES.size))
    data = lzf.decompress(file.read()[:packed_size], size) if plain_size == size else b""
    if len(data or b"") != size:
        raise CloudError("its compressed data does not have the size that its header says")
    records = np.empty(count, dtype)
    for name, (kind, offset, *_) in (dtype.fields or {}).items():  # stored field by field
        records[name] = np.frombuffer(data, kind, count, offset * count)
    return records
