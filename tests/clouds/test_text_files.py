import numpy as np
import pytest

from pointsec_ros import PointSecError
from pointsec_ros.clouds.cloud import UNREAD, Cloud
from pointsec_ros.clouds.files import cloud_files, read_file, write_file
from pointsec_ros.clouds.messages import Header

XYZ = np.float32([[8.075, -11.235, 0.66], [7, 11.36, -0.655], [-6.735, 1, 0.635]])
ROWS = "8.075,-11.235,0.66\n7,11.36,-0.655\n-6.735,1,0.635\n"
CSV = "X,Y,Z\n" + ROWS
GERMAN = CSV.replace(",", ";").replace(".", ",")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_file(tmp_path / "a.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CSV,
        ROWS,
        GERMAN,
        "sep=;\r\n" + GERMAN.replace("\n", ";;\r\n") + ";;;;\r\n",
        '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        "Straße 5, März,,\n,,\n" + CSV.replace("\n", "\n\n"),
        "//" + CSV.replace(",", " "),
        "3\n" + ROWS.replace(",", " \t "),
        ROWS.replace(",", " ").replace(".", ","),
        ROWS.replace(",", ", ").replace("\n", "\r"),
        '"Points:0","Points:1","Points:2"\n' + ROWS,
        ",z [mm],x [mm],y [mm]\n0,660,8075,-11235\n1,-655,7000,11360\n2,635,-6735,1000\n",
    ],
)
def test_tables_as_they_are_really_saved(tmp_path, text, encoding):
    cloud = read(tmp_path, text, encoding)
    np.testing.assert_array_equal(cloud.xyz, XYZ)
    assert cloud.column("x").dtype == np.float32


def test_no_digit_is_lost_and_a_column_of_words_is_named(tmp_path):
    cloud = read(tmp_path, "t,x,y,z,kind\n1700000000000000001,500000.123,4000000.456,1,car\n")
    assert cloud.to_records().tolist() == [[(500000.123, 4000000.456, 1, 1700000000000000001)]]
    assert cloud.file_notes[UNREAD] == "the column 'kind'"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "1,2", "line 5 has 2 values"),
        (CSV + "8,075,11,235,0,66\n", "line 5 has 6 values"),
        (CSV + "Total,2,3\n", "line 5 has 'Total'"),
        (GERMAN + "1.234,5;2;3\n", "line 5.*thousands separator"),
        ("lat,lon,alt\n" + ROWS, "line 1.*names x, y and z"),
        ("x (yd),y (yd),z (yd)\n" + ROWS, "unit 'yd'"),
        ("1,5,5,5\n2,6,6,6\n3,7,7,7\n", "counts the rows"),
        ("", "no header"),
        ("1" * 100_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_in_doubt_is_named(tmp_path, text, cause):
    with pytest.raises(PointSecError, match=cause):
        read(tmp_path, text)


def test_a_field_s_name_is_no_formula(tmp_path):
    write_file(tmp_path / "a.csv", Cloud.from_xyz(Header(), XYZ, **{"=1+1": XYZ[:, 0]}))
    assert (tmp_path / "a.csv").read_text().startswith("x,y,z,'=1+1\n")


def test_poses_and_notes_beside_clouds_are_not_clouds(tmp_path):
    (tmp_path / "README.txt").write_text("A drive.")
    assert cloud_files([*tmp_path.iterdir()]) == []
    (tmp_path / "a.csv").write_text(CSV)
    assert cloud_files([*tmp_path.iterdir()]) == [tmp_path / "a.csv"]
    np.save(tmp_path / "b.npy", XYZ)
    assert cloud_files([*tmp_path.iterdir()]) == [tmp_path / "b.npy"]
