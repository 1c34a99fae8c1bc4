import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros import PointSecError, Tracker
from pointsec_ros.scene.mount import Frame
from pointsec_ros.scene.tracking.association import ranking

SIZES = {
    "vehicle": (4.2, 1.8, 1.4),
    "pedestrian": (0.4, 0.5, 1.7),
    "cyclist": (1.7, 0.5, 1.7),
    "other": (0.3, 0.3, 2.5),
}
NOBODY = {"vehicle": 0, "pedestrian": 0, "cyclist": 0}


def scene_of(things, rng, points=40):
    """From pairs of a label and a place x + iy."""
    shape = np.random.default_rng(0).uniform(-0.5, 0.5, (points, 3))
    objects = [
        shape * SIZES[label] + (place.real, place.imag, -1) + rng.normal(0, 0.04, 3)
        for label, place in things
    ]
    labels = [label for label, _ in things]
    return SimpleNamespace(
        labels=labels, objects=objects, scores=np.full(len(labels), 0.9), frame=None
    )


def street(rng):
    """Each thing's label, first place and velocity."""
    poles = rng.uniform(-50, 110, 70) + 1j * rng.uniform(10, 25, 70) * rng.choice([-1, 1], 70)
    return [
        *(("other", place, 0) for place in poles),
        *(("vehicle", 6.5 * n - 4j, 0) for n in range(6)),
        ("vehicle", 60 + 3j, -12),
        ("vehicle", 12 + 0j, 10),
        *(("pedestrian", 20 + 7j + 1.5 * n, 1.4) for n in range(3)),
        ("cyclist", 5 - 7j, 5),
    ]


def drive(rng, rate, turning=0.0, missed=0.0):
    """Four seconds at 10 m/s: each sweep's stamp, scene, things in view and their velocities."""
    things = street(rng)
    for seconds in np.arange(0, 4, 1 / rate):
        heading = np.exp(1j * turning * seconds)
        sensor = 10 * ((heading - 1) / (1j * turning) if turning else seconds)
        places = [(place + speed * seconds - sensor) / heading for _, place, speed in things]
        order = rng.permutation(len(things))
        shown = [n for n in order if abs(places[n]) < 50 and rng.random() >= missed]
        scene = scene_of([(things[n][0], places[n]) for n in shown], rng)
        yield int(seconds * 1e9), scene, shown, np.array([things[n][2] / heading for n in shown])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rate", "turning", "missed"), [(10, 0, 0.1), (20, 0.3, 0), (5, 0.1, 0)])
def test_each_road_user_has_one_id_its_velocity_and_is_counted_once(seed, rate, turning, missed):
    tracker, pairs = Tracker(), set()
    for stamp, scene, shown, velocities in drive(
        np.random.default_rng(seed), rate, turning, missed
    ):
        tracks = tracker.update(scene, stamp)
        users = np.array(tracks.labels) != "other"
        if stamp > 1e9:
            pairs |= {*zip(np.array(shown)[users], tracks.ids[users], strict=True)}
        errors = np.abs(tracks.velocities @ [1, 1j, 0] - velocities)
    assert tracks.totals == {"vehicle": 8, "pedestrian": 3, "cyclist": 1}
    assert len(pairs) == len({track for _, track in pairs}) == 12
    assert errors[users].max() < 1


def test_oncoming_cars_are_followed_on_a_motorway_with_no_landmarks():
    beside = [(x + 3.5j * lane, 0) for lane in (-1, 1) for x in (-30, -12, 15, 33)]
    cars = beside + [(x + 12j, -60) for x in (60, 95, 130)]  # speeds relative to ours
    sweeps = [[("vehicle", place + speed * n / 10) for place, speed in cars] for n in range(30)]
    assert feed(Tracker(), sweeps)[-1].totals["vehicle"] == 11


def feed(tracker, sweeps, start=0.0, points=40):
    rng = np.random.default_rng(0)
    return [
        tracker.update(scene_of(things, rng, points), round((start + n / 10) * 1e9))
        for n, things in enumerate(sweeps)
    ]


def test_a_class_outlasts_a_flicker_and_gives_way_to_lasting_evidence():
    person, rider = [("pedestrian", 9 + 0j)], [("cyclist", 9 + 0j)]
    results = feed(Tracker(), [person] * 5 + [rider] * 2 + [person] * 3 + [rider] * 30)
    assert [tracks.labels for tracks in results[:10]] == [["pedestrian"]] * 10
    assert results[5].scores[0] < results[4].scores[0]
    assert results[-1].labels == ["cyclist"]
    assert sum(results[-1].totals.values()) == 1


def labels_of(sightings):
    """Of one object that stands still, from each sweep's label and score."""
    tracker, labels = Tracker(), []
    for number, (label, score) in enumerate(sightings):
        scene = scene_of([("pedestrian", 9 + 0j)], np.random.default_rng(number))
        scene.labels, scene.scores = [label], [score]
        labels += tracker.update(scene, number * 10**8).labels
    return labels


def test_a_doubtful_person_is_kept_as_a_single_sweep_keeps_them():
    """A sweep reports a person from a chance of a quarter, since to miss one costs most."""
    assert labels_of([("pedestrian", 0.45), ("other", 0.8)] * 8) == ["pedestrian"] * 16
    assert labels_of([("other", 0.85)] * 9 + [("pedestrian", 0.8)])[-1] == "pedestrian"


