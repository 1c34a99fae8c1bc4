"""On a CPU, a capture is played by running its step again on the tensors that it was given."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pointsec_ros import Perceiver, load_model
from pointsec_ros.compute import graphs
from pointsec_ros.compute.rooms import reserving
from pointsec_ros.compute.tuning import PLAIN
from pointsec_ros.scene.long_vehicles import join_in_line
from pointsec_ros.scene.objects import Findings, sample_batch


@pytest.fixture
def replays(device, monkeypatch):
    """Which graphs were replayed, by the order of their capture: the largest is 0."""
    played, captured, real = [], [], graphs.capture

    def capture(step, *where):
        index, run = len(captured), real(step, *where) if device == "cuda" else step
        captured.append(run())
        return lambda: played.append(index) or run()

    monkeypatch.setattr(graphs, "capture", capture)
    if device == "cpu":
        monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    with torch.inference_mode():
        yield played


def test_the_networks_graphs_change_no_result(device, replays, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_OBJECT_POINTS", 64 * 128)
    plain, graphed = (load_model(device=device, seed=0) for _ in "ab")
    graphed.capture_graphs()

    def results(model, objects):
        seen = model.recognise(objects)
        return seen.points, seen.codes, *model.to_latent(seen.points, seen.codes)

    # The second finds the rows that the first left behind, and the last fits no graph.
    for count, used in ((60, [2, 0, 4]), (37, [2, 0, 4]), (3, [3, 1, 5]), (65, [])):
        objects = sample_batch(torch.rand(count, 200, 3, device=device), plain.config.points)
        marks = torch.ones(count, dtype=torch.bool, device=device)
        objects = replace(objects, findings=Findings(marks, ~marks, 0.1 * marks))
        replays.clear()
        for one, other in zip(results(plain, objects), results(graphed, objects), strict=True):
            assert (one - other).abs().mean() < 0.01 * one.abs().mean()
        assert replays == used


def test_a_sweeps_graphs_change_no_result(device, replays, sweeps, monkeypatch):
    xyz = sweeps[0].xyz
    monkeypatch.setattr(graphs, "SWEEP_SIZES", (len(xyz) // 2 + 9, 2 * len(xyz)))
    plain, graphed = (Perceiver(device=device, seed=0, tuning=PLAIN) for _ in "ab")
    graphed.capture_graphs()
    near = xyz[np.argsort(np.linalg.norm(xyz, axis=1))[: len(xyz) // 2]]
    strewn = np.random.default_rng(0).uniform((-70, -70, -1), (70, 70, 1), near.shape)
    strewn[::2, 2] = -1.7
    for points, used in (
        (xyz, [0]),
        (xyz[:-999], [0]),  # it finds the rows that the first left behind
        (near, [1]),
        (strewn, [1, 0]),
        (near, [0]),  # the last needed more than the small graph has
        (near, [1]),
        (np.vstack([xyz, xyz + 0.01, xyz - 0.01]), []),
    ):
        replays.clear()
        expected, found = plain(points), graphed(points)
        assert replays == used
        np.testing.assert_array_equal(found.is_ground, expected.is_ground)
        assert len(found.labels) == pytest.approx(len(expected.labels), abs=device == "cuda")
        if device == "cpu":  # a GPU rounds matrices of other sizes otherwise
            assert found.labels == expected.labels
            np.testing.assert_array_equal(found.tampered, expected.tampered)
            np.testing.assert_array_equal(found.point_object, expected.point_object)


def test_long_vehicles_are_joined_alike_in_a_graph(device):
    x = torch.arange(0, 40, 0.1, device=device)
    groups = torch.bucketize(x, x.new_tensor([10, 17, 20]), out_int32=True)
    xy, sizes = torch.stack([x, 5.0 * (groups == 3)], 1), torch.where(groups == 2, 0.3, 2.5)
    with reserving():
        roomy = join_in_line(groups, xy, sizes)
    assert roomy.tolist() == join_in_line(groups, xy, sizes).tolist()
    assert roomy.tolist() == groups.masked_fill(groups == 1, 0).tolist()
