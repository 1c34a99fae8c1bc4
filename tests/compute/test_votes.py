"""The kernels from the segmenter's verdicts to objects, on columns whose verdicts are made up."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.compute.kernels.cpu.columns import BANDS, PITCH
from pointsec_ros.compute.kernels.groups import list_points, object_sized
from pointsec_ros.compute.kernels.votes import Ballot, Verdicts
from pointsec_ros.compute.rooms import reserving

HEIGHTS = np.arange(0.05, 1.6, 0.1)  # two points in each of eight bands


def posts(put, aims, doubts, logits, bands=BANDS):
    """A column for each aim, along y. Gives its points, and the ballot."""
    count = len(aims)
    y = (np.arange(count) + 0.5) * PITCH
    xyz = np.stack(np.broadcast_arrays(5.0, y[:, None], HEIGHTS), 2).reshape(-1, 3).astype("f4")
    columns = find_columns(put(xyz), put(xyz[:, 2]), put(np.zeros(len(xyz), np.int32)))
    table, used = np.zeros((len(columns.traits), 5 + BANDS), "f4"), slice(1, count + 1)
    table[used, :3], table[:, 3:-2] = logits, np.where(np.arange(BANDS) < bands, 1, -1)
    table[used, -2], table[:, -1] = np.log(doubts), np.log(0.2)
    offsets = np.zeros((len(table), 2), "f4")
    offsets[used] = np.column_stack([aims, 0 * aims]) - columns.middles.cpu().numpy()[used]
    table = put(table)
    said = Verdicts(table[:, :3], table[:, 3:-2], put(offsets), table[:, -2], table[:, -1])
    return put(xyz), lambda: Ballot(columns, said)


def objects_of(xyz, ballot, room=None):
    groups = ballot.groups(xyz, ballot.leaders())
    kept = object_sized(groups)
    return list_points(groups, kept.rows(room or int(kept.total)), kept.total)


@pytest.mark.parametrize("bridge", [0, 9])
def test_unsure_votes_between_two_people_do_not_join_them(put, bridge):
    rng = np.random.default_rng(0)
    aims = np.concatenate([rng.normal(0.3, 0.02, 20), rng.normal(-0.3, 0.02, 20)])
    aims = np.append(aims, np.linspace(-0.2, 0.2, bridge))
    doubts = np.append(rng.uniform(0.02, 0.05, 40), rng.uniform(0.1, 0.2, bridge))
    xyz, ballot = posts(put, aims, doubts, (3, 0, 0))
    owners = objects_of(xyz, ballot())[0][:: len(HEIGHTS)].tolist()
    assert owners[:40] == [1] * 20 + [0] * 20
    assert set(owners) == {0, 1}


@pytest.mark.parametrize(("bands", "found"), [(4, 0), (5, 10), (8, 16)])
def test_a_road_user_is_its_own_bands_if_they_hold_enough(put, bands, found):
    xyz, ballot = posts(put, np.zeros(1), 0.1, (3, 0, 0), bands)
    assert objects_of(xyz, ballot())[0].tolist() == [0] * found + [-1] * (len(HEIGHTS) - found)


def test_an_objects_chances_are_the_mean_of_its_points(put):
    logits = np.random.default_rng(0).normal(0, 2, (12, 3))
    xyz, ballot = posts(put, np.zeros(12), 0.1, logits, bands=6)
    members, starts = np.arange(len(xyz), dtype=np.int32), np.int32([0, 64, 192, 192])
    chances, background = softmax(logits, 1), np.array([0, 0, 1])
    means = [0.75 * some.mean(0) + 0.25 * background for some in np.split(chances, [4])]
    found = ballot().chances(put(members), put(starts)).cpu()
    np.testing.assert_allclose(found, [*means, background], atol=1e-5)
    assert len(ballot().sizes) == (chances[:, -1] < 0.7).sum() < 12


def test_spare_votes_and_objects_change_nothing(put):
    xyz, ballot = posts(put, np.arange(12) // 4 * 2.0, 0.1, (3, 0, 0))
    owners, members, starts = objects_of(xyz, ballot())
    with reserving():
        roomy = ballot()
    assert len(roomy.sizes) > 12
    spared = objects_of(xyz, roomy, room=5)
    assert starts.tolist() == [0, 64, 128, 192]
    assert spared[2].tolist() == [0, 64, 128, 192, 192, 192]
    assert torch.equal(spared[0], owners)
    assert spared[1].tolist() == members.tolist() == list(range(192))