def test_a_post_that_once_looks_like_a_person_stays_a_post():
    post = [("other", 0.99)] * 6
    assert labels_of([*post, ("pedestrian", 0.5), *post]) == ["other"] * 13
    assert labels_of([("pedestrian", 0.5), *post])[2:] == ["other"] * 5


def test_the_brief_the_far_and_the_sparse_are_not_counted():
    car = [("vehicle", 9 + 0j)]
    assert feed(Tracker(), [car, car, []])[-1].totals == NOBODY
    assert feed(Tracker(), [[("vehicle", 45 + 0j)]] * 9)[-1].totals == NOBODY
    assert feed(Tracker(), [car] * 9, points=19)[-1].totals == NOBODY
    assert feed(Tracker(), [car] * 9, points=20)[-1].totals["vehicle"] == 1


def test_a_person_who_is_reported_but_unlikely_is_not_counted():
    for score, count in ((0.3, 0), (0.6, 1)):
        tracker, scene = Tracker(), scene_of([("pedestrian", 9 + 0j)], np.random.default_rng(0))
        scene.scores = [score]
        tracks = [tracker.update(scene, number * 10**8) for number in range(9)][-1]
        assert (tracks.labels, tracks.totals["pedestrian"]) == (["pedestrian"], count)


def test_a_hidden_road_user_is_the_same_when_it_comes_out():
    person = [("pedestrian", 9 + 0j)]
    results = feed(Tracker(), [person] * 10 + [[]] * 15 + [person] * 10)
    assert results[-1].ids == results[0].ids
    assert results[-1].totals["pedestrian"] == 1


def test_a_gap_ends_the_tracks_and_going_back_starts_afresh():
    tracker, sweeps = Tracker(), [[("vehicle", 9 + 0j)]] * 5
    before, after = feed(tracker, sweeps, 10)[-1], feed(tracker, sweeps, 20)[-1]
    assert before.ids != after.ids
    assert after.totals["vehicle"] == 2
    assert [tracks.totals["vehicle"] for tracks in feed(tracker, sweeps)] == [0, 0, 1, 1, 1]
    tracker.reset()
    assert tracker.totals == NOBODY


def test_stamps_that_stand_still_are_taken_as_10_hz():
    tracker = Tracker()
    for _, scene, _, _ in drive(np.random.default_rng(0), 10):
        tracker.update(scene, 0)
    assert tracker.totals == {"vehicle": 8, "pedestrian": 3, "cyclist": 1}


def test_a_turned_frame_with_a_wandering_origin_gives_the_same():
    rng, plain, turned = np.random.default_rng(0), Tracker(), Tracker()
    rotation, place = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]), np.array([5e5, 9, 4e6])
    for stamp, scene, _, _ in drive(rng, 10):
        expected = plain.update(scene, stamp)
        scene.objects = [points @ rotation + place for points in scene.objects]
        scene.frame = Frame(rotation, place + rng.uniform(-2, 2, 2) @ rotation[:2])
        tracks = turned.update(scene, stamp)
    assert tracks.totals == expected.totals
    np.testing.assert_allclose(tracks.velocities, expected.velocities @ rotation, atol=0.5)


def test_a_scene_and_its_latent_objects_give_the_same(perceiver, sweeps):
    from_scene, from_latent = Tracker(), Tracker(perceiver.model.classes)
    perception = perceiver.perceive(sweeps[0])
    scene = perception.scene(perceiver.model.classes)
    for stamp in range(0, 4 * 10**8, 10**8):
        one = from_scene.update(scene, stamp)
        other = from_latent.update_latent(perception.latent(perceiver.model.point_flow), stamp)
    assert one.labels == other.labels == scene.labels
    assert one.totals == other.totals != NOBODY


def test_a_class_of_another_bundle_is_named(perceiver, sweeps):
    with pytest.raises(PointSecError, match="too few classes"):
        Tracker(["deer", "other"]).update_latent(perceiver.encode(sweeps[0]), 0)
    with pytest.raises(PointSecError, match="no class 'vehicle'"):
        feed(Tracker(["deer", "other"]), [[("vehicle", 9 + 0j)]])


def test_a_scene_that_does_not_add_up_is_refused():
    scene = scene_of([("vehicle", 9 + 0j)], np.random.default_rng(0))
    scene.scores = []
    with pytest.raises(PointSecError, match="a score"):
        Tracker().update(scene, 0)


@given(st.lists(st.floats(-9, 9, width=32) | st.just(np.inf), max_size=40))
def test_the_ranking_sorts_the_finite_values(values):
    values = np.array(values, float)
    assert values[ranking(values)].tolist() == sorted(values[values < np.inf])


def test_the_cost_is_linear_in_the_objects():
    def cost(count):
        rng, tracker, times = np.random.default_rng(0), Tracker(), []
        scene = scene_of(
            [("vehicle", p) for p in rng.uniform(-200, 200, (count, 2)) @ [1, 1j]], rng
        )
        for sweep in range(8):
            start = time.process_time()
            tracker.update(scene, sweep * 10**8)
            times.append(time.process_time() - start)
        return min(times[2:])

    assert cost(4000) < 25 * cost(400)
