import shutil

import pytest

from pointsec_ros import PointSecError, load_model
from pointsec_ros.networks.bundle import SHIPPED, read_config


def test_a_folder_with_a_shipped_name_does_not_lose_in_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lidar").mkdir()  # of sweeps, say
    assert read_config("lidar").metric
    shutil.copytree(SHIPPED / "shapenetpart", "lidar", dirs_exist_ok=True)
    with pytest.raises(PointSecError, match=r"give \./lidar for your own"):
        read_config("lidar")
    assert read_config("./lidar").parts
    assert load_model(device="cpu").config.metric


def test_a_saved_configuration_keeps_the_stored_names(tmp_path):
    model = load_model("shapenetpart", "cpu")
    model.save(tmp_path)
    assert '"courses"' in (tmp_path / "config.json").read_text()
    assert read_config(tmp_path) == model.config
