"""On a CPU, a capture is played by running its step again on the tensors that it was given."""

import pytest
import torch

from pointsec_ros import load_model
from pointsec_ros.compute import graphs
from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.compute.kernels.cpu.columns import BANDS, DEPTH, TRAITS
from pointsec_ros.networks.sparse import SparseUNet
from pointsec_ros.scene.ground import find_ground
from pointsec_ros.scene.objects import sample_batch


@pytest.fixture
def replays(device, monkeypatch):
    """The rows of each graph that was replayed."""
    played, real = [], graphs.capture

    def capture(step, inputs, pool):
        outputs, recorded = [], real(step, inputs, pool) if device == "cuda" else None

        def replay():
            played.append(len(inputs[0]))
            if recorded:
                recorded.replay()
            outputs[:] = recorded.outputs if recorded else step(*inputs)

        return graphs.Capture(replay, outputs)

    monkeypatch.setattr(graphs, "capture", capture)
    if device == "cpu":
        monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    with torch.inference_mode():
        yield played


def test_the_encoders_graphs_change_no_result(device, replays):
    plain, graphed = load_model(device=device), load_model(device=device)
    graphed.capture_graphs()
    for count in (60, 37, 3):  # the second finds the rows that the first left behind
        points = torch.randn(count, 200, 3, device=device)
        objects = sample_batch(points, plain.config.points)
        codes = (model.recognise(objects, purify=False).codes for model in (plain, graphed))
        torch.testing.assert_close(*codes, atol=0.02, rtol=0.02)
    assert replays == [64, 64, 32]


def test_the_segmenters_graphs_change_no_result(device, replays, sweeps, monkeypatch):
    monkeypatch.setattr(graphs, "FEWEST_COLUMNS", 512)
    monkeypatch.setattr(graphs, "MOST_COLUMNS", 2048)
    network = SparseUNet(TRAITS, [8] * DEPTH, 5).to(device)
    graphed = graphs.graphed_by_column(network, torch.empty(0, TRAITS, device=device), DEPTH)
    xyz = torch.tensor(sweeps[0].xyz, device=device)
    ground = find_ground(xyz)
    for reach in (15, 14, 6, 100):
        nodes = ground.nodes.masked_fill(xyz.norm(dim=1) > reach, -1)
        columns = find_columns(xyz, ground.heights, nodes)
        used = columns.voxels.unique() // BANDS
        outputs = (run(columns.traits, columns.levels)[used] for run in (network, graphed))
        torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)
    assert len(replays) == 3  # the whole sweep fits no graph
    assert replays[0] == replays[1] > replays[2]


def test_the_segmenters_network_never_waits_on_the_host():
    """Meta tensors have no values: reading one raises."""
    network = SparseUNet(TRAITS, [8] * DEPTH, 5).to("meta")
    tables = (
        (torch.empty(64, *rest, dtype=torch.int32, device="meta") for rest in ((9,), (4,), ()))
        for _ in range(DEPTH)
    )
    levels = [graphs.Links(*level) for level in tables]
    assert network(torch.empty(64, TRAITS, device="meta"), levels).shape == (64, 5)
