"""NumPy's .npy files, and sweeps in .npz files."""

from pathlib import Path

import numpy as np

from pointsec_ros.clouds.cloud import UNREAD, Cloud, check_limits, records_of
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

_COLUMNS = ("x", "y", "z", "intensity", *(f"column_{index}" for index in range(4, 32)))


def read(path: Path, header: Header) -> Cloud:
    return (_read_npz if path.suffix.lower() == ".npz" else _read_npy)(path, header)


def _read_npy(path: Path, header: Header) -> Cloud:
    """Records, or rows of x, y, z and further columns."""
    array = np.lib.format.open_memmap(path, "r")  # np.load would take other files for pickles
    check_limits(0, array.nbytes)
    if array.dtype.names and array.ndim <= 2:
        return Cloud.from_records(header, array)
    rows = array.ndim in (2, 3) and 3 <= array.shape[-1] <= len(_COLUMNS)
    if not rows or array.dtype.kind != "f":
        raise CloudError(f"it holds {array.shape} of {array.dtype}, not rows of x, y, z as floats")
    floats = array.astype(np.result_type(array, np.float32), copy=False)
    columns = dict(zip(_COLUMNS, np.moveaxis(floats, -1, 0), strict=False))
    return Cloud.from_records(header, records_of(columns, array.shape[:-1]))


def _read_npz(path: Path, header: Header) -> Cloud:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
        assert file.zip
        check_limits(0, sum(member.file_size for member in file.zip.infolist()))
        xyz = (file["xyz"] * file["scale"]).astype(np.float32)
        columns = dict(zip("xyz", np.moveaxis(xyz, -1, 0), strict=True))
        columns |= {name: file[name].astype(np.float32) for name in ["intensity"] if name in file}
        unread = ", ".join(sorted({*file} - {"xyz", "scale", "intensity"}))
    records = records_of(columns, xyz.shape[:-1])
    return Cloud.from_records(header, records, {UNREAD: unread} if unread else {})
