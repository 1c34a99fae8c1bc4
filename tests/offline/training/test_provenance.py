import pytest

from pointsec_ros import PointSecError
from pointsec_ros.offline.training.provenance import card, claim_checkpoints, fingerprint


def test_a_run_resumes_only_on_the_data_and_options_that_it_began_with(tmp_path):
    data, folder = tmp_path / "0.label", tmp_path / "checkpoints"
    data.write_bytes(b"1234")
    settings = {"data": fingerprint([data]), "hold_out": ["a"]}
    claim_checkpoints(folder, settings | {"hold_out": ["mistyped"]})
    claim_checkpoints(folder, settings)
    (folder / "encoder.safetensors").touch()
    claim_checkpoints(folder, settings)
    with pytest.raises(PointSecError, match="other hold_out"):
        claim_checkpoints(folder, settings | {"hold_out": []})
    data.write_bytes(b"1235")
    with pytest.raises(PointSecError, match="other data"):
        claim_checkpoints(folder, settings | {"data": fingerprint([data])})


def test_a_card_carries_the_terms_of_the_bundle_that_it_started_from(tmp_path):
    assert "Non-commercial" in card("lidar", ["a"], ["train"], tmp_path, ["lidar"], [])
    assert "Non-commercial" not in card("lidar", ["a"], ["train"], tmp_path, [], [])
