"""How far a user's detector is moved by an attack, and by the purifier."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from pointsec_ros.arrays import Ints
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.evaluation.drive.detector import Answer, Detector
from pointsec_ros.offline.evaluation.drive.page import Finding, Section
from pointsec_ros.offline.evaluation.drive.versions import (
    ATTACKED,
    CLEAN,
    DEFENDED,
    PURIFIED,
    Attack,
    counterparts,
)
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent

_CASES = (PURIFIED, ATTACKED, DEFENDED)
_SAME_BOX = 1.0  # metres between centres
_NO_BOX = "(no box)"  # the label of a point outside every box
_CHANCE = 2.0  # standard errors within which two counts are called the same


class DetectorStudy:
    def __init__(self, detector: Detector, classes: Sequence[str], attack: Attack) -> None:
        self._detector, self._classes, self._attack = detector, list(classes), attack
        self._gives_boxes: bool | None = None
        self._counts = defaultdict[str, Counter[str]](Counter)
        self._shifts = defaultdict[str, list[float]](list)
        self._changes = defaultdict[str, list[int]](list)  # in each sweep
        self._confusion = defaultdict[str, Counter[tuple[str, int]]](Counter)

    def add(self, versions: Mapping[str, Cloud], true_labels: Ints | None) -> None:
        """`true_labels` has a row for every point of the clean cloud, usable or not."""
        usable = usable_points(versions[CLEAN].coordinates(np.float64))
        if not usable.any():
            return
        answers = {case: self._detector(cloud) for case, cloud in versions.items()}
        for answer in answers.values():
            if self._gives_boxes not in (None, answer.boxes is not None):
                raise PointSecError(f"{self._detector.name} gave both boxes and point labels")
            self._gives_boxes = answer.boxes is not None
        clean = answers[CLEAN]
        labels = {case: _at_clean_points(clean, answer) for case, answer in answers.items()}
        for case in _CASES:
            if self._gives_boxes:
                self._compare_boxes(case, clean, answers[case])
            else:
                self._changes[case].append(int((labels[case] != labels[CLEAN]).sum()))
                self._counts[case]["points"] += len(clean.xyz)
        for case, said in labels.items() if true_labels is not None else ():
            self._confuse(case, said, true_labels[usable])  # type: ignore[index]

    def _compare_boxes(self, case: str, clean: Answer, other: Answer) -> None:
        assert clean.boxes is not None and other.boxes is not None  # noqa: PT018
        distances = cdist(clean.boxes[:, :3], other.boxes[:, :3])
        pairs = np.array(linear_sum_assignment(distances.clip(max=2 * _SAME_BOX)))
        old, new = pairs[:, distances[pairs[0], pairs[1]] <= _SAME_BOX]
        changes = {
            "lost": len(clean.boxes) - len(old),
            "new": len(other.boxes) - len(new),
            "of another class": int((clean.labels[old] != other.labels[new]).sum()),
        }
        self._counts[case].update({"clean boxes": len(clean.boxes), **changes})
        self._changes[case].append(sum(changes.values()))
        self._shifts[case] += distances[old, new].tolist()

    def _confuse(self, case: str, said: NDArray[np.str_], true: Ints) -> None:
        for label in np.unique(said):
            counts = np.bincount(true[(said == label) & (true != UNKNOWN)])
            self._confusion[case].update(
                {(str(label), n): int(c) for n, c in enumerate(counts) if c}
            )

    def sections(self) -> Iterator[Section]:
        rows: list[dict[str, Cell]] = []
        for case in _CASES:
            counts, changed = self._counts[case], int(sum(self._changes[case]))
            rows.append({"sweeps": case, **{name: int(count) for name, count in counts.items()}})
            if self._gives_boxes:
                shifts = self._shifts[case]
                rows[-1]["mean shift (cm)"] = 100 * float(np.mean(shifts)) if shifts else None
            else:
                rows[-1] |= {"changed": changed, "%": percent(changed, counts["points"])}
        same = f" A box is the same if its centre is within {_SAME_BOX:g} m."
        yield Section(
            Table("Your detector's answers, against those on the clean sweep", rows),
            f"{self._detector.name} ran on {len(self._changes[ATTACKED])} sweeps, with "
            f"{self._attack}. The attack follows the gradients of PointSec's classifier, not "
            "yours, so an attacker who knows your detector can do more."
            + same
            * bool(self._gives_boxes),
        )
        if self._confusion:
            yield self._accuracy()

    def _accuracy(self) -> Section:
        meanings, names = self._meanings(), self._classes
        background = len(names) - 1
        unknown = -1 if self._gives_boxes else background  # any box claims a road user
        rows: list[dict[str, Cell]] = []
        for case, confusion in self._confusion.items():
            said = np.array([meanings.get(label, unknown) for label, _ in confusion])
            true, counts = np.array([n for _, n in confusion]), np.array([*confusion.values()])
            groups = {"any road user": (said != background, true != background)}
            groups |= {name: (said == n, true == n) for n, name in enumerate(names[:-1])}
            overlaps = {
                n: percent(counts @ (a & b), counts @ (a | b)) for n, (a, b) in groups.items()
            }
            rows.append({"sweeps": case, **overlaps})
        taken = ", ".join(
            f"{label or 'a box'} as {names[index]}"
            for label, index in sorted(meanings.items())
            if label not in (_NO_BOX, names[index])
        )
        return Section(
            Table("Your detector's accuracy, IoU per labelled point (%)", rows),
            "A point has the class of the box that holds it. "
            * bool(self._gives_boxes)
            + "A label that is not one of the bundle's class names is taken as the class that it "
            f"covers most in the clean sweeps{taken and ': '}{taken}.",
        )

    def _meanings(self) -> dict[str, int]:
        """The class of each of the detector's labels."""
        background, meanings = self._classes.index(BACKGROUND), {}
        for (label, true), _ in reversed(self._confusion[CLEAN].most_common()):
            if not (self._gives_boxes and true == background):  # a box claims a road user
                meanings[label] = true
        named = {name: index for index, name in enumerate(self._classes)}
        return meanings | named | {_NO_BOX: background}

    def finding(self) -> Finding:
        question, unit = "Does the purifier help your detector?", "point labels"
        unit = "boxes" if self._gives_boxes else unit
        clean, attacked, defended = (int(sum(self._changes[case])) for case in _CASES)
        detail = (
            f"The attack changed {attacked:,} {unit}, and {defended:,} with the purifier. "
            f"On clean sweeps the purifier changed {clean:,}."
        )
        gains = np.subtract(self._changes[ATTACKED], self._changes[DEFENDED])
        if not attacked:
            return Finding(question, None, "The attack did not move it.", detail)
        if abs(gains.sum()) <= _CHANCE * np.sqrt(np.square(gains, dtype=float).sum()):
            return Finding(question, None, "These sweeps do not show it.", detail)
        helps = attacked > defended
        return Finding(question, helps, "Yes." if helps else "No, it does harm.", detail)


def _at_clean_points(clean: Answer, answer: Answer) -> NDArray[np.str_]:
    rows = counterparts(clean.xyz, answer.xyz)
    if answer.boxes is None:
        return answer.labels[rows]
    return np.append(answer.labels, _NO_BOX)[answer.box_of_points(answer.xyz[rows])]
