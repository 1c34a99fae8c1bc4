import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from pointsec_ros import PointSecError, read_clouds
from pointsec_ros.clouds.cloud import UNREAD, Cloud
from pointsec_ros.clouds.files import WRITABLE, read_file, write_file
from pointsec_ros.clouds.messages import Header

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


def test_a_pcd_field_of_no_length_takes_no_room(tmp_path):
    header = "FIELDS x _ y z\nSIZE 4 1 4 4\nTYPE F U F F\nCOUNT 1 0 1 1\nWIDTH 40\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(header.encode() + XYZ.tobytes())
    only(tmp_path / "a.pcd")


def test_a_pcd_is_written_back_with_its_viewpoint_wide_fields_and_arrays(tmp_path):
    records = np.zeros(40, [("xyz", "f4", 3), ("t", "u8"), ("offset", "i8"), ("normal", "f4", 3)])
    records["xyz"], records["normal"], records["t"], records["offset"] = XYZ, -XYZ, 2**63 + 1, -5
    header = "VERSION 0.7\nFIELDS x y z t offset normal\nSIZE 4 4 4 8 8 4\nTYPE F F F U I F\n"
    header += "COUNT 1 1 1 1 1 3\nWIDTH 8\nHEIGHT 5\nVIEWPOINT 10 5 2 0.9238795 0 0 0.3826834\n"
    original = (header + "POINTS 40\nDATA binary\n").encode() + records.tobytes()
    (tmp_path / "a.pcd").write_bytes(original)
    write_file(tmp_path / "b.pcd", read_file(tmp_path / "a.pcd"))
    assert (tmp_path / "b.pcd").read_bytes() == original


@pytest.mark.parametrize("suffix", WRITABLE)
@given(
    kinds=st.lists(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", ">f4", "f8"]), max_size=3),
    count=st.integers(0, 40),
)
def test_what_is_written_is_read_again(tmp_path, suffix, kinds, count):
    extra = {f"field{n}": XYZ[:count, n].astype(kind) for n, kind in enumerate(kinds)}
    write_file(path := tmp_path / f"a{suffix}", Cloud.from_xyz(Header(), XYZ[:count], **extra))
    again = read_file(path)
    np.testing.assert_allclose(again.xyz, XYZ[:count], atol=1e-4 if "la" in suffix else 0, rtol=0)
    for name, values in extra.items():
        np.testing.assert_array_equal(again.column(name)[0].astype(values.dtype), values)


@pytest.mark.parametrize("suffix", WRITABLE)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path, suffix, data):
    write_file(path := tmp_path / f"a{suffix}", Cloud.from_xyz(Header(), XYZ))
    whole = path.read_bytes()
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 9))])
    try:
        points = read_file(path).xyz
    except PointSecError:
        return
    assert suffix in (".csv", ".laz")  # one states no length, and the other ends in an index
    np.testing.assert_allclose(points[:-1], XYZ[: len(points)][:-1], atol=1e-4)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_keeps_its_precision_fields_and_coordinate_system(tmp_path, suffix):
    las = laspy.create(point_format=3)
    las.change_scaling([0.001] * 3, [5e5, 4e6, 0])
    las.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["UTM 32N"]'))
    las.xyz = XYZ + np.array([5e5, 4e6, 0])
    las.intensity, las.classification = np.arange(40) * 1000, np.arange(40) % 7
    las.write(tmp_path / f"a{suffix}")
    cloud = read_file(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(cloud.coordinates(np.float64), las.xyz)
    np.testing.assert_array_equal(cloud.column("classification")[0], las.classification)
    write_file(tmp_path / f"b{suffix}", cloud)
    again = laspy.read(tmp_path / f"b{suffix}")
    assert again.points.array.tobytes() == las.points.array.tobytes()
    assert [record.string for record in again.vlrs] == ['PROJCS["UTM 32N"]']


@pytest.mark.parametrize(
    ("kind", "options"), [("f8", {}), ("f4", {"text": True}), (">f4", {"byte_order": ">"})]
)
def test_ply(tmp_path, kind, options):
    records = np.rec.fromarrays(XYZ.T, [(name, kind) for name in "xyz"])
    PlyData([PlyElement.describe(records, "vertex")], **options).write(tmp_path / "a.ply")
    only(tmp_path / "a.ply")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \n", " \r"])
@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
def test_a_ply_with_odd_lines_and_faces(tmp_path, form, newline):
    lines = ["ply", f"format {form} 1.0", "comment Straße 東京", "element vertex 40"]
    lines += [f"property float {axis}" for axis in "xyz"]
    lines += ["element face 1", "property list uchar uchar vertex_indices", "end_header", ""]
    text = "".join(" ".join(map(str, row)) + newline for row in [*XYZ, (3, 0, 1, 2)])
    body = text.encode() if form == "ascii" else XYZ.tobytes() + bytes([3, 0, 1, 2])
    (tmp_path / "a.ply").write_bytes(newline.join(lines).encode() + body)
    only(tmp_path / "a.ply")
    cloud = read_file(tmp_path / "a.ply")
    assert cloud.file_notes[UNREAD] == "face"
    write_file(tmp_path / "b.ply", cloud)
    assert "comment Straße 東京\n".encode() in (tmp_path / "b.ply").read_bytes()
    only(tmp_path / "b.ply")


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


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("width", [3, 4, 5, 6])
def test_a_bin_s_width_is_found_where_every_width_would_fit(tmp_path, sweeps, width, shuffled):
    rng, xyz = np.random.default_rng(0), sweeps[0].xyz[:12000]
    xyz = rng.permutation(xyz) if shuffled else xyz
    rows = np.column_stack([xyz, rng.uniform(0, 1, (len(xyz), width - 3))])
    rows.astype("<f4").tofile(tmp_path / "a.bin")
    np.testing.assert_array_equal(read_file(tmp_path / "a.bin").xyz, xyz)


def test_a_bin_that_leaves_doubt_is_refused(tmp_path, sweeps):
    for values, cause in ((XYZ, "how many make a point"), (sweeps[0].xyz.astype(float), "float64")):
        values.tofile(tmp_path / "a.bin")
        with pytest.raises(PointSecError, match=cause):
            read_file(tmp_path / "a.bin")


def test_decimal_stamps_sort_by_value(tmp_path):
    names = ["1700000000.05", "1700000000.25", "1700000000.3", "1700000001"]
    for index, name in enumerate(names):
        np.save(tmp_path / f"{name}.npy", XYZ + index)
    assert [round(cloud.xyz[0, 0] - XYZ[0, 0]) for cloud in read_clouds(tmp_path)] == [0, 1, 2, 3]
