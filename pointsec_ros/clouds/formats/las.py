"""LAS and LAZ files, through laspy."""

import base64
import io
import struct
from pathlib import Path

import numpy as np

from pointsec_ros.clouds.cloud import UNREAD, Cloud, check_limits, records_of, usable_points
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

try:
    import laspy
except ImportError as error:
    raise CloudError("LAS and LAZ files need laspy: pip install 'pointsec_ros[las]'") from error

_HEADER = "las_header"  # with the scales and the coordinate system
# The signature, where the points start, the number of records before them, and their format.
_LAYOUT = struct.Struct("<4s92xIIB")
_COMPRESSED = 0xC0  # bits of the format
_RECORD_HEADER = 54  # bytes
_SCALE = 1e-4  # metres, in a file whose cloud came from another format
_OF_THE_FILE = ("copc", "laszip encoded")  # records that describe its bytes, not its points


def read(path: Path, header: Header) -> Cloud:
    _check_sizes(path)
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
        facts, count = file.header, file.header.point_count
        check_limits(count, count * facts.point_format.size)
        try:
            points = file.read_points(count)
        except BaseException as error:  # a panic in lazrs is no Exception, and cannot be imported
            if type(error).__name__ != "PanicException":
                raise
            raise CloudError("its compressed points are damaged") from error
    if len(points) != count:
        raise CloudError(f"it holds {len(points)} points where its header says {count}")
    columns = {axis: np.asarray(points[axis]) for axis in "xyz"}
    for name in list(facts.point_format.dimension_names)[3:]:
        stored = name in points.array.dtype.names  # the others are bits of a byte
        columns[name] = points.array[name] if stored else np.asarray(points[name])
    notes = {UNREAD: "extended records"} if facts.number_of_evlrs else {}
    facts.vlrs = [record for record in facts.vlrs if record.user_id not in _OF_THE_FILE]
    facts.write_to(stored_header := io.BytesIO())
    notes[_HEADER] = base64.b64encode(stored_header.getvalue()).decode()
    return Cloud.from_records(header, records_of(columns, (count,)), notes)


def write(path: Path, cloud: Cloud) -> None:
    records, xyz = cloud.to_records().ravel(), cloud.coordinates(np.float64)
    names = [name for name in records.dtype.names or () if name not in ("x", "y", "z")]
    if _HEADER in cloud.file_notes:
        facts = laspy.LasHeader.read_from(io.BytesIO(base64.b64decode(cloud.file_notes[_HEADER])))
        stored = {name: name for name in names}
    else:
        returned = usable_points(xyz)  # LAS has no missing returns
        records, xyz = records[returned], xyz[returned]
        facts = laspy.LasHeader(version="1.4", point_format=6)
        facts.scales, facts.offsets = np.full(3, _SCALE), xyz[:1].sum(0).round()
        # Its own fields are integers of set meanings, so the cloud's go beside them, unrounded.
        taken = {*facts.point_format.dimension_names}
        stored = {name: f"cloud_{name}" if name in taken else name for name in names}
        facts.add_extra_dims([laspy.ExtraBytesParams(stored[n], records.dtype[n]) for n in names])
    points = laspy.ScaleAwarePointRecord.zeros(len(records), header=facts)
    points.x, points.y, points.z = xyz.T
    for name in names:
        (points.array if stored[name] in points.array.dtype.names else points)[stored[name]] = (
            records[name]
        )
    laspy.LasData(facts, points).write(path)


def _check_sizes(path: Path) -> None:
    """Of counts that the libraries believe: a wrong one hangs laspy, or makes lazrs abort."""
    size = path.stat().st_size
    with path.open("rb") as file:
        signature, start, records, form = _LAYOUT.unpack(
            file.read(_LAYOUT.size).ljust(_LAYOUT.size)
        )
        if signature != b"LASF" or not _RECORD_HEADER * records < start <= size:
            raise CloudError("its header is cut short, or is not that of a LAS file")

        def number(place: int, length: int) -> int:
            file.seek(min(max(place, 0), size))
            return int.from_bytes(file.read(length), "little", signed=True)

        if form & _COMPRESSED:
            table = number(start, 8)
            table = table if table > start else number(size - 8, 8)  # as a streaming writer puts it
            if not 0 <= number(table + 4, 4) <= size:
                raise CloudError("its table of compressed chunks is damaged")
