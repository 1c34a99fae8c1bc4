import numpy as np
import pytest

from pointsec_ros import PointSecError
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.offline.evaluation.drive.detector import Detector
from pointsec_ros.offline.evaluation.drive.detector_study import DetectorStudy
from pointsec_ros.offline.evaluation.drive.versions import (
    ATTACKED,
    CLEAN,
    DEFENDED,
    PURIFIED,
    Attack,
)

CLASSES = ["vehicle", "pedestrian", "other"]
XYZ = np.float32([[5, 0, 0], [5.2, 0, 0], [20, 0, 0], [20.2, 0, 0], [40, 0, 0], [np.nan] * 3])
TRUE = np.array([0, 0, 1, 1, 2, 2])


def cloud(shift=0.0, rows=slice(None)):
    xyz = XYZ + np.float32([0, shift, 0])
    return Cloud.from_xyz(Header(), xyz[rows], reflectivity=np.arange(6, dtype=np.uint8)[rows])


@pytest.fixture
def detector(tmp_path):
    def detector(answer):
        source = f"import numpy as np, torch\ndef find(points, intensities):\n    return {answer}\n"
        (tmp_path / "mine.py").write_text(source)
        return Detector(f"{tmp_path}/mine.py:find")

    return detector


def study_of(detector, attacked, defended, sweeps=6):
    study = DetectorStudy(detector, CLASSES, Attack("shift", 0.1))
    for _ in range(sweeps):
        study.add(
            {CLEAN: cloud(), PURIFIED: cloud(0.02), ATTACKED: attacked, DEFENDED: defended}, TRUE
        )
    moves, accuracy = ({r["sweeps"]: r for r in part.table.rows} for part in study.sections())
    return moves, accuracy, study.finding()


def test_boxes_are_matched_and_scored(detector):
    boxes = "[[*p, 1, 1, 1, 0.3, 0.9] for p in points[[0, 2]]]"
    classes = "['Car', 'Person' if points[0, 1] < 0.3 else 'Pole']"
    moves, accuracy, finding = study_of(detector(f"{boxes}, {classes}"), cloud(3), cloud(0.5))
    assert moves[PURIFIED]["mean shift (cm)"] == pytest.approx(2)
    assert [moves[ATTACKED][name] for name in ("clean boxes", "lost", "new")] == [12, 12, 12]
    assert [moves[DEFENDED][name] for name in ("lost", "new", "of another class")] == [0, 0, 6]
    assert accuracy[CLEAN] == {
        "sweeps": CLEAN,
        "any road user": 100,
        "vehicle": 100,
        "pedestrian": 100,
    }
    assert (accuracy[DEFENDED]["any road user"], accuracy[DEFENDED]["pedestrian"]) == (100, 0)
    assert finding.good


def test_point_labels_are_compared_even_if_points_were_dropped(detector):
    find = detector("torch.tensor(np.where(points[:, 1] > 1, 9, intensities // 2 + 5))")
    moves, accuracy, finding = study_of(find, cloud(rows=[0, 2, 4]), cloud(2))
    assert (moves[ATTACKED]["changed"], moves[DEFENDED]["%"]) == (0, 100)
    assert (accuracy[ATTACKED]["pedestrian"], accuracy[DEFENDED]["pedestrian"]) == (100, 0)
    assert finding.answer == "The attack did not move it."


def test_harm_is_called_harm_and_one_sweep_proves_nothing(detector):
    find = detector("points[:, 1] > points[:, 0] / 10")
    assert study_of(find, cloud(1), cloud(3))[2].good is False
    assert study_of(find, cloud(3), cloud(1), sweeps=1)[2].good is None


@pytest.mark.parametrize(
    "answer", ["[]", "np.zeros((0, 7)), []", "{'boxes': torch.ones(2, 7), 'labels': torch.ones(2)}"]
)
def test_forms_of_boxes(detector, answer):
    assert detector(answer)(cloud()).boxes.shape[1] == 7


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("None", "gave a NoneType"),
        ("points", r"the shape \(5, 3\) for 5 points"),
        ("points[:, 0] / 7", "not whole numbers"),
        ("np.ones((2, 7)), [1]", "1 classes for 2 boxes"),
        ("np.full((1, 7), np.nan)", "not finite"),
        ("1 / 0", r"ZeroDivisionError.*mine\.py, line 3"),
    ],
)
def test_a_wrong_answer_is_named(detector, answer, cause):
    with pytest.raises(PointSecError, match=cause):
        detector(answer)(cloud())


@pytest.mark.parametrize(
    ("name", "cause"),
    [("numpy", "MODULE:FUNCTION"), ("no_such:f", "No module"), ("numpy:pi", "not a function")],
)
def test_a_wrong_name_is_named(name, cause):
    with pytest.raises(PointSecError, match=cause):
        Detector(name)
