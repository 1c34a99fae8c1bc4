import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from pointsec_ros import PointSecError, read_clouds

XYZ = np.random.default_rng(0).uniform(1, 50, (40, 3)).astype(np.float32)
HEADER = "# .PCD\nVERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\n"
HEADER += "COUNT 1 1 1\nWIDTH 40\nHEIGHT 1\nPOINTS 40\n"
ASCII = HEADER + "DATA ascii\n" + "".join(" ".join(map(str, row)) + "\n" for row in XYZ)


def only(path):
    (cloud,) = read_clouds(path)
    np.testing.assert_array_equal(cloud.xyz, XYZ)
    return cloud


@pytest.mark.parametrize(
    "text",
    [
        ASCII,
        "\ufeff" + ASCII.replace("\n", "\r\n"),
        ASCII.replace(" ", "\t"),
        ASCII.replace("\n", "  \n\n"),
        ASCII.replace("WIDTH 40\nHEIGHT 1", "WIDTH 0\nHEIGHT 0"),
        ASCII.replace("COUNT 1 1 1\n", "").replace("POINTS 40\n", "").replace("N .7", "N .5"),
    ],
)
def test_ascii_pcd_as_it_is_really_saved(tmp_path, text):
    (tmp_path / "a b.PCD").write_bytes(text.encode())
    only(tmp_path / "a b.PCD")


@pytest.mark.parametrize("encoding", [Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_binary_pcd_with_a_64_bit_stamp(tmp_path, encoding):
    stamps = np.arange(40, dtype=np.uint64) + 1_700_000_000_000_000_001
    pcd = PointCloud.from_points(
        [*XYZ.T, stamps], ["x", "y", "z", "t"], [np.float32] * 3 + [np.uint64]
    )
    pcd.save(tmp_path / "a.pcd", encoding)
    assert only(tmp_path / "a.pcd").data.reshape(40, -1)[:, 12:].tobytes() == stamps.tobytes()


def test_pcl_s_padding_fields(tmp_path):
    header = "FIELDS x y z _ i _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\n"
    header += "COUNT 1 1 1 4 1 12\nWIDTH 8\nHEIGHT 5\nPOINTS 40\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(
        header.encode() + np.pad(XYZ, ((0, 0), (0, 5))).tobytes() + bytes(999)
    )
    cloud = only(tmp_path / "a.pcd")
    assert ([field.name for field in cloud.fields], cloud.height) == (["x", "y", "z", "i"], 5)


@pytest.mark.parametrize(
    ("kind", "options"), [("f8", {}), ("f4", {"text": True}), (">f4", {"byte_order": ">"})]
)
def test_ply(tmp_path, kind, options):
    records = np.rec.fromarrays(XYZ.T, [(name, kind) for name in "xyz"])
    PlyData([PlyElement.describe(records, "vertex")], **options).write(tmp_path / "a.ply")
    only(tmp_path / "a.ply")


@pytest.mark.parametrize(
    "array",
    [
        XYZ,
        np.asfortranarray(np.hstack([XYZ, XYZ]).astype(">f8")),
        XYZ.reshape(4, 10, 3),
        np.rec.fromarrays(XYZ.T, names="x,y,z"),
    ],
)
def test_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    only(tmp_path / "a.npy")


@pytest.mark.parametrize("array", [XYZ.T, XYZ.astype(int), XYZ[0], np.array([{}])])
def test_an_npy_of_something_else_is_named(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(PointSecError, match=r"cannot read .*a\.npy"):
        only(tmp_path / "a.npy")


@pytest.mark.parametrize("extra", [1, 2])
def test_a_bin_is_kitti_s_or_nuscenes_by_its_contents(tmp_path, extra):
    columns = [XYZ, XYZ[:, 0] / 50, np.arange(40) % 32][: 1 + extra]
    np.column_stack(columns).astype("<f4").tofile(tmp_path / "a.bin")
    only(tmp_path / "a.bin")


def test_decimal_stamps_sort_by_value(tmp_path):
    names = ["1700000000.05", "1700000000.25", "1700000000.3", "1700000001"]
    for index, name in enumerate(names):
        np.save(tmp_path / f"{name}.npy", XYZ + index)
    assert [round(cloud.xyz[0, 0] - XYZ[0, 0]) for cloud in read_clouds(tmp_path)] == [0, 1, 2, 3]
