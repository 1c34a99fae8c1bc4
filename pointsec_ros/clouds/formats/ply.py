"""The vertices of .ply files."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from plyfile import PlyData, PlyElement

from pointsec_ros.clouds.cloud import UNREAD, Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?ply[ \t]*(\r\n|\n|\r)(.*?)\1[ \t]*end_header[ \t]*\1", re.S
)
_LONGEST_HEADER = 1 << 20
_COMMENTS, _REMARKS = "comments", ("comment", "obj_info")


def read(path: Path, header: Header) -> Cloud:
    data = path.read_bytes()
    if not (match := _HEADER.match(data, endpos=_LONGEST_HEADER)):
        raise CloudError("it has no header from 'ply' to 'end_header'")
    lines = [line.decode(errors="replace").strip() for line in match[2].splitlines()]
    remarks = [line for line in lines if line.startswith(_REMARKS)]
    layout = [line.split() for line in lines if line and not line.startswith(_REMARKS)]
    counts = {line[1]: int(line[2]) for line in layout if line[0] == "element" and len(line) == 3}
    if min(counts.values(), default=0) < 0 or "vertex" not in counts:
        raise CloudError("its header gives no number of vertices")
    check_limits(max(counts.values()), 0)  # plyfile makes room for whatever the header claims
    records = _vertices(layout, counts, data[match.end() :])
    if len(records) != counts["vertex"]:
        raise CloudError(f"it holds {len(records)} points where its header says {counts['vertex']}")
    names = records.dtype.names or ()
    lists = [name for name in names if records.dtype[name].hasobject]
    unread = [name for name, count in counts.items() if count and name != "vertex"] + lists
    notes = {_COMMENTS: "\n".join(remarks), UNREAD: ", ".join(unread)}
    records = records[[name for name in names if name not in lists]]
    return Cloud.from_records(header, records, {key: note for key, note in notes.items() if note})


def write(path: Path, cloud: Cloud) -> None:
    records = cloud.to_records().ravel()
    for name, (kind, *_) in (records.dtype.fields or {}).items():
        if kind.shape or kind.str[1:] in ("i8", "u8"):
            raise CloudError(f"PLY has no type for the field '{name}': write a bag or a .pcd")
    records.dtype.names = tuple("_".join(name.split()) for name in records.dtype.names or ())
    plain = io.BytesIO()
    PlyData([PlyElement.describe(records, "vertex")]).write(plain)
    magic, form, rest = plain.getvalue().split(b"\n", 2)
    remarks = cloud.file_notes.get(_COMMENTS, "").encode().splitlines()  # plyfile writes only ASCII
    path.write_bytes(b"\n".join([magic, form, *remarks, rest]))


def _vertices(layout: list[list[str]], counts: dict[str, int], body: bytes) -> NDArray[Any]:
    """plyfile reads a row at a time, so it does only the files that NumPy cannot."""
    bare = _parse([[*line[:2], "0"] if line[0] == "element" else line for line in layout], b"")
    dtype, count = bare["vertex"].dtype(bare.byte_order), counts["vertex"]
    if dtype.hasobject or bare.elements[0].name != "vertex":
        return _parse(layout, body)["vertex"].data
    if bare.text:
        return np.loadtxt(body.splitlines(), dtype, ndmin=1, max_rows=count)
    return np.frombuffer(body, dtype, min(count, len(body) // dtype.itemsize))


def _parse(layout: list[list[str]], body: bytes) -> PlyData:
    text = "\n".join(["ply", *map(" ".join, layout), "end_header\n"])
    return PlyData.read(io.BytesIO(text.encode("ascii", "backslashreplace") + body))
