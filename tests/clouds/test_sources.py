import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pointsec_ros import PointSecError, read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import POINTS, Record

POINT_SETS = arrays(
    np.float32, st.tuples(st.integers(1, 20), st.just(3)), elements=st.floats(1, 99, width=32)
)


@given(POINT_SETS, st.sampled_from(["a.pcd", "A b.PLY", "a.mcap", "a.db3", "a folder"]))
def test_round_trip(write, tmp_path_factory, xyz, name):
    ring = np.arange(len(xyz), dtype=np.uint16)
    record = Record.of(Cloud.from_xyz(Header(1), xyz, ring=ring))
    (cloud,) = read_clouds(write(tmp_path_factory.mktemp("out") / name, [record]))
    np.testing.assert_array_equal(cloud.xyz, xyz)
    np.testing.assert_array_equal(cloud.column("ring")[0], ring)


def test_a_folder_is_read_in_natural_order(tmp_path):
    for number in (10, 9, 100):
        np.full((2, 4), number, "<f4").tofile(tmp_path / f"scan {number}.BIN")
    (tmp_path / "notes.txt").touch()
    assert [cloud.xyz[0, 0] for cloud in read_clouds(tmp_path)] == [9, 10, 100]


def test_nuscenes_has_five_floats_a_point(tmp_path):
    np.arange(20, dtype="<f4").tofile(tmp_path / "a.pcd.bin")
    assert next(read_clouds(tmp_path)).xyz[:, 0].tolist() == [0, 5, 10, 15]


def test_several_topics_must_be_chosen_from(write, tmp_path, sweeps):
    records = [
        replace(Record.of(c), topic=replace(POINTS, name=n))
        for c, n in zip(sweeps, ["/a", "/b"], strict=False)
    ]
    bag = write(tmp_path / "bag", records)
    with pytest.raises(PointSecError, match="choose a topic from /a, /b"):
        next(read_clouds(bag))
    assert [cloud.header for cloud in read_clouds(bag, "b")] == [sweeps[1].header]


@pytest.mark.parametrize(
    "name", ["a.pcd", "a.ply", "a.bin", "a.npz", "a.bag", "a.mcap", "a.db3", "a.txt"]
)
@pytest.mark.parametrize("content", [b"", b"\xffnot a cloud\n"])
def test_a_damaged_file_is_named_in_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content + b"?" * (name == "a.bin"))
    with pytest.raises(PointSecError, match=name) as caught:
        list(read_clouds(tmp_path / name))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.pcd", "a.ply"])
def test_a_cut_file_is_not_read_as_whole(write, tmp_path, sweeps, name):
    path = write(tmp_path / name, [Record.of(sweeps[0])])
    path.write_bytes(path.read_bytes()[:-160])
    with pytest.raises(PointSecError, match="cannot read"):
        list(read_clouds(path))


def test_real_recordings(shared_data, tmp_path):
    folder = shared_data / "recordings"
    expected = json.loads((folder / "expected.json").read_text())["files"]
    compared = 0
    for name, facts in expected.items():
        path = folder / name
        if path.is_dir():
            path = shutil.copytree(path, tmp_path / name)  # SQLite writes beside what it reads
        if name.startswith("bags") and not facts["cloud_topics"]:
            with pytest.raises(
                PointSecError, match="raw packets" if "packets" in name else "no PointCloud2"
            ):
                next(read_clouds(path))
        for topic in facts.get("cloud_topics", []):
            counts = [len(cloud.xyz) for cloud in read_clouds(path, topic)]
            assert counts == facts["topics"][topic]["usable_points_per_message"]
            compared += 1
        if path.suffix in (".pcd", ".ply"):
            xyz, facts = next(read_clouds(path)).xyz, facts["first_cloud"]
            assert len(xyz) == facts["usable_points"]
            np.testing.assert_allclose(xyz.max(0), facts["xyz_max"], atol=1e-3)
            compared += 1
    assert compared > 15
